"""What a run measured. Times are virtual ns, or wall ns under the ``"live"`` schedule."""

import attrs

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


def _ring_stats(ring: Ring) -> RingStats:
    peaks = ring.peak_slots, ring.heap.peak, ring.dep_pool.peak, ring.spill_pool.peak
    return RingStats(ring.tasks, *peaks, ring.stalls, ring.stalled_time)
