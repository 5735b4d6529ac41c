"""A chip: for each launch, it wires together an orchestrator, a scheduler and the workers."""

import functools
from collections.abc import Awaitable, Callable

import attrs

from tmr_actors.kernels.protocol import KernelRunner
from tmr_actors.machine import Machine
from tmr_actors.messages import Ended, Launch
from tmr_actors.orchestrator import GraphBuildingActor, OrchestratorActor
from tmr_actors.post import Inbox
from tmr_actors.scheduler import Scheduler
from tmr_actors.worker import Worker
from tmr_runtime.dispatch.cores import Cores
from tmr_runtime.dispatch.lifecycle import Lifecycle
from tmr_runtime.record.stats import Stats, measure
from tmr_runtime.rings.ring import Ledger


@attrs.define(eq=False, slots=False)
class Chip:
    """Each launch starts with empty rings and an empty TensorMap, so it has actors of its own."""

    machine: Machine
    kernels: KernelRunner
    play: Callable[[OrchestratorActor], Awaitable[None]]
    _latest: tuple[OrchestratorActor, Scheduler] | None = None
    _inboxes: list[Inbox] = attrs.Factory(list)  # of that launch's actors

    async def run(self, inbox: Inbox, host: Inbox) -> None:
        """Take a step for each message, until the post closes."""
        post = self.machine.post
        async for message in inbox:
            if isinstance(message, Launch):
                self._begin(message, inbox)
            elif isinstance(message, Ended):
                while self._inboxes:
                    self._inboxes.pop().close()
                post.send(host, message)
            elif self._latest:
                post.send(self._latest[1].inbox, message)

    def stats(self) -> Stats:
        """Of its latest launch."""
        config, now = self.machine.config, self.machine.post.now()
        if not self._latest:
            return measure(Ledger(config), Lifecycle(), Cores(config.topology), now)
        orchestrator, scheduler = self._latest
        return measure(orchestrator.ledger, scheduler.lifecycle, scheduler.cores, now)

    def _begin(self, launch: Launch, own: Inbox) -> None:
        machine, scheduler = self.machine, Scheduler(self.machine)
        kind = OrchestratorActor if machine.config.variant.concurrent else GraphBuildingActor
        orchestrator = kind(machine, scheduler.inbox, launch.number)
        self._latest = orchestrator, scheduler
        self._inboxes = [orchestrator.inbox, scheduler.inbox]
        # Most runs use few of the cores, so a worker starts when its core is first used.
        worker_of = functools.cache(functools.partial(self._start_worker, scheduler.inbox))
        machine.start("orchestrator", orchestrator.run, self.play, own)
        machine.start("scheduler", scheduler.run, orchestrator.inbox, worker_of)
        machine.post.send(orchestrator.inbox, launch)

    def _start_worker(self, scheduler: Inbox, core: int) -> Inbox:
        self._inboxes.append(inbox := self.machine.post.open())
        worker = Worker(core, inbox, scheduler, self.machine, self.kernels)
        self.machine.start(self.machine.config.topology.names()[core], worker.run)
        return inbox
