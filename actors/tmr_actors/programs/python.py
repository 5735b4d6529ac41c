"""A program that is a Python orchestration, with its arguments and their verifiers."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tmr_actors.orchestrator import OrchestratorActor
from tmr_actors.programs.guard import CallGuard
from tmr_actors.programs.protocol import Arguments, Program
from tmr_actors.programs.rt import HostOrchestrator, Orchestrator
from tmr_runtime.base.errors import misuse
from tmr_runtime.base.sites import definition_site, user_site
from tmr_runtime.base.wording import kind_of
from tmr_runtime.calls.builder import CallBuilder
from tmr_runtime.calls.call import External
from tmr_runtime.memory.externals import Snapshot, arrays_among, external_tensors

Orchestration = Callable[..., Any]
Verifier = Callable[..., object]


class PythonProgram(Program):
    """``args`` are changed in place by a run. Given as a ``Snapshot``, each run gets a copy."""

    has_data = True

    def __init__(
        self,
        orchestration: Orchestration,
        args: Snapshot | Sequence[Any],
        verifiers: Sequence[Verifier] = (),
    ) -> None:
        named = getattr(orchestration, "func", orchestration)  # a partial has no name of its own
        self.name = self.title = str(getattr(named, "__name__", type(named).__name__))
        self.has_reference = bool(verifiers)
        self._orchestration, self._args, self._verifiers = orchestration, args, verifiers
        self._site = definition_site(named) or user_site()

    def arguments(self) -> Arguments:
        args = self._args.fresh() if isinstance(self._args, Snapshot) else self._args
        return dict(zip(parameter_names(self._orchestration, len(args)), args, strict=True))

    async def play(self, actor: OrchestratorActor, arguments: Arguments) -> Any:
        guard, identity = CallGuard(actor), object()
        runtime = Orchestrator if actor.config.variant.concurrent else HostOrchestrator
        rt = runtime(guard, CallBuilder(actor.scopes, identity))
        try:
            started = self._start(rt, self._as_tensors(actor, arguments, identity))
            try:
                value = await started
            except Exception:
                guard.check_none_forgotten()  # a forgotten await shows as all sorts of other errors
                raise
            guard.check_none_forgotten()
        finally:
            guard.close()
        return value

    def mismatch(self, arguments: Arguments) -> Exception | None:
        try:
            for verifier in self._verifiers:
                _heed(verifier(*arguments.values()))
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # what pytest.fail raises is no Exception
            return error if isinstance(error, Exception) else AssertionError(str(error))
        return None

    def _as_tensors(self, actor: OrchestratorActor, arguments: Arguments, run: object) -> list[Any]:
        externals = external_tensors(arrays_among(arguments), run, self._site)
        for name, (tensor, data) in externals.items():
            if tensor.buffer.key == name:  # an array that is passed twice enters once
                actor.memory.attach(tensor.buffer, data)
                actor.perform_now(External(tensor))
        return [externals[name][0] if name in externals else v for name, v in arguments.items()]

    def _start(self, rt: object, args: list[Any]) -> Any:
        function = self._orchestration
        if inspect.iscoroutinefunction(function):
            return function(rt, *args)
        if not callable(function):
            problem = f"an orchestration is an async function, not {kind_of(function)}"
            raise misuse(problem, self._site)
        not_async = misuse(f"the orchestration {self.name} must be an `async def`", self._site)
        try:
            started = function(rt, *args)  # a lambda or a wrapper may still return a coroutine
        except Exception as error:
            raise not_async from error
        if not inspect.isawaitable(started):
            raise not_async
        return started


def _heed(answer: object) -> None:
    """A verifier should fail by raising. Treat it as failing if it returns false instead."""
    if inspect.iscoroutine(answer):
        answer.close()
        raise TypeError("verify must be a plain function, not async")
    if answer is False or answer is np.False_:
        raise AssertionError("verify returned False")


def parameter_names(orchestration: Orchestration, count: int) -> list[str]:
    """A distinct name for each argument after ``rt``."""
    try:
        parameters = list(inspect.signature(orchestration).parameters.values())
    except (TypeError, ValueError):
        parameters = []
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    rest = next((p.name for p in parameters if p.kind is p.VAR_POSITIONAL), "args")
    return [*names[1:], *(f"{rest}[{extra}]" for extra in range(count))][:count]
