"""What a run measured. Times are virtual ns, or wall ns under the ``"live"`` schedule."""

import collections
from collections.abc import Iterable, Sequence

import attrs

from tmr_runtime.base.config import CORE_KINDS, Config
from tmr_runtime.dispatch.cores import Cores
from tmr_runtime.dispatch.lifecycle import Lifecycle
from tmr_runtime.rings.ring import Ledger, Ring


@attrs.frozen
class RingStats:
    """How much of one ring a run used, and how long submits waited for it."""

    tasks: int
    peak_slots: int
    peak_heap: int
    peak_dep_pool: int
    peak_spill_pool: int
    stalls: int
    stalled_time: int


@attrs.frozen
class TensorMapStats:
    """How full the TensorMap got, and how much work its lookups took."""

    peak_entries: int
    longest_chain: int  # the most entries that one buffer had at once
    lookups: int
    entries_visited: int


@attrs.frozen
class Stats:
    """What one run measured."""

    tasks: int  # allocs and dummies too
    edges: int  # live ones only: none from a task that had retired
    edges_by_source: dict[str, int]  # each edge once, under its first reason
    makespan: int
    critical_path: int  # kernel time along the longest chain of live edges
    core_use: dict[str, float]  # the busy share of all "aic" and of all "aiv" cores
    stalled_by_cause: dict[str, int]  # by resource, and "accessor"
    rings: tuple[RingStats, ...]
    tensormap: TensorMapStats


def measure(ledger: Ledger, lifecycle: Lifecycle, cores: Cores, makespan: int) -> Stats:
    table = ledger.dependencies.tensormap
    tensormap = table.peak_entries, table.longest_chain, table.lookups, table.entries_visited
    return Stats(
        tasks=sum(ring.tasks for ring in ledger.rings),
        edges=sum(ledger.edges_by_source.values()),
        edges_by_source=dict(ledger.edges_by_source),
        makespan=makespan,
        critical_path=lifecycle.longest_chain,
        core_use=cores.use(makespan),
        stalled_by_cause=dict(ledger.stalled_by_cause),
        rings=tuple(map(_ring_stats, ledger.rings)),
        tensormap=TensorMapStats(*tensormap),
    )


def in_total(launches: Sequence[Stats], makespan: int, chips: int) -> Stats:
    """Counts and times are added up. A peak, or a critical path, is that of the worst launch."""
    if len(launches) == 1:
        return attrs.evolve(launches[0], makespan=makespan)
    rings = []
    for each in zip(*(launch.rings for launch in launches), strict=True):
        tasks, *peaks, stalls, stalled = zip(*map(attrs.astuple, each), strict=True)
        rings.append(RingStats(sum(tasks), *map(max, peaks), sum(stalls), sum(stalled)))  # type: ignore[call-arg]
    entries, chain, *counts = zip(*(attrs.astuple(s.tensormap) for s in launches), strict=True)
    busy = {kind: sum(s.core_use[kind] * s.makespan for s in launches) for kind in CORE_KINDS}
    return Stats(
        tasks=sum(launch.tasks for launch in launches),
        edges=sum(launch.edges for launch in launches),
        edges_by_source=_added(launch.edges_by_source for launch in launches),
        makespan=makespan,
        critical_path=max(launch.critical_path for launch in launches),
        core_use={kind: time / (chips * makespan or 1) for kind, time in busy.items()},
        stalled_by_cause=_added(launch.stalled_by_cause for launch in launches),
        rings=tuple(rings),
        tensormap=TensorMapStats(max(entries), max(chain), *map(sum, counts)),
    )


def of_nothing(config: Config) -> Stats:
    return measure(Ledger(config), Lifecycle(), Cores(config.topology), 0)


def _added(counts: Iterable[dict[str, int]]) -> dict[str, int]:
    total = collections.Counter[str]()
    for each in counts:
        total.update(each)
    return dict(total)


def _ring_stats(ring: Ring) -> RingStats:
    peaks = ring.peak_slots, ring.heap.peak, ring.dep_pool.peak, ring.spill_pool.peak
    return RingStats(ring.tasks, *peaks, ring.stalls, ring.stalled_time)
