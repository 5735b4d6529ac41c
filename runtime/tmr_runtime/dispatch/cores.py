"""The machine's cores, and which ready task goes onto them next.

Core ``3 * cluster + lane`` is that cluster's AIC, AIV0 or AIV1.
"""

import collections

import attrs

from tmr_runtime.calls.call import Task
from tmr_runtime.calls.kernels import LANES

Placement = tuple[Task, int, int]  # a task, one of its units, and the core for it

_AIC, _AIV = 0b001, 0b110


def core_name(core: int) -> str:
    cluster, lane = divmod(core, 3)
    return f"aiv{2 * cluster + lane - 1}" if lane else f"aic{cluster}"


@attrs.define(weakref_slot=False)
class _Ready:
    task: Task
    lanes: tuple[int, ...]  # of a MIX task
    usable: int  # a bit for each core of the kinds that it runs on
    next_block: int = 0


class Cores:
    def __init__(self, clusters: int) -> None:
        self._each_cluster = sum(1 << 3 * cluster for cluster in range(clusters))
        self._idle = self._each_cluster * (_AIC | _AIV)
        self._sync, self._mix, self._aic, self._aiv = (
            collections.deque[_Ready]() for _ in range(4)
        )

    def enqueue(self, task: Task) -> None:
        if len(task.lanes) > 1:
            lanes = tuple(LANES.index(lane) for lane, _ in task.lanes)
            queue, usable = self._mix, sum(1 << lane for lane in lanes)
        elif task.lanes[0][0] == "aic":
            queue, usable, lanes = self._aic, _AIC, ()
        else:
            queue, usable, lanes = self._aiv, _AIV, ()
        ready = _Ready(task, lanes, usable * self._each_cluster)
        (self._sync if task.sync_start else queue).append(ready)

    def release(self, core: int) -> None:
        self._idle |= 1 << core

    def dispatch(self) -> list[Placement]:
        """Fill idle cores: sync-start tasks first, then MIX, then AIC and AIV."""
        placed: list[Placement] = []
        if not (self._aiv or self._aic or self._mix or self._sync):
            return placed
        reserved = 0
        while self._sync and not reserved:
            first = self._sync[0]
            if self._openings(first, self._idle).bit_count() >= first.task.block_num:
                self._place(self._sync.popleft(), 0, placed)
            else:
                # Its kinds of core drain, or a stream of small tasks would starve it.
                reserved = first.usable
        for queue in self._mix, self._aic, self._aiv:
            while queue and self._place(queue[0], reserved, placed):
                queue.popleft()
        return placed

    def _openings(self, ready: _Ready, idle: int) -> int:
        """A bit for each core, or for a MIX task each cluster, that could take a block."""
        if not ready.lanes:
            return idle & ready.usable
        clusters = self._each_cluster
        for lane in ready.lanes:
            clusters &= idle >> lane
        return clusters

    def _place(self, ready: _Ready, reserved: int, placed: list[Placement]) -> bool:
        """Place as many blocks as fit, and say whether that was all of them."""
        task = ready.task
        while ready.next_block < task.block_num:
            openings = self._openings(ready, self._idle & ~reserved)
            if not openings:
                return False
            first = (openings & -openings).bit_length() - 1
            unit = ready.next_block * len(task.lanes)
            for lane in ready.lanes or (0,):
                self._idle ^= 1 << first + lane
                placed.append((task, unit, first + lane))
                unit += 1
            ready.next_block += 1
        return True
