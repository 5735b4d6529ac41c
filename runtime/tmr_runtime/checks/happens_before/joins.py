"""A TensorMap from which nothing retires, and whose lookups still give few entries.

It gives one entry for many where a lookup would find them all. That entry's task is a *join*.
"""

from collections.abc import Callable

from tmr_runtime.base.config import Config
from tmr_runtime.base.ids import TaskId
from tmr_runtime.edges.tensormap import Entries, Entry, Met, Purpose, TensorMap
from tmr_runtime.regions.lookup.index import RegionIndex
from tmr_runtime.regions.region import Region
from tmr_runtime.tensors.buffer import Buffer
from tmr_runtime.tensors.tensor import Tensor

JOIN_AT = 16


class JoiningMap(TensorMap):
    """A set needs each writer by name, to find its consumers, so ``set_later`` keep theirs.

    A join of a crowd does not tell which regions its edge is for, which explanations need.
    """

    def __init__(
        self,
        config: Config,
        join: Callable[[list[TaskId]], TaskId],
        set_later: set[Buffer],
        *,
        joins_crowds: bool,
    ) -> None:
        super().__init__(config.overlap)
        self._join, self._set_later, self._joins_crowds = join, set_later, joins_crowds

    def insert(self, entry: Entry) -> Entries:
        """Entries on one region are found and removed together, so one can replace them all."""
        alike, buffer = super().insert(entry), entry.tensor.buffer
        if len(alike) < JOIN_AT or (entry.writes and buffer.root in self._set_later):
            return alike
        members = list(alike)
        for member in members:
            self.remove(member)
        join = self._join([member.task for member in members])
        return super().insert(Entry(join, entry.tensor, entry.writes))

    def _search(self, index: RegionIndex[Entries], tensor: Tensor, purpose: Purpose) -> Met:
        if not (index.is_crowded and self._joins_crowds) or purpose == "set":
            return self._meeting(tensor, index.near(tensor.region))

        def tasks_of(region: Region) -> list[TaskId]:
            return [entry.task for entry in index.values[region]]

        def joined(parts: list[list[TaskId]]) -> list[TaskId]:
            return [self._join([task for part in parts for task in part])]

        # A write removes the entries that it covers, so it needs those one by one.
        singles, bundles = index.bundled(tensor.region, splits_covered=purpose == "write")
        found = self._meeting(tensor, singles)
        for bundle in bundles:
            (join,) = bundle.summary(tasks_of, joined)
            writes = next(iter(index.values[next(bundle.regions())])).writes
            found.append((Entry(join, tensor, writes), False))
        return found
