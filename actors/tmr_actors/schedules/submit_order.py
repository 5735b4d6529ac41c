"""One task at a time, in submit order: what the author of an orchestration had in mind."""

import math

from tmr_actors.messages import Finish, GoOn, Message, Ready, Start
from tmr_actors.schedules.protocol import Rank, Ranked, To


class SubmitOrder(Ranked[To]):
    def rank(self, message: Message) -> Rank:
        if isinstance(message, Ready):
            return message.task.order, -1
        if isinstance(message, (Start, GoOn, Finish)):
            return message.task.order, message.unit
        return math.inf, 0  # the orchestrator goes on only when nothing else can
