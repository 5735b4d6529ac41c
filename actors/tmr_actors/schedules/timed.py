"""The default schedule: letters go in order of virtual time, and then in order of sending.

Under this schedule alone, a unit's finish is settled as soon as it starts. So the ``Finished``
report is *post-dated*: it counts as sent at the start, and as due after the finish. That decides
the order of letters that are due at the same instant, and stored tokens depend on it.
"""

import heapq
from typing import Generic

from tmr_actors.messages import Finish, Finished
from tmr_actors.schedules.protocol import Letter, To


class Timed(Generic[To]):
    """Gives out the letter that is due first.

    Args:
        postdates: false under holds, which can delay a finish.
        is_watched: an instrument may note when a finish is taken. If none does, nobody can tell
            when a finish without writes is. That one is given out at once, which spares the worker
            from sleeping and waking again.
    """

    reorders = False

    def __init__(self, postdates: bool, is_watched: bool) -> None:
        self._postdates, self._finishes_early = postdates, postdates and not is_watched
        self._letters: list[Letter[To]] = []
        self._early: list[Letter[To]] = []
        self._last_serial = 0

    def add(self, letter: Letter[To]) -> None:
        message = letter[3]
        if type(message) is Finished and self._postdates:
            # The last letter out was this unit's Finish, which its worker sent at the start.
            letter = letter[0], self._last_serial, letter[2], message
        is_early = type(message) is Finish and self._finishes_early and not message.has_writes
        heapq.heappush(self._early if is_early else self._letters, letter)

    def pop(self) -> Letter[To] | None:
        if not (letters := self._early or self._letters):
            return None
        self._last_serial = letters[0][1]
        return heapq.heappop(letters)
