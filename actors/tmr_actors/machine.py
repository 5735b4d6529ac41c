"""What all actors of one run have in common, and how that run ends."""

import sys
from collections.abc import Awaitable, Callable
from typing import Any

import attrs
import trio

from tmr_actors.kernels.threads import KernelThreads
from tmr_actors.post import Post
from tmr_runtime.base.config import Config
from tmr_runtime.formats.log.writing import Logger
from tmr_runtime.memory.stores import Memory
from tmr_runtime.record.recording import Recording

Log = Callable[..., Any]
Actor = Callable[[], Awaitable[None]]


@attrs.define
class Machine:
    config: Config
    post: Post
    memory: Memory
    logger: Logger | None
    recording: Recording | None
    sees_writes: bool
    lands_at_finish: bool
    threads: KernelThreads | None  # only under the live schedule
    failure: BaseException | None = None
    _nursery: trio.Nursery = attrs.field(init=False)

    async def run(self, **actors: Actor) -> None:
        """Run these actors, and any that they spawn, until all end or one fails."""
        try:
            async with trio.open_nursery() as self._nursery:
                for name, actor in actors.items():
                    self.spawn(actor, name)
        except BaseExceptionGroup as group:
            # Actors hand their errors to fail(), so this is Ctrl-C or the caller's cancellation.
            raise _first_cause(group) from None
        finally:
            if self.threads:
                interrupted = isinstance(self.failure or sys.exception(), KeyboardInterrupt)
                self.threads.join(patience=0.5 if interrupted else None)

    def spawn(self, actor: Actor, name: str) -> None:
        self._nursery.start_soon(self._guard, actor, name=name)

    def fail(self, error: BaseException) -> BaseException:
        """End the run. Only its first failure counts, and that is returned."""
        if self.failure is None or isinstance(error, KeyboardInterrupt):
            self.failure = error
        self._nursery.cancel_scope.cancel()
        return self.failure

    def log_as(self, actor: str) -> Log | None:
        """A function that logs an event, or ``None``, so that an unlogged run builds none."""
        if self.logger is None:
            return None
        info, now = self.logger.info, self.post.now
        return lambda event, **fields: info(event, t=now(), actor=actor, **fields)

    async def _guard(self, actor: Actor) -> None:
        try:
            await actor()
        except BaseException as error:
            if BaseExceptionGroup("", [error]).split(trio.Cancelled)[1] is None:
                raise
            self.fail(error)


def _first_cause(error: BaseException) -> BaseException:
    """One exception to stand for a group: Ctrl-C if it is there."""
    while isinstance(error, BaseExceptionGroup):
        error = (error.subgroup(KeyboardInterrupt) or error).exceptions[0]
    return error
