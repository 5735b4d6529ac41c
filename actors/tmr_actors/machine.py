"""What all the actors of a run have in common, and how the failure of one ends them all."""

import collections
from collections.abc import Awaitable, Callable
from typing import Literal

import attrs
import trio

from tmr_actors.instruments.protocol import Instrument
from tmr_actors.post import Inbox, Post
from tmr_runtime.base.config import Config
from tmr_runtime.base.errors import IncompleteError
from tmr_runtime.calls.launch import Launch
from tmr_runtime.host.copies import HostMemory
from tmr_runtime.memory.memory import Memory
from tmr_runtime.memory.signals import Signals
from tmr_runtime.tensors.tensor import Buffer

# With a second slot, a block that finds no idle core either avoids those that wait, or seeks them.
Slots = Literal["one", "avoid_waits", "seek_waits"]


@attrs.define(eq=False, slots=False)
class Machine:
    config: Config
    post: Post
    memory: Memory
    signals: Signals
    watch_of: Callable[[Launch], Instrument]
    slots: Slots
    calls_left: float  # that its orchestrations may make
    observes_kernels: bool  # so after a fatal error, the tasks so far are still worth running
    host_memory: HostMemory | None = None
    # For each window, the schedulers that have had a unit wait on it, as a peer's notify must know.
    listeners: dict[Buffer, dict[Inbox, None]] = attrs.Factory(
        lambda: collections.defaultdict(dict)
    )
    launches_running: int = 0
    stops: list[IncompleteError] = attrs.Factory(list)  # of launches. The others go on.
    failure: BaseException | None = None
    is_ending: bool = False  # a failure may first let the tasks so far run
    got: int = 0  # a checksum of all that gets have returned

    async def run(self, name: str, actor: Callable[..., Awaitable[None]], *args: object) -> None:
        """Run the first actor, and those that are started, until all have ended or one fails."""
        try:
            async with trio.open_nursery() as self._nursery:
                self.start(name, actor, *args)
        except BaseExceptionGroup as group:
            # Actors hand their errors to fail(), so this is Ctrl-C or the caller's cancellation.
            raise _first_cause(group) from None

    def start(self, name: str, actor: Callable[..., Awaitable[None]], *args: object) -> None:
        async def reporting_failure() -> None:
            try:
                await actor(*args)
            except BaseException as error:
                if BaseExceptionGroup("", [error]).split(trio.Cancelled)[1] is None:
                    raise
                self.fail(error)

        self._nursery.start_soon(reporting_failure, name=name)

    def fail(self, error: BaseException) -> BaseException:
        """End the run. As on the device only the first failure counts, and that is returned."""
        if self.failure is None or isinstance(error, KeyboardInterrupt):
            self.failure = error
        self.is_ending = True
        self._nursery.cancel_scope.cancel()
        return self.failure


@attrs.frozen
class Context:
    """What the actors of one launch have in common."""

    machine: Machine
    launch: Launch
    config: Config
    watch: Instrument

    @classmethod
    def of(cls, machine: Machine, launch: Launch) -> "Context":
        return cls(machine, launch, launch.configured(machine.config), machine.watch_of(launch))


def _first_cause(error: BaseException) -> BaseException:
    """One exception to stand for a group: Ctrl-C if it is there."""
    while isinstance(error, BaseExceptionGroup):
        error = (error.subgroup(KeyboardInterrupt) or error).exceptions[0]
    return error
