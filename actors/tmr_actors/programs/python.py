"""A program that is a Python orchestration."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from tmr_actors.orchestrator import OrchestratorActor
from tmr_actors.programs.function import FunctionProgram
from tmr_actors.programs.guard import CallGuard
from tmr_actors.programs.protocol import Arguments
from tmr_actors.programs.rt import HostOrchestrator, Orchestrator
from tmr_runtime.base.errors import misuse
from tmr_runtime.base.sites import definition_site, user_site
from tmr_runtime.base.wording import kind_of
from tmr_runtime.calls.builder import CallBuilder
from tmr_runtime.memory.externals import Snapshot
from tmr_runtime.tensors.buffer import Run


class PythonProgram(FunctionProgram):
    has_data = True

    def __init__(self, orchestration: Callable[..., Any], args: Snapshot | Sequence[Any]) -> None:
        named = getattr(orchestration, "func", orchestration)  # a partial has no name of its own
        name = str(getattr(named, "__name__", type(named).__name__))
        super().__init__(name, args, definition_site(named) or user_site())
        self._orchestration = orchestration

    def names_of(self, args: Sequence[Any]) -> list[str]:
        try:
            parameters = list(inspect.signature(self._orchestration).parameters.values())
        except (TypeError, ValueError):
            parameters = []
        names = [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
        rest = next((p.name for p in parameters if p.kind is p.VAR_POSITIONAL), "args")
        return [*names[1:], *(f"{rest}[{extra}]" for extra in range(len(args)))][: len(args)]

    async def play(self, actor: OrchestratorActor, arguments: Arguments) -> Any:
        guard, identity = CallGuard(actor), Run(actor.config.profile_name == "device")
        runtime = Orchestrator if actor.config.variant.concurrent else HostOrchestrator
        rt = runtime(guard, CallBuilder(actor.scopes, identity))
        try:
            started = self._start(rt, [*self.enter_arrays(actor, arguments, identity).values()])
            try:
                value = await started
            except Exception:
                guard.check_none_forgotten()  # a forgotten await shows as all sorts of other errors
                raise
            guard.check_none_forgotten()
        finally:
            guard.close()
        return value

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
