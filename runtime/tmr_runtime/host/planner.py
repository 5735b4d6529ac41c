"""Makes a plan of a host's calls, and orders its launches by the host's own dependency rules.

``INPUT`` and ``INOUT`` wait for earlier writers of the same bytes. Every tag that writes registers
as a writer, in place of those that it covers. An output waits for nothing, and readers are not
tracked. The host's memory is one for all chips, and each chip's own is tracked apart.
"""

import collections
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tmr_runtime.base.wording import at
from tmr_runtime.calls.call import INPUT, NO_DEP, Kind
from tmr_runtime.calls.launch import Launch
from tmr_runtime.dispatch.senders import reaches_of
from tmr_runtime.host.domains import MOST_RANKS, Domain, LastingMemory
from tmr_runtime.host.plan import HostPlan, Job, Passed
from tmr_runtime.memory.externals import TensorSpec
from tmr_runtime.regions.lookup.index import RegionIndex
from tmr_runtime.regions.region import Dims, covers, overlaps, whole
from tmr_runtime.tensors.dtypes import DType
from tmr_runtime.tensors.tensor import Buffer, Tensor, check_shape
from tmr_runtime.tensors.windows import LASTING_ADDRESSES, Part, Window

MOST_CHIPS = 16 * MOST_RANKS


class Request(NamedTuple):
    """A launch, as the host asks for it."""

    name: str
    chip: int | None
    job: Job
    sizes: dict[str, Any] | None = None


class Planner:
    """Its methods raise ``ValueError`` for a call that the real host refuses.

    ``chips`` is how many there are, if the host has said.
    """

    def __init__(self, chips: int | None = None) -> None:
        self.plan, self.chips = HostPlan(), chips
        self.lasting = LastingMemory(self.plan)
        self.run, self._has_submitted = 0, False
        self._writers = collections.defaultdict[object, RegionIndex[set[int]]](RegionIndex)
        self._views: dict[tuple[Buffer, int, DType, Dims], Buffer] = {}
        self._domains: list[Domain] = []  # of the present run
        self._open: list[Window] = []  # those that any launch reaches, with no context
        self._freed: set[str] = set()
        self._counts = collections.Counter[tuple[str, int | None]]()
        self._first_uses: dict[object, tuple[Tensor, Launch]] = {}

    def allocate_domain(
        self, name: str, chips: Sequence[int], size: int, parts: Sequence[Part]
    ) -> Domain:
        self.require_start("a domain is allocated")
        self.require_ranks(chips)
        self._domains.append(self.lasting.add_domain(name, chips, size, parts))
        return self._domains[-1]

    def typed_windows(
        self, name: str, chips: Sequence[int], shape: Dims, dtype: DType
    ) -> list[Buffer]:
        """A domain for Python, whose windows are one tensor each, and which needs no contexts."""
        self.require_start("a window is made")
        self.require_ranks(chips)
        self._open.append(window := Window(self.lasting.unique(name), tuple(chips)))
        zeros = TensorSpec(shape, dtype, np.zeros((), dtype))
        return [self.lasting.add(name, chip, zeros, window) for chip in chips]

    def require_ranks(self, chips: Sequence[int]) -> None:
        if not 1 <= len(chips) <= MOST_RANKS:
            raise ValueError(f"a domain has from 1 to {MOST_RANKS} chips, not {len(chips):,}")
        self._require_distinct(chips, "a domain")

    def require_start(self, what: str) -> None:
        if self._has_submitted:
            raise ValueError(f"{what} after its run's first submit, which the host refuses")

    def view(self, base: Buffer, start: int, shape: Dims, dtype: DType, name: str) -> Tensor:
        """The bytes of ``base`` from ``start`` on, as another tensor."""
        check_shape(shape)
        if (start, shape, dtype) == (0, base.shape, base.dtype) and not base.window:
            return Tensor(base, whole(shape))
        end, size = start + math.prod(shape) * dtype.itemsize, base.size * base.dtype.itemsize
        if not 0 <= start <= end <= size:
            holder = "its window" if base.window else base.name
            needs = f"{dtype} {list(shape)} needs bytes {start:,} to {end - 1:,}"
            raise ValueError(f"{name} as {needs}, and {holder} has only {size:,}")
        if (key := (base, start, dtype, shape)) not in self._views:
            unique = f"{base.key}+{start}:{dtype}{list(shape)}"
            self._views[key] = base.rewrapped(unique, start, dtype, shape)
            self._views[key].label = name
            self.plan.views.append(self._views[key])
        return Tensor(self._views[key], whole(shape))

    def upload(self, to: Tensor, values: TensorSpec) -> None:
        self.require_start("memory is copied")
        self.plan.uploads.setdefault(self.run, []).append((to, values))

    def submit(self, members: Sequence[Request], site: str | None, is_group: bool = False) -> None:
        """One launch, or a group: one node that has the dependencies of all its members."""
        self._require_distinct([m.chip for m in members if m.chip is not None], "a group")
        if not members:
            raise ValueError("a group needs at least one launch")
        first, self._has_submitted = len(self.plan.launches), True
        tensors = [passed for member in members for passed in _tensors(member.job).values()]
        after = tuple(sorted({writer for each in tensors for writer in self._writers_of(each)}))
        for name, chip, job, sizes in members:
            number, group = len(self.plan.launches), first if is_group else None
            head = number, chip, name, site, after, group, self.run
            launch = Launch(*head, sizes or {}, tuple(self._reaches(job)))
            self._validate(launch, job)
            self.plan.launches.append(launch)
            self.plan.jobs.append(job)
        for passed in filter(_writes, tensors):
            self._register(passed.tensor, range(first, len(self.plan.launches)))

    def is_written(self, tensor: Tensor) -> bool:
        """Whether a launch of the present run has been submitted that may write some of it."""
        return any(True for _ in self._writers_of(Passed(tensor, INPUT, "in")))

    def end_run(self) -> None:
        """All its launches end before any of the next begins, and its domains are freed."""
        self.run += self._has_submitted
        self._has_submitted = False
        self._freed |= {domain.window.domain for domain in self._domains}
        for state in self._writers, self._domains, self._counts, self._first_uses:
            state.clear()

    def _require_distinct(self, chips: Sequence[int], what: str) -> None:
        count = MOST_CHIPS if self.chips is None else self.chips
        for chip, times in collections.Counter(chips).items():
            if not 0 <= chip < count:
                raise ValueError(f"there is no chip {chip}: the chips are 0 to {count - 1}")
            if times > 1:
                raise ValueError(f"{what} has chip {chip} twice")

    def _writers_of(self, passed: Passed) -> Iterator[int]:
        storage, region = passed.tensor.buffer.place(passed.tensor.region)
        if passed.tag in (INPUT, Kind.INOUT) and not region.is_empty:
            for other, writers in self._writers[storage].near(region):
                yield from writers if overlaps(region, other) else ()

    def _register(self, tensor: Tensor, writers: range) -> None:
        storage, region = tensor.buffer.place(tensor.region)
        if not region.is_empty:
            index = self._writers[storage]
            for other, _ in index.near(region):
                if covers(region, other):
                    index.remove(other)
            index.add(region, set(writers))

    def _reaches(self, job: Job) -> Iterator[tuple[str, int, int]]:
        yield from reaches_of(p.tensor for p in _tensors(job).values() if p.tag is not INPUT)
        yield from ((window.domain, 0, 0) for window in self._open)
        words = [v for v in job.arguments.values() if type(v) is int and v in LASTING_ADDRESSES]
        for domain in self._domains if words else ():
            if any(map(domain.has_address, words)):
                yield domain.window.domain, 0, 0

    def _validate(self, launch: Launch, job: Job) -> None:
        tensors = _tensors(job)
        places = [(name, p, *p.tensor.buffer.place(p.tensor.region)) for name, p in tensors.items()]
        for (name, passed, *one), (later, _, *other) in itertools.combinations(places, 2):
            if one[0] == other[0] and _writes(passed) and overlaps(one[1], other[1]):  # type: ignore[arg-type]
                raise ValueError(f"a launch writes {name}, which overlaps its argument {later}")
        self._counts[launch.name, launch.chip] += 1
        for place, (tensor, _, direction) in enumerate(tensors.values()):
            buffer = tensor.buffer
            if buffer.read_only and direction != "in":
                raise ValueError(
                    f"a launch writes {buffer.name}, and that NumPy array is read-only"
                )
            if buffer.chip not in (None, launch.chip):
                where = f"{buffer.name} lies on chip {buffer.chip}"
                raise ValueError(f"{where}, so it is no argument for a launch on {launch.place}")
            if buffer.window and buffer.window.domain in self._freed:
                raise ValueError(f"{buffer.name} was freed when its domain's run ended")
            if buffer.window:
                self._require_agreement(tensor, launch, place)

    def _require_agreement(self, tensor: Tensor, launch: Launch, place: int) -> None:
        """Ranks find each other's elements by offset, so like launches must see a buffer alike."""
        assert tensor.buffer.window
        where = tensor.buffer.window.domain, tensor.buffer.name
        key = launch.name, self._counts[launch.name, launch.chip], place, *where
        usual, first = self._first_uses.setdefault(key, (tensor, launch))
        if (usual.dtype, usual.shape) != (tensor.dtype, tensor.shape):
            one, other = (f"{each.dtype} {list(each.shape)}" for each in (usual, tensor))
            raise ValueError(
                f"the ranks disagree about {tensor.buffer.name}: {first.place} takes it as {one}"
                f"{at(first.site)}, and {launch.place} as {other}"
            )


def _tensors(job: Job) -> dict[str, Passed]:
    return {name: value for name, value in job.arguments.items() if isinstance(value, Passed)}


def _writes(passed: Passed) -> bool:
    return passed.tag not in (INPUT, NO_DEP)
