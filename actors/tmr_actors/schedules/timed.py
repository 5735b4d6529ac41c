"""The default schedule: letters go in order of virtual time, and then in order of sending."""

import heapq
from typing import Generic

from tmr_actors.messages import Finished
from tmr_actors.schedules.protocol import Letter, To


class Timed(Generic[To]):
    """With ``backdates``, a unit's ``Finished`` report counts as sent when the unit started.

    That matters only between letters that are due at the same instant. It is the order that stored
    tokens of this schedule have, unless they carry holds.
    """

    reorders = False

    def __init__(self, backdates: bool) -> None:
        self._backdates = backdates
        self._letters: list[Letter[To]] = []
        self._last_serial = 0

    def add(self, letter: Letter[To]) -> None:
        due, _, to, message = letter
        if type(message) is Finished and self._backdates:
            # The last letter out was this unit's Finish, which its worker sent at the start.
            letter = due, self._last_serial, to, message
        heapq.heappush(self._letters, letter)

    def pop(self) -> Letter[To] | None:
        if not self._letters:
            return None
        self._last_serial = self._letters[0][1]
        return heapq.heappop(self._letters)
