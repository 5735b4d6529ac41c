"""Keeps track of the values that nobody computed, and of what stood in for them.

A value is unknown if its tensor was given as a shape alone, or if a task that is not run may write
it. This goes by the order of calls, so that it is the same under every schedule. Where C++ kernels
run, memory's own flags say what is unknown, and this only names the writer.
"""

import collections
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tmr_runtime.base.errors import BuildError, Gap, Gaps, supplying_fix
from tmr_runtime.base.ids import TaskId
from tmr_runtime.base.sites import Site
from tmr_runtime.base.wording import at, listed
from tmr_runtime.calls.call import Task
from tmr_runtime.memory.mapping import KNOWN, UNCHOSEN
from tmr_runtime.regions.elements import lies_within
from tmr_runtime.regions.lookup.index import RegionIndex
from tmr_runtime.regions.region import Region, overlaps
from tmr_runtime.tensors.dtypes import Array, exactly
from tmr_runtime.tensors.tensor import Buffer

_LAST_FLAG = UNCHOSEN - 1


class StandIn(NamedTuple):
    """Values that are not the program's own. They have a flag, which goes wherever they do."""

    tensor: str
    is_assumed: bool  # or else they are a manifest's default zeros


class Escape(NamedTuple):
    """A value that was read from unwritten memory has come to matter."""

    trace: int  # that of the read
    where: str  # such as "the result out"
    line: Site | None = None
    is_doubtful: bool = False  # it is only part of what a kernel that stopped might have read


def unmatched_error(names: Sequence[str]) -> BuildError:
    return BuildError(f"a value is assumed for {listed(names)}, but no tensor has such a name")


class Unknowns:
    """It errs towards unknown: only the orchestration's own write makes a value known again."""

    def __init__(self) -> None:
        self.skipped_tasks = 0  # tasks whose kernels were not run
        self.to_assume: Mapping[str, Any] = {}  # by tensor name
        self.assumed_values: dict[str, object] = {}  # those that were needed
        self.tensor_names: set[str] = set()  # all that an assumption could have named
        self.gaps = Gaps()  # where the run has had to go on without a value, or without a kernel
        self.escapes: list[Escape] = []  # to the orchestration, or to a predicate
        self.traced: set[Buffer] = set()  # those in which kernels have stored a trace
        self.guessed: set[TaskId] = set()  # the tasks whose predicates nothing could decide
        self._flags: dict[StandIn, int] = {}
        self._stand_ins = {_LAST_FLAG: StandIn("a tensor", is_assumed=False)}  # by flag
        # By storage. Each unknown region comes with the task, or the words, to blame for it.
        self._unknown = collections.defaultdict[object, RegionIndex[object]](RegionIndex)
        self._set_since: dict[object, RegionIndex[None]] = {}

    def __bool__(self) -> bool:
        return bool(self._unknown)

    def add(self, buffer: Buffer, region: Region, writer: object) -> None:
        storage, place = buffer.place(region)
        if place.is_empty:
            return
        self._unknown[storage].add(place, writer)
        if known := self._set_since.get(storage):
            for other, _ in known.near(place):
                if overlaps(other, place):
                    known.remove(other)

    def set_known(self, buffer: Buffer, region: Region) -> None:
        storage, place = buffer.place(region)
        if storage in self._unknown:
            self._set_since.setdefault(storage, RegionIndex()).add(place, None)

    def writer_of(self, buffer: Buffer, region: Region) -> object | None:
        """If part of ``region`` is unknown, the ``writer`` with which that part was added."""
        if not self._unknown:
            return None
        storage, place = buffer.place(region)
        if storage not in self._unknown:
            return None
        known = self._set_since.get(storage)
        if known and lies_within(place, [other for other, _ in known.near(place)]):
            return None
        near = reversed(self._unknown[storage].near(place))
        return next((writer for other, writer in near if overlaps(other, place)), None)

    def is_assumed(self, flag: int) -> bool:
        return flag in self._stand_ins and self._stand_ins[flag].is_assumed

    @property
    def has_stand_ins(self) -> bool:
        return bool(self._flags)

    def flag_of(self, stand_in: StandIn) -> int:
        flag = self._flags.setdefault(stand_in, min(KNOWN + 1 + len(self._flags), _LAST_FLAG))
        self._stand_ins.setdefault(flag, stand_in)
        return flag

    def use(self, flag: int) -> str | None:
        """Note that the run has depended on a stand-in. Names its tensor, if nobody chose it."""
        tensor, is_assumed = self._stand_ins[flag]
        if is_assumed:
            self.assumed_values[tensor] = self.to_assume[tensor]
        return None if is_assumed else tensor

    def guess(self, task: Task) -> bool:
        """Decide a predicate whose operand is unknown: by an assumed value, or else as true."""
        test = task.predicate
        assert test
        buffer, region = test.tensor.buffer.in_base(test.region)
        if (element := self.assumed(test.tensor.buffer, test.region)) is not None:
            return test.is_true_of(element)
        gap = Gap(
            cause="guessed_predicate",
            what=f"whether {task.kernel}, submitted{at(task.site)}, runs",
            why=f"its predicate tests {buffer.describe(region)}, which nobody computed",
            fix=supplying_fix(buffer.name),
            kernel=task.kernel,
            line=task.site,
            tensor=buffer.name,
        )
        self.gaps.add(gap)
        self.guessed.add(task.id)
        return True

    def assumed(self, buffer: Buffer, span: Region) -> Array | None:
        """These elements, if the user said what to assume. Raises ``BuildError`` for a misfit."""
        if (name := self.assumed_name(buffer)) is None:
            return None
        element = self.assumed_element(name, buffer.root)
        self.assumed_values[name] = self.to_assume[name]
        start = (buffer.base_offset + span.offset * buffer.dtype.itemsize) % len(element)
        data = element * (span.size * buffer.dtype.itemsize // len(element) + 2)
        return np.frombuffer(data, buffer.dtype, span.size, start)

    def assumed_name(self, buffer: Buffer) -> str | None:
        """The name by which the user has said what to assume of ``buffer``, if they have."""
        return next((n for n in (buffer.root.name, buffer.root.key) if n in self.to_assume), None)

    def assumed_element(self, name: str, buffer: Buffer) -> bytes:
        """Raises ``BuildError`` for a value that the buffer's type cannot hold."""
        try:
            return exactly(self.to_assume[name], buffer.dtype).tobytes()
        except ValueError:
            misfit = f"cannot be assumed to hold {self.to_assume[name]}"
            raise BuildError(f"{name} is {buffer.dtype}, so it {misfit}") from None

    def assumptions(self) -> list[str]:
        return [f"{name} = {value}" for name, value in self.assumed_values.items()]
