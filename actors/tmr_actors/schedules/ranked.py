"""The base of schedules that ignore time: bookkeeping first, then the choice ranked lowest."""

import abc
import collections
import heapq
from typing import Generic

from tmr_actors.messages import Message
from tmr_actors.schedules.protocol import Letter, To, is_choice

Rank = tuple[float, float]


class Ranked(abc.ABC, Generic[To]):
    reorders = True

    def __init__(self) -> None:
        self._bookkeeping: collections.deque[Letter[To]] = collections.deque()
        self._choices: list[tuple[Rank, int, Letter[To]]] = []

    @abc.abstractmethod
    def rank(self, message: Message) -> Rank: ...

    def add(self, letter: Letter[To]) -> None:
        _, serial, _, message = letter
        if is_choice(message):
            heapq.heappush(self._choices, (self.rank(message), serial, letter))
        else:
            self._bookkeeping.append(letter)

    def pop(self) -> Letter[To] | None:
        if self._bookkeeping:
            return self._bookkeeping.popleft()
        return heapq.heappop(self._choices)[-1] if self._choices else None
