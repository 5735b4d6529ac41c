"""The post, through which every message goes. Determinism lives here.

Trio orders runnable tasks at random. So the post holds messages, and puts the next one into its
actor's channel only when no actor is in the middle of a step; a schedule says which is next. When
nothing is held and nobody is stepping, the run is finished or deadlocked, exactly.
"""

import itertools
import math
import time
from typing import Self

import trio

from tmr_actors.messages import Idle, Message
from tmr_actors.schedules.protocol import Schedule

# How often an actor may keep its turn before the rest of the user's Trio program gets one.
_KEPT_TURNS = 256


class Inbox:
    """An actor's channel. Asking it for a message ends the actor's step."""

    def __init__(self, post: "Post") -> None:
        self._post = post
        self._sender, self._receiver = trio.open_memory_channel[Message](math.inf)
        self.deliver = self._sender.send_nowait
        self.unread = 0  # messages of the turn that it has now
        self.busy_until: Message | None = None
        self.backlog: list[Message] = []
        self._reads = 0

    def close(self) -> None:
        self._sender.close()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Message:
        if not self.unread:
            self._post.end_step()
        self._reads += 1
        try:
            if self.unread and self._reads % _KEPT_TURNS:
                message = self._receiver.receive_nowait()
            else:
                message = await self._receiver.receive()
        except trio.EndOfChannel:
            raise StopAsyncIteration from None
        if self.unread:
            self.unread -= 1
        return message


class Post:
    """Gives one actor a turn at a time, in a schedule's order, and keeps virtual time."""

    def __init__(self, schedule: Schedule[Inbox]) -> None:
        self.reorders = schedule.reorders
        self.keeps_to_the_clock = not schedule.reorders  # so a message arrives just when it is due
        self._schedule = schedule
        self._now = 0
        self._numbers = itertools.count()
        self._stepping = 0
        self._inboxes: list[Inbox] = []
        self.orchestrator = self.open()
        self.scheduler = self.open()

    def now(self) -> int:
        return self._now

    def open(self) -> Inbox:
        """An inbox for a new actor, which counts as stepping until it first asks for a message."""
        self._stepping += 1
        self._inboxes.append(Inbox(self))
        return self._inboxes[-1]

    def close(self) -> None:
        for inbox in self._inboxes:
            inbox.close()

    def send(self, to: Inbox, message: Message, delay: int = 0) -> None:
        self._schedule.hold((self._now + delay, next(self._numbers), to, message))

    def pause(self, actor: Inbox, until: Message, duration: int) -> None:
        """Send an actor a message of its own. What else arrives for it waits for the same turn."""
        actor.busy_until = until
        self.send(actor, until, duration)

    def end_step(self) -> None:
        """Pass the turn on, unless another actor is still stepping."""
        if self._stepping > 1:
            self._stepping -= 1
            return
        while True:
            due, _, to, message = self._schedule.next() or (0, 0, self.orchestrator, Idle())
            if due > self._now:
                self._now = due
            if to.busy_until is None or to.busy_until is message:
                break
            to.backlog.append(message)
        to.busy_until, to.unread = None, len(to.backlog) + 1
        for earlier in to.backlog:
            to.deliver(earlier)
        to.backlog.clear()
        to.deliver(message)


class LivePost(Post):
    """Delivers at once and keeps wall time. An undelivered message counts as a step under way."""

    def __init__(self, schedule: Schedule[Inbox]) -> None:
        super().__init__(schedule)
        self.keeps_to_the_clock = False
        self._started = time.perf_counter_ns()

    def now(self) -> int:
        return time.perf_counter_ns() - self._started

    def send(self, to: Inbox, message: Message, delay: int = 0) -> None:
        self._stepping += 1
        to.deliver(message)

    def pause(self, actor: Inbox, until: Message, duration: int) -> None:
        self.send(actor, until)
