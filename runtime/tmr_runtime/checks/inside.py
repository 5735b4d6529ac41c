"""Reports the faults inside each core, and finds who reads a store that stayed in a cache.

One line's bug is one group, whichever tasks run its kernel, and wherever they are submitted.
"""

import collections
import functools
from collections.abc import Callable, Hashable

from tmr_runtime.calls.call import Accessor, Kind, Task
from tmr_runtime.checks.check import Check
from tmr_runtime.findings.finding import Finding, GroupKey
from tmr_runtime.fixes.inside import fault_finding, left_dirty_finding
from tmr_runtime.record.accesses import WRITE, Access
from tmr_runtime.record.faults import Fault
from tmr_runtime.regions.lookup.index import RegionIndex
from tmr_runtime.regions.region import overlaps
from tmr_runtime.tensors.tensor import Buffer

_Stores = dict[Hashable, Access]  # by line, the first to one region


class InsideCheck(Check):
    def begin(self) -> None:
        self._keys: dict[Hashable, tuple[GroupKey, Finding]] = {}
        self._dirty = collections.defaultdict[Buffer, RegionIndex[_Stores]](RegionIndex)
        self._dirty_tasks = collections.defaultdict[Hashable, dict[str, Access]](dict)
        self._read: dict[Hashable, tuple[Access, Access]] = {}

    def visit(self, node: int, call: Task | Accessor, accesses: list[Access]) -> None:
        for access in accesses if self._dirty else ():
            if access.buffer in self._dirty and _may_read(access):
                self._note_reader(access)
        if not (isinstance(call, Task) and (units := self.recording.observations.get(call.id))):
            return
        found: dict[Hashable, Callable[[], Finding]] = {}
        for unit, seen in sorted(units.items()):
            for fault in seen.faults:
                example = functools.partial(fault_finding, fault, call, unit, seen.is_simulated)
                found.setdefault(_bug_of(fault), example)
            for store in seen.dirty:
                index, line = self._dirty[store.buffer], _place(store.line)
                stores = index.values.get(store.region)
                (index.add(store.region, {}) if stores is None else stores).setdefault(line, store)
                self._dirty_tasks[line].setdefault(call.name, store)
        for bug, make in found.items():
            self._count(bug, call.name, make)

    def finish(self) -> None:
        for line, stores in self._dirty_tasks.items():
            sides = self._read.get(line) or (next(iter(stores.values())), None)
            for name in stores:
                self._count(line, name, functools.partial(left_dirty_finding, *sides))

    def _note_reader(self, read: Access) -> None:
        for region, stores in self._dirty[read.buffer].near(read.region):
            if (unread := stores.keys() - self._read.keys()) and overlaps(region, read.region):
                self._read |= {line: (stores[line], read) for line in unread}

    def _count(self, bug: Hashable, task: str, make: Callable[[], Finding]) -> None:
        if bug not in self._keys:
            finding = make()
            first, second = ((side.kernel, side.line) for side in (finding.first, finding.second))
            key = self.groups.key(finding.kind, first, second, None, finding.severity)
            self._keys[bug] = key, finding
        key, finding = self._keys[bug]
        self.groups.add_many(key, 1, lambda: finding)
        self.groups.pairs[key].add(task, task)


def _may_read(access: Access) -> bool:
    return access.mode is not WRITE or (not access.is_exact and access.kind is Kind.INOUT)


def _place(line: str | None) -> Hashable:
    """Two files may have one name."""
    return line, getattr(line, "file", None)


def _bug_of(fault: Fault) -> Hashable:
    first, second = fault.first.step, fault.second.step
    if fault.cause in ("set_twice", "left_set"):  # a set in a loop that lacks its wait is both
        return "no_wait", _place(first.line)
    if fault.cause == "never_set":
        return fault.cause, _place(second.line)
    return fault.cause, _place(first.line), _place(second.line)
