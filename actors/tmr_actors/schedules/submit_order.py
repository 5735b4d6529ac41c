"""One task at a time, in submit order: what the author of an orchestration had in mind."""

import math

from tmr_actors.messages import Finish, GoOn, Message, Ready, Start
from tmr_actors.schedules.protocol import Rank, Ranked, To, may_be_spinning, orchestrator_of


class SubmitOrder(Ranked[To]):
    """An orchestrator goes on only when its tasks cannot, and the host only when nothing can."""

    def rank(self, message: Message) -> Rank:
        if isinstance(message, Ready):
            return message.task.id.launch, message.task.order, -1
        if isinstance(message, (Start, GoOn, Finish)):
            return message.task.id.launch, message.task.order, message.unit
        launch = orchestrator_of(message)
        if launch is None or may_be_spinning(message, every=64):  # perhaps for a later launch
            return math.inf, math.inf
        return launch, math.inf
