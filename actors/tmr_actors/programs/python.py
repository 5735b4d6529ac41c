"""Scripts: what the orchestrator runs, be it a Python orchestration or a list of calls."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from tmr_actors.orchestrator import OrchestratorActor
from tmr_actors.programs.guard import Desk
from tmr_actors.programs.rt import HostOrchestrator, Orchestrator
from tmr_runtime.base.errors import misuse
from tmr_runtime.base.sites import definition_site, user_site
from tmr_runtime.base.wording import kind_of
from tmr_runtime.calls.builder import CallBuilder
from tmr_runtime.calls.call import Call, External
from tmr_runtime.memory.externals import external_tensors
from tmr_runtime.tensors.dtypes import Array

Orchestration = Callable[..., Any]
Verifier = Callable[..., object]


class Script(Protocol):
    name: str
    has_data: bool
    arrays: dict[str, Array]  # those among the arguments, by parameter

    async def play(self, actor: OrchestratorActor) -> Any: ...

    def mismatch(self) -> Exception | None:
        """Once it has been played: what its verifiers make of its arguments."""


# Gives a script whose arguments no run has touched. If it can be pickled, any process can run it.
ScriptMaker = Callable[[], Script]


class CallScript:
    """A program without kernels or data."""

    has_data = False

    def __init__(self, name: str, calls: Sequence[Call]) -> None:
        self.name = name
        self.arrays: dict[str, Array] = {}
        self._calls = calls

    async def play(self, actor: OrchestratorActor) -> None:
        for call in self._calls:
            await actor.perform(call)

    def mismatch(self) -> None:
        """There is no data to be wrong."""


class PythonScript:
    has_data = True

    def __init__(
        self, orchestration: Orchestration, args: Sequence[Any], verifiers: Sequence[Verifier] = ()
    ) -> None:
        named = getattr(orchestration, "func", orchestration)  # a partial has no name of its own
        self.name = str(getattr(named, "__name__", type(named).__name__))
        self._args = tuple(args)
        self._parameters = parameter_names(orchestration, len(args))
        pairs = zip(self._parameters, args, strict=True)
        self.arrays = {name: value for name, value in pairs if isinstance(value, np.ndarray)}
        self._orchestration = orchestration
        self._verifiers = verifiers
        self._site = definition_site(named) or user_site()

    async def play(self, actor: OrchestratorActor) -> Any:
        desk, identity = Desk(actor), object()
        runtime = Orchestrator if actor.machine.config.variant.concurrent else HostOrchestrator
        rt = runtime(desk, CallBuilder(actor.scopes, identity))
        try:
            started = self._start(rt, self._arguments(actor, identity))
            try:
                value = await started
            except Exception:
                desk.check_all_used()  # a forgotten await shows as all sorts of other errors
                raise
            desk.check_all_used()
        finally:
            desk.close()
        return value

    def mismatch(self) -> Exception | None:
        try:
            for verifier in self._verifiers:
                _heed(verifier(*self._args))
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # what pytest.fail raises is no Exception
            return error if isinstance(error, Exception) else AssertionError(str(error))
        return None

    def _arguments(self, actor: OrchestratorActor, identity: object) -> list[Any]:
        externals = external_tensors(self.arrays, identity, self._site)
        for name, (tensor, data) in externals.items():
            if tensor.buffer.key == name:  # an array that is passed twice enters once
                actor.machine.memory.attach(tensor.buffer, data)
                actor.perform_now(External(tensor))
        pairs = zip(self._parameters, self._args, strict=True)
        return [externals[name][0] if name in externals else value for name, value in pairs]

    def _start(self, rt: object, args: list[Any]) -> Any:
        function = self._orchestration
        if inspect.iscoroutinefunction(function):
            return function(rt, *args)
        if not callable(function):
            raise misuse(
                f"an orchestration is an async function, not {kind_of(function)}", self._site
            )
        not_async = misuse(f"the orchestration {self.name} must be an `async def`", self._site)
        try:
            started = function(rt, *args)  # a lambda or a wrapper may still return a coroutine
        except Exception as error:
            raise not_async from error
        if not inspect.isawaitable(started):
            raise not_async
        return started


def _heed(answer: object) -> None:
    """A verifier should fail by raising, but one that answers instead must not pass unheard."""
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
