"""What a schedule is, and what it can tell about the messages that it ranks."""

import abc
import collections
import heapq
from typing import Generic, Protocol, TypeVar

from tmr_actors.messages import (
    Begin,
    End,
    Ended,
    Finish,
    Finished,
    GoOn,
    Message,
    Offer,
    Progress,
    Ready,
    Resume,
    Start,
    SubmitNext,
)
from tmr_runtime.record.token import Awaitable, Holdable, Step, WholeLaunch, Work

To = TypeVar("To")
Letter = tuple[int, int, To, Message]  # when it is due, its serial number, its address, itself


class Schedule(Protocol[To]):
    """Keeps the undelivered letters, and decides which goes next.

    Its answers may depend only on the letters that it was given and on its seed. Every letter that
    is added must come out in the end.
    """

    reorders: bool  # whether it chooses by anything but time

    def add(self, letter: Letter[To]) -> None:
        """Keep a letter that has just been sent."""

    def pop(self) -> Letter[To] | None:
        """Remove and return the letter that goes next, or ``None`` if none is left."""


def message_in(letter: Letter[To]) -> Message:
    """Letters are bare tuples, because the timed schedule's heap compares millions of them."""
    return letter[3]


def is_choice(message: Message) -> bool:
    """Whether delaying it can change a result. All other messages go at once, and in order."""
    if isinstance(message, Start):
        return not message.task.sync_start  # its blocks start together
    if isinstance(message, (Begin, End)):
        return not message.launch.is_alone
    return isinstance(message, (Ready, GoOn, Finish, Resume, SubmitNext))


def orchestrator_of(message: Message) -> int | None:
    """For a choice that is no step of a task: its launch, or ``None`` if it is the host's own."""
    if isinstance(message, (Begin, End)):
        return message.launch.number
    return message.launch if isinstance(message, Resume) else None


def may_be_spinning(message: Message, every: int) -> bool:
    """True once in ``every`` accessors.

    An orchestration may poll a flag. A schedule that always preferred it would never run the task
    that sets the flag, so it lets other work go first at these points.
    """
    done = message.after_accessor if isinstance(message, Resume) else None
    return done is not None and done.order % every == every - 1


def step_of(message: Message) -> tuple[Holdable, Step] | None:
    """The step of some work that delivering ``message`` brings about, if any."""
    if isinstance(message, Offer):
        return WholeLaunch(message.members[0].number), "queueing"
    if isinstance(message, (Begin, End)):
        return WholeLaunch(message.launch.number), "start" if type(message) is Begin else "finish"
    if isinstance(message, Ready):
        return Work(message.task.id), "start"
    if isinstance(message, Start):
        return Work(message.task.id, message.unit), "start"
    if isinstance(message, Finish):
        return Work(message.task.id, message.unit), "finish"
    return None


def finished_in(message: Message) -> list[Awaitable]:
    """The work, or the accessor, whose end ``message`` reports."""
    if isinstance(message, Ended):
        return [WholeLaunch(message.launch.number)]
    if isinstance(message, Progress):
        return [Work(task) for task in message.completed]
    if isinstance(message, Finished):
        return [Work(message.task.id, message.unit)]
    if isinstance(message, Resume) and message.after_accessor is not None:
        return [message.after_accessor]
    return []


Rank = tuple[float, ...]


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
