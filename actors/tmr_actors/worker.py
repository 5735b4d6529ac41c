"""A worker: one core, which runs one unit of a task at a time."""

from tmr_actors.instruments.protocol import Instrument
from tmr_actors.kernels.protocol import Blocked, KernelRunner
from tmr_actors.messages import Finish, Finished, Start, Waiting
from tmr_actors.post import Inbox, Post
from tmr_runtime.dispatch import costs


async def work(
    core: int, inbox: Inbox, scheduler: Inbox, post: Post, kernels: KernelRunner, watch: Instrument
) -> None:
    """Run each unit that is dispatched to ``core``, until the post closes.

    A kernel is called at its start. Its finish is a later step, so that a schedule can put other
    work in between; only then do buffered writes land, and is the scheduler told.

    Raises:
        KernelError: a kernel failed.
    """
    async for start in inbox:
        assert isinstance(start, Start)
        task, unit, started = start.task, start.unit, post.now()
        watch.unit_started(task, unit, core)
        outcome = await kernels.run(task, unit)
        if isinstance(outcome, Blocked):
            post.send(scheduler, Waiting(core, outcome.reason))
            continue
        if outcome.observation:
            watch.unit_observed(task, unit, core, outcome.observation)
        post.send(inbox, Finish(task, unit), outcome.duration)
        await anext(inbox)
        if outcome.writes:
            outcome.writes.land()
        watch.unit_finished(task, unit, core, outcome.accesses)
        report = Finished(task, unit, core, post.now() - started)
        post.send(scheduler, report, costs.FINISH_TO_COMPLETION)
