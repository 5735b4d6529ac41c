"""``rt``: the object through which a Python orchestration calls the runtime, in the device's words.

Python runs a coroutine only when it is awaited, so a forgotten ``await`` would silently drop a
call. The guard remembers the call that was last made until it starts to run. If the next call, or
the orchestration's end, comes first, the run fails with the line of the forgotten one.

The methods are plain functions that return coroutines, so that a call's line is known even when
its ``await`` is forgotten.
"""

import functools
import inspect
from collections.abc import Callable, Coroutine, Iterable, Sequence
from typing import Any, NoReturn, TypeVar

import attrs

from tmr_actors.orchestrator import OrchestratorActor
from tmr_actors.programs.protocol import Arguments, FunctionProgram
from tmr_runtime import Arg, ErrorCode, MixedKernels, ScopeMode, TaskId, Tensor, TensorCreateInfo
from tmr_runtime.base.config import LANES
from tmr_runtime.base.errors import misuse, reported
from tmr_runtime.base.sites import Site, SiteCache, definition_site, user_site
from tmr_runtime.base.wording import kind_of
from tmr_runtime.calls.args import CallBuilder
from tmr_runtime.calls.call import Call, Task
from tmr_runtime.calls.kernels import Function
from tmr_runtime.formats.log.writing import Logger, user_logger
from tmr_runtime.memory.externals import Snapshot

C = TypeVar("C", bound=Call)
T = TypeVar("T")
Pending = Coroutine[Any, Any, T]


class CallGuard:
    """Invariant: at most one call has been made and not yet finished."""

    def __init__(self, actor: OrchestratorActor) -> None:
        self.actor = actor
        self._sites = SiteCache()
        self._busy = False
        self._closed = False
        self._forgotten: tuple[Site, str] | None = None  # a site, and the advice for it
        self._coroutine: Coroutine[Any, Any, Any] | None = None

    def begin_call(self) -> Site:
        """Return the user's line that called our caller, or raise if no call may begin now."""
        caller = getattr(inspect.currentframe(), "f_back", None)
        site = self._sites.of(caller and caller.f_back)
        if self._closed:
            raise misuse("this rt belongs to a run that has ended", site)
        if self.actor.machine.is_ending:
            raise self.actor.machine.failure or RuntimeError("the run has ended")
        if self._forgotten:
            self.check_none_forgotten()
        if self._busy:
            problem = "two rt calls are under way at once: an orchestration is sequential"
            raise self.actor.machine.fail(misuse(problem, site))
        return site

    def expect_entry(self, site: Site) -> None:
        self._forgotten = site, "this scope was never entered: write `async with rt.scope():`"

    def entered(self) -> None:
        if not self._coroutine:
            self._forgotten = None

    def pending(self, call: C, site: Site, answer: Callable[[C, Any], T]) -> Pending[T]:
        self._forgotten = site, "this call was never awaited: write `await rt...`"
        self._coroutine = self._perform(call, answer)
        return self._coroutine

    def check_none_forgotten(self) -> None:
        if self._forgotten:
            site, advice = self._forgotten
            raise self.actor.machine.fail(misuse(advice, site))

    def close(self) -> None:
        self._closed = True
        if self._coroutine:
            self._coroutine.close()  # else Python would warn that it was never awaited

    async def _perform(self, call: C, answer: Callable[[C, Any], T]) -> T:
        self._forgotten = self._coroutine = None
        self._busy = True
        try:
            return answer(call, await self.actor.perform(call))
        finally:
            self._busy = False


@attrs.frozen(weakref_slot=False)
class Submitted:
    """What a submit returns. The task may not have run yet."""

    task_id: TaskId
    outputs: tuple[Tensor, ...]  # the new tensors, in argument order


class _Runtime:
    """What both runtimes offer.

    Calls are sequential: await each before making the next. A misuse raises ``FatalError`` with the
    caller's line. That ends the run even if it is caught, and so does cancelling a call.
    """

    def __init__(self, guard: CallGuard, builder: CallBuilder) -> None:
        self._guard = guard
        self._builder = builder
        self._actor = guard.actor

    @property
    def available_cluster_count(self) -> int:
        """The number of clusters, each of which has one AIC core."""
        return self._actor.config.clusters

    @property
    def available_aiv_count(self) -> int:
        """The number of AIV cores."""
        return self._actor.config.topology.count("aiv")

    @functools.cached_property
    def log(self) -> Logger:
        """A structlog logger whose events join the run's log."""
        return user_logger(self._actor.watch.user_event)

    def scope(self, mode: ScopeMode = ScopeMode.AUTO) -> "_ScopeBlock":
        """Open a scope, with ``async with``.

        Tasks that are submitted inside it cannot retire until it closes, so their new outputs last
        at least that long. Closing it waits for nothing. In a manual scope, dependencies come from
        ``add_dep`` and not from the tensors.

        Raises:
            FatalError: the rules do not allow this scope inside the present one.
        """
        site = self._guard.begin_call()
        if mode not in (ScopeMode.AUTO, ScopeMode.MANUAL):
            raise misuse(f"a scope's mode is ScopeMode.AUTO or ScopeMode.MANUAL, not {mode!r}")
        return _ScopeBlock(self._guard, mode == ScopeMode.MANUAL, site)

    def submit_aic_task(self, kernel: Function, args: Arg) -> Pending[Submitted]:
        """Submit ``kernel`` for a matrix core. Waits and raises as ``submit_task`` does."""
        site = self._guard.begin_call()
        task = self._builder.task("task", self._builder.lane("aic", kernel), args, site)
        return self._guard.pending(task, site, _submitted)

    def submit_aiv_task(self, kernel: Function, args: Arg) -> Pending[Submitted]:
        """Submit ``kernel`` for a vector core. Waits and raises as ``submit_task`` does."""
        site = self._guard.begin_call()
        task = self._builder.task("task", self._builder.lane("aiv0", kernel), args, site)
        return self._guard.pending(task, site, _submitted)

    def submit_task(self, mixed_kernels: MixedKernels, args: Arg) -> Pending[Submitted]:
        """Submit a task with a kernel for each named lane. Several lanes share one cluster.

        It returns once the task has been accepted, not once it has run, and waits only while a ring
        is full. ``args`` is copied, so it can be reused. Cancelling the call ends the run.

        Raises:
            FatalError: the arguments are invalid, or the room that it needs can never be freed.
            KernelError: a kernel's footprint function raised.
        """
        site = self._guard.begin_call()
        if not isinstance(mixed_kernels, MixedKernels):
            raise misuse(f"submit_task takes MixedKernels, not {kind_of(mixed_kernels)}")
        named = [(lane, getattr(mixed_kernels, lane)) for lane in LANES]
        lanes = tuple(self._builder.lane(lane, f)[0] for lane, f in named if f is not None)
        return self._guard.pending(self._builder.task("task", lanes, args, site), site, _submitted)

    def submit_dummy_task(self, args: Arg) -> Pending[Submitted]:
        """Submit a task that has edges like any other, but runs nothing. See ``submit_task``."""
        site = self._guard.begin_call()
        return self._guard.pending(self._builder.task("dummy", (), args, site), site, _submitted)

    def alloc_tensors(self, *create_infos: TensorCreateInfo) -> Pending[Submitted]:
        """Make tensors that last until the current scope closes.

        This takes a slot and heap as a task does, so it waits and raises as ``submit_task`` does.
        """
        site = self._guard.begin_call()
        for info in create_infos:
            if not isinstance(info, TensorCreateInfo):
                raise misuse(f"alloc_tensors takes TensorCreateInfo objects, not {kind_of(info)}")
        task = self._builder.task("alloc", (), Arg().add_output(*create_infos), site)
        return self._guard.pending(task, site, _submitted)

    def report_fatal(self, message: str, code: int = ErrorCode.EXPLICIT_ORCH_FATAL) -> NoReturn:
        """End the run by raising a ``FatalError`` with this message and code."""
        raise self._actor.machine.fail(reported(code, str(message), self._guard.begin_call()))


class Orchestrator(_Runtime):
    """``rt`` under ``tensormap_and_ringbuffer``."""

    def get_tensor_data(
        self, tensor: Tensor, indices: Sequence[int], *, deps: Iterable[TaskId] = ()
    ) -> Pending[Any]:
        """Read one element, as a Python number.

        It first waits for the tensor's creator, for its writers in the TensorMap, and for ``deps``.
        A writer in a manual scope is not in the map: without ``deps``, the value may be stale.
        Cancelling the call ends the run.

        Raises:
            FatalError: an index or a dependency is invalid, or the wait can never end.
        """
        site = self._guard.begin_call()
        call = self._builder.accessor("get", tensor, indices, None, deps, site)
        return self._guard.pending(call, site, _value)

    def set_tensor_data(
        self, tensor: Tensor, indices: Sequence[int], value: Any, *, deps: Iterable[TaskId] = ()
    ) -> Pending[None]:
        """Write one element.

        It first waits for the tasks that ``get_tensor_data`` would, for the consumers that retain
        those, and for the tensor's readers in the TensorMap. Cancelling the call ends the run.

        Raises:
            FatalError: as for ``get_tensor_data``, or ``value`` does not fit the tensor.
        """
        site = self._guard.begin_call()
        call = self._builder.accessor("set", tensor, indices, value, deps, site)
        return self._guard.pending(call, site, _nothing)


class HostOrchestrator(_Runtime):
    """``rt`` under ``host_build_graph``, where no task starts until the orchestration has ended."""

    def get_tensor_data(self, tensor: Tensor, indices: Sequence[int]) -> Pending[Any]:
        """Read one element at once. Raises ``FatalError`` if any task produces the tensor."""
        site = self._guard.begin_call()
        call = self._builder.accessor("get", tensor, indices, None, (), site)
        return self._guard.pending(call, site, _value)

    def set_tensor_data(self, tensor: Tensor, indices: Sequence[int], value: Any) -> Pending[None]:
        """Write one element, or raise as a get does. Every task sees the last value set."""
        site = self._guard.begin_call()
        call = self._builder.accessor("set", tensor, indices, value, (), site)
        return self._guard.pending(call, site, _nothing)


class _ScopeBlock:
    def __init__(self, guard: CallGuard, manual: bool, site: Site) -> None:
        self._guard = guard
        self._manual = manual
        self._site = site
        guard.expect_entry(site)

    def __aenter__(self) -> Pending[None]:
        self._guard.entered()
        self._guard.begin_call()
        call = self._guard.actor.scopes.begin(self._manual, self._site)
        return self._guard.pending(call, self._site, _nothing)

    async def __aexit__(self, kind: object, error: object, traceback: object) -> None:
        actor = self._guard.actor
        if error is None:
            self._guard.begin_call()
            await self._guard.pending(actor.scopes.end(), self._site, _nothing)
        elif not actor.machine.failure:
            actor.perform_now(actor.scopes.end())  # the orchestration may catch it and go on


def _submitted(task: Task, _: object) -> Submitted:
    return Submitted(task.id, tuple([argument.tensor for argument in task.outputs]))


def _value(_: object, element: Any) -> Any:
    return element.item()


def _nothing(_: object, __: object) -> None:
    return None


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

    async def play(self, actor: OrchestratorActor, arguments: Arguments, code: Any = None) -> Any:
        guard, identity = CallGuard(actor), actor.identity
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
