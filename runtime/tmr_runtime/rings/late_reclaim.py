"""How many dependency pool entries the device can be holding, as it gives them back late.

A run here frees a task's entries when it retires. The device reclaims only when room is short, and
at most once in 64 retirements. It then frees up to the *mark* in the slot of the last task that
retired, which is how many entries had been taken when that task was submitted. An alloc writes no
mark, so its slot still has that of an earlier occupant, or none.
"""

import collections

from tmr_runtime.calls.call import Task

RECLAIM_INTERVAL = 64


class LateReclaim:
    """One ring's pool at its worst: each edge takes an entry, and reclaim came at a bad time.

    An alloc mostly retires together with the tasks that follow it. Unless it ``fears_each_alloc``,
    reclaim is taken to meet one only where retirement can go no further.
    """

    def __init__(self, window: int, fears_each_alloc: bool = True) -> None:
        self.retired = 0
        self._window, self._fears_each_alloc = window, fears_each_alloc
        self._taken = 0
        self._by_slot: dict[int, int] = {}
        self._live_marks = collections.deque[tuple[int, int]]()  # each slot's, and the true one
        self._last_mark = 0
        # The last reclaim used one of these marks, or else another is due.
        self._retired_marks = collections.deque([0], RECLAIM_INTERVAL)

    def submit(self, task: Task, edges: int) -> None:
        self._taken += edges
        slot = task.id.local % self._window
        if task.op != "alloc":
            self._by_slot[slot] = self._taken
        self._live_marks.append((self._by_slot.get(slot, 0), self._taken))

    def retire_oldest(self) -> None:
        self.retired += 1
        self._last_mark, true_mark = self._live_marks.popleft()
        self._retired_marks.append(self._last_mark if self._fears_each_alloc else true_mark)

    def held_after(self, task: Task, edges: int, floor: int) -> int:
        """Submit ``task`` once ``floor`` tasks have retired. Without edges, it needs no room."""
        while self.retired < floor:
            self.retire_oldest()
        self.submit(task, edges)
        return self.held() if edges else 0

    def held(self) -> int:
        return self._taken - min(self._last_mark, min(self._retired_marks))
