"""A trial: one run on fresh arguments, boiled down to what can be compared and sent home."""

import hashlib
import inspect
import pickle
import traceback
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import attrs
import numpy as np

from tmr_actors.emulator import Run, Settings, conduct
from tmr_actors.schedules import base_order
from tmr_actors.schedules.traced import Traced
from tmr_actors.scripts import Orchestration, PythonScript, Script
from tmr_runtime.checks.findings import Finding
from tmr_runtime.checks.suppression import Suppression
from tmr_runtime.config import Config
from tmr_runtime.errors import FatalError, KernelError, RunError
from tmr_runtime.memory.externals import Snapshot
from tmr_runtime.scheduling.token import Hold, Token
from tmr_runtime.stats import Stats
from tmr_runtime.tensors.dtypes import Array, without_padding
from tmr_runtime.wording import without_addresses


class Subject(Protocol):
    """A program that can be run again and again, in any process."""

    def script(self) -> Script:
        """With arguments that no run has touched."""

    def verify(self, script: Script) -> None:
        """Raises if the script's arguments now hold a wrong result."""


@attrs.frozen
class PythonSubject:
    orchestration: Orchestration
    snapshot: Snapshot
    verifier: Callable[..., object] | None

    def script(self) -> Script:
        return PythonScript(self.orchestration, self.snapshot.fresh())

    def verify(self, script: Script) -> None:
        if self.verifier:
            call_verifier(self.verifier, script.args)


def call_verifier(verify: Callable[..., object], args: Sequence[Any]) -> None:
    """It should fail by raising, but one that answers instead must not pass unheard."""
    answer = verify(*args)
    if inspect.iscoroutine(answer):
        answer.close()
        raise TypeError("verify must be a plain function, not async")
    if answer is False or answer is np.False_:
        raise AssertionError("verify returned False")


@attrs.frozen
class Job:
    config: Config
    token: Token
    keep_arrays: bool = False
    reuse_memory: bool = True
    trace: bool = False
    check: bool = False
    suppressions: Sequence[Suppression] = ()


@attrs.frozen
class Trial:
    schedule: str
    outcome: str  # a digest of the external tensors, and of the returned value or the error
    value: str
    error: Exception | None  # that ended the run
    wrong: Exception | None  # that its verification raised
    failure_kind: str | None
    stats: Stats
    unkept_holds: list[str]
    arrays: dict[str, Array] = attrs.Factory(dict)
    holds: list[Hold] = attrs.Factory(list)
    errors: list[Finding] = attrs.Factory(list)  # if it was checked

    @property
    def failure(self) -> Exception | None:
        return self.error or self.wrong


async def attempt(subject: Subject, job: Job, max_calls: int) -> Trial:
    script = subject.script()
    traced = Traced[Any](base_order(job.token)) if job.trace else None
    settings = Settings(
        job.config,
        job.token,
        job.check,
        job.suppressions,
        reuse_memory=job.reuse_memory,
        max_calls=max_calls,
        order=traced,
    )
    run = await conduct(script, settings)
    return attrs.evolve(
        judge(subject, script, run),
        errors=run.report.failing() if run.report else [],
        arrays=script.arrays if job.keep_arrays else {},
        holds=traced.as_holds() if traced else [],
    )


def judge(subject: Subject, script: Script, run: Run) -> Trial:
    digest = hashlib.sha256()
    wrong = None
    if run.error:  # the arrays are left half done, in ways that do not matter
        digest.update(_signature(run.error).encode(errors="replace"))
    else:
        _absorb(digest.update, [run.value, *script.arrays.values()])
        wrong = verification_error(subject, script)
    value = _shown(run.value)
    kind = _signature(failure) if (failure := run.error or wrong) else None
    outcome = digest.hexdigest()
    return Trial(run.schedule, outcome, value, run.error, wrong, kind, run.stats, run.unkept_holds)


def verification_error(subject: Subject, script: Script) -> Exception | None:
    try:
        subject.verify(script)
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # what pytest.fail raises is no Exception
        return error if isinstance(error, Exception) else AssertionError(str(error))
    return None


def _signature(error: BaseException) -> str:
    """What failures of one kind share, whatever their numbers and task ids: where they arose."""
    if isinstance(error, FatalError):
        return f"{error.code.name} {error.site}"
    origin = error.__cause__ or error if isinstance(error, KernelError) else error
    places = [f"{f.f_code.co_name}:{line}" for f, line in traceback.walk_tb(origin.__traceback__)]
    return f"{type(origin).__name__} {places[-1:]}"


def portable(trial: Trial) -> Trial:
    """``trial``, with a stand-in for any error that could not leave this process."""
    return attrs.evolve(trial, error=_sendable(trial.error), wrong=_sendable(trial.wrong))


def _sendable(error: Any) -> Any:
    if isinstance(error, RunError):
        error.__cause__ = _sendable(error.__cause__)
    try:
        pickle.loads(pickle.dumps(error))
    except Exception:
        return RuntimeError(f"{type(error).__name__}: {error}")
    return error


def _shown(value: object) -> str:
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
        update(_shown(value).encode(errors="replace") + b"\0")
