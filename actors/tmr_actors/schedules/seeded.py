"""Seeded and adversarial, after PCT (probabilistic concurrency testing).

Each chain of tasks has a random priority, as have each orchestrator and the host. The best runs
until it cannot, so a chain can get hundreds of tasks ahead, which timing jitter never does.
At a few change points the chain that is running drops below all others.

Stored tokens replay through this file. Any change to the order that it gives needs a new
``SEED_ALGORITHM``, with this one kept beside it.
"""

import random

import attrs

from tmr_actors.messages import Finish, GoOn, Message, Progress, Ready, Start, Submit
from tmr_actors.schedules.protocol import (
    Letter,
    Rank,
    Ranked,
    To,
    may_be_spinning,
    message_in,
    orchestrator_of,
)
from tmr_runtime.base.ids import TaskId

_LOWEST = 1.5  # a lingering finish drops to 1 at most, so some chains still wait for it


@attrs.define
class _Chain:
    rank: float
    last: TaskId | None = None


class Seeded(Ranked[To]):
    def __init__(self, seed: int) -> None:
        super().__init__()
        # Of Python's generator, only this method is promised to stay the same across versions.
        self._random = random.Random(str(seed)).random
        self._chains: dict[TaskId, _Chain] = {}
        self._orchestrators: dict[int | None, _Chain] = {0: self._new_orchestrator()}
        # How often a kernel lingers between its start and its finish, so that others overlap it.
        self._linger = (0.0, 0.0, 0.3, 1.0)[int(4 * self._random())]
        # A run's length is unknown, so change points are spread over every scale.
        changes = (0, 0, 0, 1, 2, 4)[int(6 * self._random())]
        scales = [2 << int(12 * self._random()) for _ in range(changes)]
        self._change_points = {int(scale * self._random()) for scale in scales}
        self._steps = 0

    def add(self, letter: Letter[To]) -> None:
        message = message_in(letter)
        if isinstance(message, Submit):
            self._join_chain(message)
        elif isinstance(message, Progress):
            for task in message.retired:
                del self._chains[task]
        super().add(letter)

    def rank(self, message: Message) -> Rank:
        self._steps += 1
        if isinstance(message, Ready | Start | GoOn | Finish):
            chain = self._chains[message.task.id]
        elif (launch := orchestrator_of(message)) in self._orchestrators:
            chain = self._orchestrators[launch]
        else:
            chain = self._orchestrators[launch] = self._new_orchestrator()
        if self._steps in self._change_points or may_be_spinning(message, every=4096):
            chain.rank = _LOWEST + self._steps
        if isinstance(message, Finish) and self._random() < self._linger:
            return max(chain.rank, self._random(), self._random()), 1 + self._random()
        return chain.rank, self._random()

    def _new_orchestrator(self) -> _Chain:
        runs_ahead = self._random() < 0.4
        return _Chain(-1 if runs_ahead else _LOWEST * self._random())

    def _join_chain(self, submit: Submit) -> None:
        """A task continues the chain of a producer that nothing has continued yet."""
        for edge in submit.edges:
            chain = self._chains.get(edge.pred)
            if chain and chain.last == edge.pred:
                break
        else:
            chain = _Chain(_LOWEST * self._random())
        chain.last = submit.task.id
        self._chains[submit.task.id] = chain
