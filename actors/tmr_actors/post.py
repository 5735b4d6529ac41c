"""The post carries every message between actors, and it is what makes a run deterministic.

The problem: Trio runs the tasks that are able to run in a random order. If two actors could run at
the same moment, the order of their effects would differ from one run to the next.

The solution: the actors take turns, so that only one at a time can do anything.

1. An actor works in *steps*. A step begins when the actor is given a message, and ends when it asks
   its inbox for another and there is none. All other actors are asleep on their empty channels.
2. ``send`` does not put a message into a channel. It hands it to the *schedule*, which keeps all
   undelivered messages. So sending wakes nobody.
3. When a step ends, the post asks the schedule for exactly one message and puts that into its
   actor's channel. That actor is now the only one that Trio can run.

The order of all steps is therefore the order in which the schedule gives out messages. A schedule
decides that only from the messages that it was handed and from its seed, and time here is a number
that comes only from the messages. So the same program under the same schedule takes the same steps,
provided that the user's own code is deterministic.

Actors must keep two rules for this to hold:

- They affect each other only during their own steps, and always come back to their inboxes.
- A new actor does nothing before it first asks for a message. Until then Trio can run it alongside
  the actor that is in a step, so the post counts it as in a step too, and delivers nothing until
  both have asked. The host is the one exception: its first step begins the run, when there is no
  other actor.

When a step ends and the schedule has no message left, nothing can ever happen again. The post then
delivers ``Idle``. That is how the end of a run, or a deadlock, is known exactly and with no timer.
"""

import itertools
import math
import time
from typing import Self

import trio

from tmr_actors.messages import Idle, Message
from tmr_actors.schedules.protocol import Schedule

# An actor whose message is already there need not sleep. Once in this many messages it yields to
# Trio anyway, so that cancellation works and the rest of the user's Trio program can run.
_YIELD_EVERY = 256


class Inbox:
    """An actor's channel. Iterate over it, or await ``anext``, to get the actor's messages."""

    def __init__(self, post: "Post") -> None:
        self._post = post
        self.sender, self._receiver = trio.open_memory_channel[Message](math.inf)
        self.unread = 0  # messages in the channel that belong to the actor's present step
        self.paused_until: Message | None = None  # see Post.pause
        self.set_aside: list[Message] = []  # what has come for it during that pause
        self.is_closed = False
        self._reads = 0

    def close(self) -> None:
        """End its actor's loop over it. Whatever is still on its way there is dropped."""
        self.is_closed = True
        self.sender.close()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Message:
        if not self.unread:
            self._post.end_step()  # if the next step is this actor's too, this raises `unread`
        self._reads += 1
        try:
            if self.unread and self._reads % _YIELD_EVERY != 0:
                message = self._receiver.receive_nowait()
            else:
                message = await self._receiver.receive()
        except trio.EndOfChannel:
            raise StopAsyncIteration from None
        if self.unread:  # it is 0 for a message that the live post put there itself
            self.unread -= 1
        return message


class Post:
    """Delivers in a schedule's order, and keeps virtual time, in ns.

    Invariant: it delivers only when no actor is in a step, and then to one actor.

    Attributes:
        reorders: whether the schedule may depart from the order of time. If it may, an actor that
            could simply carry on sends itself a message, so that others can be put first.
        on_idle: the inbox that is sent ``Idle``. It must be set before any actor runs.
    """

    on_idle: Inbox

    def __init__(self, schedule: Schedule[Inbox]) -> None:
        self.reorders = schedule.reorders
        self._schedule = schedule
        self._now = 0
        self._serials = itertools.count()
        self._steps_under_way = 0
        self._inboxes: list[Inbox] = []

    def now(self) -> int:
        return self._now

    def open(self) -> Inbox:
        """An inbox for a new actor, which is in a step until it first asks for a message."""
        self._steps_under_way += 1
        self._inboxes.append(Inbox(self))
        return self._inboxes[-1]

    def close(self) -> None:
        """End every actor's loop over its inbox."""
        for inbox in self._inboxes:
            inbox.close()

    def send(self, to: Inbox, message: Message, delay: int = 0) -> None:
        """Hand the schedule a message that is due after ``delay``. The sender's step goes on."""
        self._schedule.add((self._now + delay, next(self._serials), to, message))

    def pause(self, actor: Inbox, until: Message, duration: int) -> None:
        """Send ``until`` to the calling actor, and let nothing but that very object wake it.

        This stands for a time in which the actor is busy. Other messages for it are set aside, and
        it reads them in order when it wakes, followed by ``until``, all in one step.
        """
        actor.paused_until = until
        self.send(actor, until, duration)

    def end_step(self) -> None:
        """An actor has ended its step. If it was the last one in a step, begin the next step."""
        if self._steps_under_way > 1:
            self._steps_under_way -= 1
            return
        # The count stays at one: the step that has ended is replaced by the one that begins.
        while True:
            letter = self._schedule.pop()
            due, _, to, message = letter or (self._now, 0, self.on_idle, Idle())
            if to.is_closed and letter:
                continue
            # A step happens when its message is due. If a schedule that reorders has kept it back,
            # it happens now. The timed schedule does not keep any back, but may run a step that
            # nobody else can see ahead of its time, after which the clock returns.
            if due > self._now or not self.reorders:
                self._now = due
            if to.paused_until is None or to.paused_until is message:
                break
            to.set_aside.append(message)
        to.paused_until, to.unread = None, len(to.set_aside) + 1
        for earlier in to.set_aside:
            to.sender.send_nowait(earlier)
        to.set_aside.clear()
        to.sender.send_nowait(message)


class LivePost(Post):
    """For the ``"live"`` schedule, which gives determinism up: Trio orders the actors.

    Messages go straight into channels, and time is wall time. Each message counts as a step from
    the moment it is sent, so ``Idle`` still comes exactly when nothing more can happen. The
    schedule stays empty, and a pause sets nothing aside.
    """

    def __init__(self, schedule: Schedule[Inbox]) -> None:
        super().__init__(schedule)
        self._started = time.perf_counter_ns()

    def now(self) -> int:
        return time.perf_counter_ns() - self._started

    def send(self, to: Inbox, message: Message, delay: int = 0) -> None:
        if not to.is_closed:
            self._steps_under_way += 1
            to.sender.send_nowait(message)

    def pause(self, actor: Inbox, until: Message, duration: int) -> None:
        self.send(actor, until)
