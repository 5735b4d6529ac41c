"""What a run measured. Times are virtual ns, or wall ns under the ``"live"`` schedule."""

import attrs


@attrs.frozen
class RingStats:
    tasks: int
    peak_slots: int
    peak_heap: int
    peak_dep_pool: int
    peak_spill_pool: int
    stalls: int
    stalled_time: int


@attrs.frozen
class TensorMapStats:
    peak_entries: int
    longest_chain: int  # the most entries that one buffer had at once
    lookups: int
    entries_visited: int


@attrs.frozen
class Stats:
    tasks: int  # allocs and dummies too
    edges: int  # live ones only: none from a task that had retired
    edges_by_source: dict[str, int]  # each edge once, under its first reason
    makespan: int
    critical_path: int  # kernel time along the longest chain of live edges
    core_use: dict[str, float]  # the busy share of all "aic" and of all "aiv" cores
    stalled_by_cause: dict[str, int]  # by resource, and "accessor"
    rings: tuple[RingStats, ...]
    tensormap: TensorMapStats
