"""The signals and channels of a run. They are memory, so all actors share them."""

import collections
from collections.abc import Callable

import msgspec
import numpy as np

from tmr_runtime.base.errors import Cause
from tmr_runtime.base.ids import TaskId
from tmr_runtime.calls.call import Task
from tmr_runtime.dispatch.handovers import (
    Await,
    Bound,
    Cell,
    Handover,
    Notify,
    Receive,
    Send,
    UnitWait,
)
from tmr_runtime.memory.memory import Memory

_ENDED = ""  # the channel on which a unit sends by ending

Topic = object  # what a send changes, and so which waits are worth another look
ANY_CELL: Topic = "any cell"


class CannotFollow(Exception):
    """A wait cannot be decided, so its unit falls back."""

    def __init__(
        self,
        reason: str,
        wait: UnitWait,
        cause: Cause = "undecided_wait",
        tensor: str | None = None,
    ) -> None:
        super().__init__(f"it waits for {wait}, {reason}")
        self.wait, self.cause, self.tensor = wait, cause, tensor


class Signals:
    """Where there is no data, a cell has the value that its recorded notifies give it."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory if memory.has_values else None
        self._epochs: dict[object, Cell] = {}  # the present one of each place
        self._values: dict[Cell, list[int]] = {}
        self._sent: dict[TaskId, collections.Counter[tuple[int, str]]] = {}
        self._abandoned: dict[TaskId, str] = {}
        self.notifies = 0
        self._given_up: dict[int, Await] = {}  # by id, as equal loops give up one at a time
        self.on_notify: Callable[[Cell], None] = lambda cell: None  # for those that this makes
        self.is_in_use = False  # so that most runs can skip ``forget``
        self.is_cut_short = False  # an orchestration stopped early, so some senders may never come

    def look(self, cell: Cell) -> Cell | None:
        """``cell`` in its present epoch, or ``None`` if nobody computed its value."""
        if not self._memory:
            self._values.setdefault(cell, [cell.initial])
            return cell
        if self._memory.why_unknown(cell.buffer, cell.region):
            return None
        data = self._memory.read(cell.buffer, cell.region).tobytes()
        return self._holding(cell, as_value(cell, data[_bytes_of(cell)]))

    def history(self, cell: Cell) -> list[int]:
        """The values that a cell from ``look`` has had in its epoch. The last is its value now."""
        return self._values[cell]

    def past(self, cell: Cell) -> list[int]:
        """The same for any cell, as of the last look at it."""
        return self._values[known] if (known := self._epochs.get(cell.place)) else []

    def obstacle(self, task: Task, wait: UnitWait) -> Topic | None:
        """What must change before the unit can go on. One that must fall back can go on at once."""
        if task.id in self._abandoned or id(wait) in self._given_up:
            return None
        if isinstance(wait, Receive):
            peer = self.late_peer(task, wait)
            return None if peer is None else (task.id, peer)
        if not (cell := self.look(wait.cell)):
            return None
        if wait.comparison is None:
            is_as_it_was = all(self.look(each) == each for each in (wait.cell, *wait.others))
            return ANY_CELL if wait.value == self.notifies and is_as_it_was else None
        return None if wait.passes(self._values[cell][-1]) else cell.place

    def late_peer(self, task: Task, wait: Receive) -> int | None:
        sent = self._sent_in(task)
        for peer in wait.peers:
            has_left = peer == wait.optional and sent[peer, _ENDED]
            if sent[peer, wait.channel] < wait.count and not has_left:
                return peer
        return None

    def carry_out(self, task: Task, unit: int, handover: Handover) -> Handover | None:
        """Make a send, or pass a wait that has no obstacle. Returns what to record of it.

        Raises:
            CannotFollow: it is a wait whose sender was not followed.
        """
        if isinstance(handover, Send):
            self._sent_in(task)[unit, handover.channel] += 1
        elif isinstance(handover, Notify):
            return self._notify(handover)
        elif isinstance(handover, Receive) and self.late_peer(task, handover) is not None:
            raise CannotFollow(self._abandoned[task.id], handover)
        elif isinstance(handover, Await):
            return msgspec.structs.replace(handover, cell=self.decidable(task, handover))
        return handover

    def decidable(self, task: Task, wait: Await) -> Cell:
        """Its cell in the present epoch. Raises ``CannotFollow`` if the unit must fall back."""
        if task.id in self._abandoned:
            raise CannotFollow(self._abandoned[task.id], wait)
        if not (cell := self.look(wait.cell)):
            tensor = wait.cell.buffer.name
            raise CannotFollow("and nobody computed that cell", wait, "unknown_value", tensor)
        return cell

    def stored(self, notify: Notify, before: int) -> Notify:
        """Take note of a notify that is already in memory."""
        cell = self._holding(notify.cell, before) if self._memory else notify.cell
        self._values[cell].append(notify.result(before))
        self.notifies += 1
        return msgspec.structs.replace(notify, cell=cell)

    def abandon(self, task: Task, reason: str = "and another unit of its task fell back") -> None:
        """From now on, each unit of ``task`` that waits falls back."""
        self.is_in_use = True
        self._abandoned.setdefault(task.id, reason)

    def give_up(self, wait: Await) -> None:
        """Nothing more will be sent to this bounded loop, so it is to run out."""
        self._given_up[id(wait)] = wait

    def has_given_up(self, wait: Await) -> bool:
        return id(wait) in self._given_up

    def end_unit(self, task: Task, unit: int) -> None:
        self._sent_in(task)[unit, _ENDED] = 1

    def forget(self, task: Task) -> None:
        """It has completed."""
        self._sent.pop(task.id, None)
        self._abandoned.pop(task.id, None)

    def _sent_in(self, task: Task) -> collections.Counter[tuple[int, str]]:
        if task.id not in self._sent:
            self.is_in_use = True
            self._sent[task.id] = collections.Counter()
        return self._sent[task.id]

    def _notify(self, notify: Notify) -> Notify | None:
        if cell := self.look(notify.cell):
            before = self._values[cell][-1]
        elif notify.is_set:
            before = notify.value  # nothing is known of what it was
        else:
            return None
        if self._memory:
            cell = notify.cell
            data = self._memory.read(cell.buffer, cell.region)
            data.view(np.uint8)[_bytes_of(cell)] = list(as_bytes(cell, notify.result(before)))
            self._memory.write(cell.buffer, cell.region, data)
        self.on_notify(notify.cell)
        return self.stored(notify, before)

    def _holding(self, cell: Cell, value: int) -> Cell:
        known = self._epochs.get(cell.place)
        if known and self._values[known][-1] == value:
            return known
        cell = cell._replace(epoch=known.epoch + 1 if known else 0, initial=value)
        self._epochs[cell.place], self._values[cell] = cell, [value]
        return cell


def topic_of(task: Task, unit: int, send: Notify | Send) -> Topic:
    return send.cell.place if isinstance(send, Notify) else (task.id, unit)


def as_value(cell: Cell, data: bytes) -> int:
    dtype = cell.buffer.dtype
    return int.from_bytes(data, "little", signed=(dtype.kind, dtype.itemsize) != ("u", cell.width))


def as_bytes(cell: Cell, value: int) -> bytes:
    return (value % (1 << 8 * cell.width)).to_bytes(cell.width, "little")


def _bytes_of(cell: Cell) -> slice:
    """Within the elements that hold it."""
    start = cell.offset % cell.buffer.dtype.itemsize
    return slice(start, start + cell.width)


class BlockedUnits:
    """Invariant: each core that was added is in ``waits`` or has been put in ``woken``, once."""

    def __init__(self, signals: Signals) -> None:
        self._signals = signals
        self.waits: dict[int, tuple[Task, UnitWait, Topic]] = {}  # by core
        self.woken: collections.deque[int] = collections.deque()

    def add(self, core: int, task: Task, wait: UnitWait) -> None:
        if (topic := self._signals.obstacle(task, wait)) is None:
            self.waits.pop(core, None)
            self.woken.append(core)
        else:
            self.waits[core] = task, wait, topic

    def reconsider(self, changed: Topic | None = None) -> None:
        """Look again at the waits on one topic, or at all."""
        for core, (task, wait, topic) in list(self.waits.items()):
            if changed is None or topic == changed or topic is ANY_CELL:
                self.add(core, task, wait)

    def give_up(self) -> bool:
        """Nothing else can move. Ends any waits that are no deadlock, and says if it did."""
        self.reconsider()  # a plain store may have changed a cell
        for task, wait, _ in () if self.woken else self.waits.values():
            if isinstance(wait, Await) and self._signals.is_cut_short:
                self._signals.abandon(task, "and the run stopped before that was sent")
        self.reconsider()
        if not self.woken:
            self._end_a_bounded_loop()
        return bool(self.woken)

    def _end_a_bounded_loop(self) -> None:
        """Only one, since it may go on to send what the others wait for."""
        for core, (task, wait, _) in self.waits.items():
            if isinstance(wait, Await) and wait.bound is Bound.NEAR:
                self._signals.give_up(wait)
                self.add(core, task, wait)
                break

    def state_of(self, core: int) -> tuple[UnitWait | None, int]:
        """What its unit waits for, with the cell's value or the peer that is late."""
        if core not in self.waits:
            return None, 0
        task, wait, _ = self.waits[core]
        if isinstance(wait, Receive):
            return wait, self._signals.late_peer(task, wait) or 0
        return wait, self._signals.history(self._signals.decidable(task, wait))[-1]
