"""What a program is, and what Python and C++ orchestrations have in common."""

import abc
import functools
import inspect
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tmr_actors.kernels.numpy.inline import Inline
from tmr_actors.kernels.protocol import KernelRunner
from tmr_actors.orchestrator import OrchestratorActor
from tmr_runtime.base.config import Config
from tmr_runtime.base.errors import Gap
from tmr_runtime.base.sites import Site
from tmr_runtime.calls.call import External, Task
from tmr_runtime.calls.launch import ALONE, Launch
from tmr_runtime.findings.finding import Side
from tmr_runtime.host.plan import HostPlan
from tmr_runtime.memory.externals import Snapshot, arrays_among, external_tensors
from tmr_runtime.memory.memory import Memory
from tmr_runtime.tensors.dtypes import DType
from tmr_runtime.tensors.tensor import Run

Arguments = dict[str, Any]  # by parameter


class Tolerance(NamedTuple):
    """By how much a float may differ and still be the same result."""

    rtol: float = 0
    atol: float = 0


class WrongElements(AssertionError):
    """A line for each tensor that differs from its reference, and that tensor's worst element."""

    worst: dict[str, tuple[int, ...]]


class Program(abc.ABC):
    """Something that makes calls. It keeps nothing of a run, so it can be run any number of times.

    If it can be pickled, any process can run it.
    """

    name: str  # for the log
    title: str  # for people: what they asked for
    # ``play`` is called for each. Where it has a host's plan, that gives them instead.
    launches: Sequence[Launch] = (ALONE,)
    lasting: Sequence[External] = ()  # the same goes for its memory that outlasts them
    source: Path | None = None  # a file that each run reads
    has_data = False  # some kernel computes something
    is_too_large = False  # for its results to be worked out
    is_observed = False  # its kernels report all that they touch
    compiled_kernels: Collection[int] = ()  # the ids of those that have a C++ source
    has_reference = False
    tolerance = Tolerance()
    is_declared = False  # the user has asked for its kernels not to be run
    limits: Sequence[str] = ()  # what a check of it leaves out, for the verdict to say
    gaps: Sequence[Gap] = ()  # that it has before it has even run
    assumptions: Sequence[str] = ()  # on which it rests before it has even run
    device_graph: Path | None = None  # a deps.json that the device wrote for it

    @functools.cached_property
    def has_results(self) -> bool:
        """Whether its runs give numbers that can be compared."""
        return self.has_data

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

    def host_plan(self, arguments: Arguments, config: Config) -> HostPlan | None:
        """What its host does in one run, if it has one. It may raise as ``play`` does."""
        return None

    @abc.abstractmethod
    async def play(self, actor: OrchestratorActor, arguments: Arguments, code: Any = None) -> Any:
        """Have ``actor`` perform each call of its launch, and return that launch's value.

        With a host's plan, ``arguments`` and ``code`` are the launch's, and tensors have entered.
        """

    def why_not_computed(self, memory: Memory) -> str | None:
        """After a run: which of its results nobody computed, if there are any."""
        return memory.why_not_computed()

    def unmatched_assumptions(self, memory: Memory, error: BaseException | None) -> list[str]:
        """After a run: the names that it was told to assume values for, and surely lacks."""
        return []

    def mismatch(self, arguments: Arguments) -> Exception | None:
        """What is wrong with the arguments of a run that has finished, if anything is."""
        return None


Verifier = Callable[[Arguments], object]


class FunctionProgram(Program):
    """``args`` are changed in place by a run. Given as a ``Snapshot``, each run gets a copy."""

    recipe: tuple[Any, ...] | None = None  # a function and its arguments, to be pickled instead

    def __init__(self, name: str, args: Snapshot | Sequence[Any], site: Site | None) -> None:
        self.name = self.title = name
        self._args, self._site = args, site
        self._verifiers: list[Verifier] = []

    @abc.abstractmethod
    def names_of(self, args: Sequence[Any]) -> list[str]:
        """A distinct name for each argument."""

    def add_verifier(self, verifier: Verifier) -> None:
        """``verifier`` is given each finished run's arguments, and fails by raising."""
        self._verifiers.append(verifier)
        self.has_reference = True

    def add_verify(self, verify: Callable[..., object]) -> None:
        """The same for a user's function, which takes the arguments one by one."""
        self.add_verifier(functools.partial(_spread, verify))

    def arguments(self) -> Arguments:
        args = self._args.fresh() if isinstance(self._args, Snapshot) else self._args
        return dict(zip(self.names_of(args), args, strict=True))

    def new_memory(self, config: Config, reuses_heap: bool) -> Memory:
        return Memory(config.sizes("heap") if reuses_heap else ())

    def mismatch(self, arguments: Arguments) -> Exception | None:
        try:
            for verifier in self._verifiers:
                verifier(arguments)
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # what pytest.fail raises is no Exception
            return error if isinstance(error, Exception) else AssertionError(str(error))
        return None

    def enter_arrays(
        self, actor: OrchestratorActor, arguments: Arguments, run: Run | None
    ) -> Arguments:
        """Bring the arrays into the run. Returns the arguments, with a tensor for each array."""
        externals = external_tensors(arrays_among(arguments), run, self._site)
        for name, (tensor, data) in externals.items():
            if tensor.buffer.key == name:  # an array that is passed twice enters once
                actor.memory.attach(tensor.buffer, data)
                actor.perform_now(External(tensor))
        return arguments | {name: tensor for name, (tensor, _) in externals.items()}

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.recipe or super().__reduce_ex__(protocol)


def _spread(verify: Callable[..., object], arguments: Arguments) -> None:
    """``verify`` should fail by raising. Treat it as failing if it returns false instead."""
    _judge(verify(*arguments.values()))


def _judge(answer: object) -> None:
    """An answer may be many truths at once, as ``x == y`` is. Each must then hold."""
    if inspect.iscoroutine(answer):
        answer.close()
        raise TypeError("verify must be a plain function, not async")
    if isinstance(answer, list | tuple | Iterator):
        for part in answer:
            _judge(part)
    elif isinstance(answer, bool) or hasattr(answer, "__array__"):
        truths = np.asarray(answer)
        if truths.dtype != bool and truths.ndim:
            raise TypeError(f"verify returned an array of {truths.dtype}: return a comparison")
        if truths.dtype == bool and not truths.all():
            wrong = f" for {np.sum(~truths):,} of {truths.size:,} elements" if truths.ndim else ""
            raise AssertionError(f"verify returned False{wrong}")
