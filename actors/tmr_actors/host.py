"""The host: it submits launches, owns their queues, and gives each to its chip."""

import collections
from collections.abc import Callable, Sequence

from tmr_actors import messages
from tmr_actors.machine import Machine
from tmr_actors.post import Inbox
from tmr_runtime.calls.launch import Launch
from tmr_runtime.dispatch.standstill import Stalled, WaitForGraph
from tmr_runtime.host.queues import HostQueues, Members, submissions


class Host:
    """A program with no host of its own is one launch, which this gives to one chip."""

    def __init__(self, machine: Machine, launches: Sequence[Launch]) -> None:
        self.inbox = machine.post.on_idle = machine.post.open()
        self._machine, self._post = machine, machine.post
        self._queues, self._unsubmitted = HostQueues(launches), collections.deque[Members]()
        self._unsubmitted += submissions(launches)
        self._run = -1
        self._is_resting = False  # it has sent itself a ``SubmitNext``
        self._stalled: list[Stalled] = []  # the answers so far to the latest ``Idle``

    async def run(self, chip_of: Callable[[int | None], Inbox]) -> None:
        """Begin the run, and close the post when the last launch has ended."""
        message: messages.Message = messages.SubmitNext()
        while True:
            if isinstance(message, messages.Ended):
                for members in self._queues.end(message.launch):
                    self._offer(members)
            elif isinstance(message, messages.Offer):
                self._enqueue(message.members)
            elif isinstance(message, messages.SubmitNext):
                self._is_resting = False
            else:
                launch, question = self._next_question(message)
                self._post.send(chip_of(launch.chip), question)
            self._begin_and_submit(chip_of)
            if not (self._queues.unended or self._unsubmitted):
                break
            message = await anext(self.inbox)
        if self._machine.stops:
            self._machine.fail(self._machine.stops[0])
        self._post.close()

    def _begin_and_submit(self, chip_of: Callable[[int | None], Inbox]) -> None:
        while True:
            for launch in self._queues.dispatch():
                self._post.send(chip_of(launch.chip), messages.Begin(launch))
            if self._is_resting or not self._may_submit():
                return
            self._submit(self._unsubmitted.popleft())
            if self._post.reorders and self._unsubmitted:
                self._is_resting = True
                self._post.send(self.inbox, messages.SubmitNext())

    def _may_submit(self) -> bool:
        """A run of the host begins only when all launches of the one before have ended."""
        if not self._unsubmitted:
            return False
        return self._unsubmitted[0][0].run == self._run or not self._queues.unended

    def _submit(self, members: Members) -> None:
        if members[0].run != self._run and self._machine.host_memory:
            self._machine.host_memory.begin_run(members[0].run)
        self._run = members[0].run
        for launch in members:
            self._machine.watch_of(launch).launch_submitted(launch)
        if self._queues.submit(members):
            self._offer(members)

    def _offer(self, members: Members) -> None:
        if self._post.reorders and not members[0].is_alone:
            self._post.send(self.inbox, messages.Offer(members))
        else:
            self._enqueue(members)

    def _enqueue(self, members: Members) -> None:
        for launch in members:
            self._machine.watch_of(launch).launch_ready(launch)
        self._queues.enqueue(members)

    def _next_question(self, message: messages.Message) -> tuple[Launch, messages.Message]:
        """Nothing moves. Each scheduler in turn may end a wait, and if none can, that is a hang."""
        if isinstance(message, messages.Nothing):
            self._stalled.append(message.stalled)
        else:
            self._stalled = []
        running = sorted(self._queues.running.values(), key=lambda launch: launch.number)
        if unasked := running[len(self._stalled) :]:
            return unasked[0], messages.Idle()
        # An orchestrator that is stuck with no task left has itself to blame, and maybe the rest.
        if lone := next((each for each in self._stalled if not each.states), None):
            return lone.launch, messages.Standstill(None)
        return running[0], messages.Standstill(WaitForGraph(self._stalled, self._queues.unbegun()))
