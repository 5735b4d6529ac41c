"""What Python and C++ orchestrations share: each is a function, called on the user's arguments."""

import abc
import functools
import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from tmr_actors.orchestrator import OrchestratorActor
from tmr_actors.programs.protocol import Arguments, Program
from tmr_runtime.base.config import Config
from tmr_runtime.base.sites import Site
from tmr_runtime.calls.call import External
from tmr_runtime.memory.externals import Snapshot, arrays_among, external_tensors
from tmr_runtime.memory.memory import Memory
from tmr_runtime.tensors.buffer import Run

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
