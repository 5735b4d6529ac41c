"""A trial: a run's result, cut down to what can be compared, counted and sent between processes."""

import collections
import hashlib
import traceback
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import attrs
import numpy as np

from tmr_runtime.base.errors import CrashError, FatalError, IncompleteError, KernelError
from tmr_runtime.base.wording import without_addresses
from tmr_runtime.findings.finding import Finding
from tmr_runtime.findings.report import Result
from tmr_runtime.record.stats import Stats
from tmr_runtime.tensors.dtypes import Array, is_numeric, without_padding

_FLOAT32_MAX = float(np.finfo(np.float32).max)


def digest(value: object) -> str:
    """The same in every process for values that are equal, and for arrays, bit for bit."""
    hashed = hashlib.sha256()
    _absorb(hashed.update, value)
    return hashed.hexdigest()


class Returned(NamedTuple):
    """A returned value with its floats set apart, so that they can be compared with a tolerance."""

    floats: list[Array]
    rest: str  # a digest


def floats_apart(value: object) -> Returned:
    floats: list[Array] = []

    def without_floats(item: object) -> object:
        if isinstance(item, dict):
            return without_floats(list(item.items()))
        if isinstance(item, list | tuple):
            return list(map(without_floats, item))
        if not isinstance(item, float | complex | np.generic | np.ndarray):
            return item
        array = np.array(item)
        if array.dtype.kind in "biu" or not is_numeric(array.dtype):
            return item
        if type(item) is float and abs(item) <= _FLOAT32_MAX:  # an accessor widens what it reads
            array = array.astype(np.float32)
        floats.append(array)
        return array.shape, str(array.dtype)

    return Returned(floats, digest(without_floats(value)))


def failure_kind(error: BaseException) -> str:
    """What failures of one kind share, whatever their numbers and task ids: where they arose."""
    if isinstance(error, FatalError):
        return f"{error.code.name} {error.site}"
    if isinstance(error, CrashError | IncompleteError):
        return str(error).partition(": ")[0]  # its site
    origin = error.__cause__ or error if isinstance(error, KernelError) else error
    places = [f"{f.f_code.co_name}:{line}" for f, line in traceback.walk_tb(origin.__traceback__)]
    return f"{type(origin).__name__} {places[-1:]}"


def shown(value: object) -> str:
    try:
        return without_addresses(repr(value))
    except Exception:
        return f"<{type(value).__name__}>"


def _absorb(update: Callable[[Any], None], value: object) -> None:
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        update(np.ascontiguousarray(without_padding(value)).reshape(-1).view(np.uint8))
    elif isinstance(value, dict):
        _absorb(update, list(value.items()))
    elif isinstance(value, set | frozenset):  # whose order differs between processes
        _absorb(update, sorted(map(repr, value)))
    elif isinstance(value, list | tuple):
        update(b"[%d" % len(value))
        for item in value:
            _absorb(update, item)
    else:
        update(shown(value).encode(errors="replace") + b"\0")


@attrs.frozen
class Trial:
    schedule: str
    outcome: str  # a digest of the returned value and the external tensors, or the error's kind
    tensors: str  # the same, but for the returned value
    value: str
    error: Exception | None  # that ended the run
    mismatch: Exception | None  # that its verification raised
    failure_kind: str | None
    stats: Stats
    unkept_holds: list[str]
    arrays: dict[str, Array]  # empty unless they were asked for
    errors: list[Finding]  # empty unless the run was checked
    is_computed: bool  # or else its arrays say nothing
    returned: Returned  # as with arrays
    reuses_heap: bool
    got: int  # a checksum of all that its gets returned

    @property
    def failure(self) -> Exception | None:
        return self.error or self.mismatch


def trial_of(result: Result, keep_arrays: bool = False) -> Trial:
    failure = result.error or result.mismatch
    kind = failure_kind(failure) if failure else None
    # After an error the arrays are left half done, in ways that do not matter.
    is_computed = result.recording.is_computed
    if result.error:
        outcome = tensors = str(kind)
    else:
        tensors = digest(list(result.arrays.values()) if is_computed else None)
        outcome = digest([tensors, result.value if is_computed else None])
    return Trial(
        schedule=result.schedule,
        outcome=outcome,
        tensors=tensors,
        value=shown(result.value),
        error=result.error,
        mismatch=result.mismatch,
        failure_kind=kind,
        stats=result.stats,
        unkept_holds=result.unkept_holds,
        arrays=result.arrays if keep_arrays else {},
        errors=result.report.failing() if result.report else [],
        is_computed=is_computed,
        returned=floats_apart(result.value if keep_arrays else None),
        reuses_heap=result.recording.reuses_heap,
        got=result.recording.got,
    )


class Tally:
    """Iterate for the first trial of each sort, and how many there were of that sort."""

    def __init__(self) -> None:
        self._firsts: dict[str, Trial] = {}
        self._counts = collections.Counter[str]()

    def add_outcome(self, trial: Trial) -> None:
        # Every run may have an outcome of its own, and an error refers to its run's arrays.
        self._add(trial.outcome, attrs.evolve(trial, error=None, mismatch=None))

    def add_failure(self, trial: Trial, keep_traceback: bool = False) -> None:
        if trial.failure_kind in self._firsts and not keep_traceback:
            _drop_frames(trial.failure)
        if trial.failure_kind:
            self._add(trial.failure_kind, attrs.evolve(trial, arrays={}))

    def __iter__(self) -> Iterator[tuple[Trial, int]]:
        return zip(self._firsts.values(), self._counts.values(), strict=True)

    def __len__(self) -> int:
        return len(self._firsts)

    def _add(self, sort: str, trial: Trial) -> None:
        self._firsts.setdefault(sort, trial)
        self._counts[sort] += 1


def _drop_frames(error: BaseException | None) -> None:
    """Free a run's arrays now.

    A traceback's frames are in a reference cycle with them. The garbage collector would break it,
    but far too late, since it counts objects and not their sizes.
    """
    while error is not None and error.__traceback__:
        error.__traceback__ = None
        error = error.__cause__ or error.__context__
