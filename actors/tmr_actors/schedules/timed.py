"""The default schedule: by the cost model's virtual time."""

import heapq
from typing import Generic

from tmr_actors.schedules.protocol import Letter, To


class Timed(Generic[To]):
    reorders = False

    def __init__(self) -> None:
        self._letters: list[Letter[To]] = []

    def hold(self, letter: Letter[To]) -> None:
        heapq.heappush(self._letters, letter)

    def next(self) -> Letter[To] | None:
        return heapq.heappop(self._letters) if self._letters else None
