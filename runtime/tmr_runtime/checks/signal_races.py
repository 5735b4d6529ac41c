"""The race check for a run with signals, in which each access also has a place among those."""

import collections
import functools

from tmr_runtime.calls.call import Accessor
from tmr_runtime.checks.happens_before.pages import add_node
from tmr_runtime.checks.races import CONFLICTS, Like, Nodes, RaceCheck, Signalling
from tmr_runtime.checks.waits.chains import Chains
from tmr_runtime.record.accesses import SIGNAL, Access, Mode
from tmr_runtime.regions.lookup.index import RegionIndex
from tmr_runtime.regions.overlap import covers, overlaps

History = dict[tuple[Mode, bool], RegionIndex[Chains[Nodes]]]  # signals apart from the rest


class SignalRaceCheck(RaceCheck):
    @functools.cached_property
    def _chained(self) -> dict[object, History]:
        return collections.defaultdict(lambda: collections.defaultdict(RegionIndex))

    def _place_of(self, node: int, access: Access) -> Signalling:
        return access.use is SIGNAL, self.handovers.span(node, access) if self.handovers else (0, 0)

    def _remember(self, access: Access, like: Like, node: int) -> None:
        assert like[2]
        (storage, region), (is_signal, span) = access.place(), like[2]
        index = self._chained[storage][access.mode, is_signal]
        chains = index.values.get(region) or index.add(region, Chains(dict))
        add_node(chains.at(span).setdefault(like, {}), node)

    def _forget(self, storage: object) -> None:
        self._chained.pop(storage, None)

    def _compare(self, node: int, access: Access) -> None:
        (storage, region), (is_signal, span) = access.place(), self._place_of(node, access)
        is_host = isinstance(access.call, Accessor)
        # A later access that is a signal too, or comes before this, may race only with older ones.
        is_overtaken = self.handovers and self.handovers.follows_a_later_task(node, span)
        shields = access.mode is Mode.WRITE and not is_signal and not is_overtaken

        def left(mode: Mode, prunes: bool, nodes: Nodes) -> Nodes:
            racing = self._racing(node, access, mode, nodes)
            return racing if prunes else nodes

        for (mode, are_signals), index in self._chained[storage].items():
            if mode not in CONFLICTS[access.mode] or (is_signal and are_signals):
                continue
            for earlier, chains in index.near(region):
                if earlier == region or overlaps(region, earlier):
                    prunes = is_host or (shields and covers(region, earlier))
                    chains.revise(span, functools.partial(left, mode, prunes))
                    if not chains:
                        index.remove(earlier)
