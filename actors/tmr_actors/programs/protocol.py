"""What a program is."""

import abc
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tmr_actors.kernels.inline import Inline
from tmr_actors.kernels.protocol import KernelRunner
from tmr_actors.orchestrator import OrchestratorActor
from tmr_runtime.base.config import Config
from tmr_runtime.base.gaps import Gap
from tmr_runtime.calls.call import Task
from tmr_runtime.findings.finding import Side
from tmr_runtime.memory.memory import Memory
from tmr_runtime.tensors.dtypes import DType

Arguments = dict[str, Any]  # by parameter


class Tolerance(NamedTuple):
    """By how much a float may differ and still be the same result."""

    rtol: float = 0
    atol: float = 0


class Program(abc.ABC):
    """Something that makes calls. It keeps nothing of a run, so it can be run any number of times.

    If it can be pickled, any process can run it.
    """

    name: str  # for the log
    title: str  # for people: what they asked for
    source: Path | None = None  # a file that each run reads
    has_data = False  # some kernel computes something
    is_observed = False  # its kernels report all that they touch
    compiled_kernels: Collection[int] = ()  # the ids of those that have a C++ source
    has_reference = False
    tolerance = Tolerance()
    is_declared = False  # the user has asked for its kernels not to be run
    limits: Sequence[str] = ()  # what a check of it leaves out, for the verdict to say
    gaps: Sequence[Gap] = ()  # that it has before it has even run
    assumptions: Sequence[str] = ()  # on which it rests before it has even run
    device_graph: Path | None = None  # a deps.json that the device wrote for it

    def may_wait(self) -> bool:
        """After a run: whether some kernel has code that can wait for a signal."""
        return False

    def missing_inputs(self) -> dict[str, DType]:
        """The tensors whose values are unknown, and that the user could supply."""
        return {}

    def origin_of(self, side: Side) -> str | None:
        """In words, the user's own code from which that side's was generated, if it was."""
        return None

    def new_memory(self, config: Config, reuses_heap: bool) -> Memory:
        return Memory(has_values=False)

    def new_runner(self, inline: Inline, is_delayed: Callable[[Task], bool]) -> KernelRunner:
        """What runs its kernels, on the memory that ``inline`` has.

        ``is_delayed`` tells the tasks whose C++ kernels' writes must wait for their finish.
        """
        return inline

    def arguments(self) -> Arguments:
        """The arguments for one run."""
        return {}

    @abc.abstractmethod
    async def play(self, actor: OrchestratorActor, arguments: Arguments) -> Any:
        """Have ``actor`` perform each call, and return the program's value."""

    def why_not_computed(self, memory: Memory) -> str | None:
        """After a run: which of its results nobody computed, if there are any."""
        return memory.why_not_computed()

    def unmatched_assumptions(self, memory: Memory, error: BaseException | None) -> list[str]:
        """After a run: the names that it was told to assume values for, and surely lacks."""
        return []

    def mismatch(self, arguments: Arguments) -> Exception | None:
        """What is wrong with the arguments of a run that has finished, if anything is."""
        return None
