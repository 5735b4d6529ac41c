"""The TensorMap: which live tasks write, and read, which regions."""

import functools
from typing import Literal

import msgspec

from tmr_runtime.base.config import Overlap
from tmr_runtime.base.ids import TaskId
from tmr_runtime.regions.lookup.index import RegionIndex
from tmr_runtime.regions.overlap import Relation, device_layout, relate_as_device, relate_exactly
from tmr_runtime.regions.region import Region
from tmr_runtime.tensors.buffer import Buffer
from tmr_runtime.tensors.tensor import Tensor


class Entry(msgspec.Struct, frozen=True, eq=False, gc=False):
    task: TaskId
    tensor: Tensor
    writes: bool


Entries = dict[Entry, None]
Met = list[tuple[Entry, bool]]  # each with whether the view that was looked up covers it
Purpose = Literal["read", "write", "set"]  # a task's read or a get; a task's write; a set
_Table = dict[Buffer, RegionIndex[Entries]]


class TensorMap:
    """Readers are kept apart from writers, so that a reader's lookup never walks past readers."""

    def __init__(self, overlap: Overlap) -> None:
        self._exact = overlap == "exact"
        self._relate = relate_exactly if self._exact else relate_as_device
        self._tables: tuple[_Table, _Table] = ({}, {})  # readers, writers
        self._chains: dict[Buffer, int] = {}
        self.entries = 0
        self.peak_entries = 0
        self.longest_chain = 0
        self.lookups = 0
        self.entries_visited = 0

    def overlapping(self, tensor: Tensor, purpose: Purpose, *, writers: bool) -> Met:
        """The writers or readers that meet ``tensor``."""
        buffer = tensor.buffer.twin or tensor.buffer
        index = self._tables[writers].get(buffer)
        if index is None or tensor.region.is_empty:
            return []
        if buffer.has_twins:
            return self._overlapping_any_dtype(tensor, index)
        return self._search(index, tensor, purpose)

    def insert(self, entry: Entry) -> Entries:
        """Returns all entries of the same role on the same region."""
        buffer, region = entry.tensor.buffer.twin or entry.tensor.buffer, entry.tensor.region
        table = self._tables[entry.writes]
        index = table.get(buffer)
        if index is None:
            # The device's rule can relate views that share no element, whenever their ranges meet.
            layout = functools.partial(device_layout, capacity=buffer.capacity)
            index = table[buffer] = RegionIndex(None if self._exact else layout, keeps_order=True)
        if entries := index.values.get(region):
            entries[entry] = None
            index.revised(region)
        else:
            entries = index.add(region, {entry: None})
        chain = self._chains[buffer] = self._chains.get(buffer, 0) + 1
        self.entries += 1
        if chain > self.longest_chain:
            self.longest_chain = chain
        if self.entries > self.peak_entries:
            self.peak_entries = self.entries
        return entries

    def remove(self, entry: Entry) -> bool:
        """Remove ``entry``, and say whether it was still there."""
        buffer, region = entry.tensor.buffer.twin or entry.tensor.buffer, entry.tensor.region
        table = self._tables[entry.writes]
        index = table.get(buffer)
        if index is None or entry not in (entries := index.values.get(region, {})):
            return False
        del entries[entry]
        if entries:
            index.revised(region)
        else:
            index.remove(region)
            if not index.values:
                del table[buffer]
        self.entries -= 1
        if chain := self._chains.pop(buffer) - 1:
            self._chains[buffer] = chain
        return True

    def forget(self, buffer: Buffer) -> None:
        """Drop all entries of a buffer that will never be named again."""
        self.entries -= self._chains.pop(buffer, 0)
        for table in self._tables:
            table.pop(buffer, None)

    def _search(self, index: RegionIndex[Entries], tensor: Tensor, purpose: Purpose) -> Met:
        return self._meeting(tensor, index.near(tensor.region))

    def _meeting(self, tensor: Tensor, near: list[tuple[Region, Entries]]) -> Met:
        found = []
        capacity = 0 if self._exact else tensor.buffer.capacity
        for region, entries in near:
            self.entries_visited += len(entries)
            relation = self._relate(tensor.region, region, capacity)
            if relation is not Relation.DISJOINT:
                covered = relation is Relation.COVERS
                for entry in entries:
                    found.append((entry, covered))
        return found

    def _overlapping_any_dtype(self, tensor: Tensor, index: RegionIndex[Entries]) -> Met:
        """Views in two dtypes meet if their element ranges do, which the device does not scale."""
        found, new = [], tensor.region
        for old, entries in index.values.items():
            self.entries_visited += len(entries)
            for entry in entries if new.offset < old.end and old.offset < new.end else ():
                relation = Relation.PARTIAL
                if entry.tensor.buffer is tensor.buffer:
                    relation = self._relate(new, old, tensor.buffer.capacity)
                if relation is not Relation.DISJOINT:
                    found.append((entry, relation is Relation.COVERS))
        return found
