"""A chip: for each launch, it wires together an orchestrator, a scheduler and the workers."""

import functools
from collections.abc import Awaitable, Callable

import attrs

from tmr_actors import messages
from tmr_actors.kernels.protocol import KernelRunner
from tmr_actors.machine import Context, Machine
from tmr_actors.orchestrator import GraphBuildingActor, OrchestratorActor
from tmr_actors.post import Inbox
from tmr_actors.scheduler import Scheduler
from tmr_actors.worker import Worker
from tmr_runtime.calls.launch import Launch
from tmr_runtime.record.stats import Stats, measure


@attrs.define(eq=False, slots=False)
class Chip:
    """Each launch starts with empty rings and an empty TensorMap, so it has actors of its own.

    The host's sub-workers are one more of these, whose launches submit nothing.
    """

    machine: Machine
    kernels: KernelRunner
    play: Callable[[OrchestratorActor], Awaitable[None]]
    _running: tuple[OrchestratorActor, Scheduler] | None = None
    _inboxes: list[Inbox] = attrs.Factory(list)  # of that launch's actors
    _began: int = 0
    _stats: dict[int, Stats] = attrs.Factory(dict)

    async def run(self, inbox: Inbox, host: Inbox) -> None:
        """Take a step for each message, until the post closes."""
        post = self.machine.post
        async for message in inbox:
            if isinstance(message, messages.Begin):
                self._begin(message.launch, inbox, host)
            elif isinstance(message, messages.End):
                self._end(message)
                post.send(host, messages.Ended(message.launch))
            elif self._running:
                orchestrator, scheduler = self._running
                is_idle = isinstance(message, messages.Idle)
                post.send(scheduler.inbox if is_idle else orchestrator.inbox, message)

    def stats(self) -> dict[int, Stats]:
        """By launch, of those that it has begun."""
        if not self._running:
            return self._stats
        (orchestrator, scheduler), time = self._running, self.machine.post.now() - self._began
        own = measure(orchestrator.ledger, scheduler.lifecycle, scheduler.cores, time)
        return self._stats | {orchestrator.launch.number: own}

    def _begin(self, launch: Launch, own: Inbox, host: Inbox) -> None:
        machine, context = self.machine, Context.of(self.machine, launch)
        scheduler = Scheduler(context, host)
        kind = OrchestratorActor if context.config.variant.concurrent else GraphBuildingActor
        orchestrator = kind(context, scheduler.inbox)
        self._running, self._began = (orchestrator, scheduler), machine.post.now()
        self._inboxes = [orchestrator.inbox, scheduler.inbox]
        # Most runs use few of the cores, so a worker starts when its core is first used.
        worker_of = functools.cache(functools.partial(self._start_worker, context, scheduler.inbox))
        machine.launches_running += 1
        context.watch.launch_began(launch)
        machine.start("orchestrator", orchestrator.run, self.play, own)
        machine.start("scheduler", scheduler.run, orchestrator.inbox, worker_of)
        machine.post.send(orchestrator.inbox, messages.Play())

    def _end(self, end: messages.End) -> None:
        machine = self.machine
        if machine.host_memory:
            machine.host_memory.copy_back(end.launch, is_whole=end.is_whole)
        self._stats, self._running = self.stats(), None
        while self._inboxes:
            self._inboxes.pop().close()
        machine.launches_running -= 1
        machine.watch_of(end.launch).launch_ended(end.launch)

    def _start_worker(self, context: Context, scheduler: Inbox, core: int) -> Inbox:
        self._inboxes.append(inbox := self.machine.post.open())
        worker = Worker(core, inbox, scheduler, context, self.kernels)
        if name := context.config.topology.names().get(core):
            self.machine.start(name, worker.run)
        else:
            self.machine.start("conditions", worker.await_conditions)
        return inbox
