"""``rt``: the object through which a Python orchestration calls the runtime, in the device's words.

The methods are plain functions that return coroutines, so that a call's line is known even when
its ``await`` is forgotten.
"""

import functools
from collections.abc import Coroutine, Iterable, Sequence
from typing import Any, NoReturn, TypeVar

import attrs

from tmr_actors.programs.guard import CallGuard
from tmr_runtime import Arg, ErrorCode, MixedKernels, ScopeMode, TaskId, Tensor, TensorCreateInfo
from tmr_runtime.base.errors import misuse, reported
from tmr_runtime.base.sites import Site
from tmr_runtime.base.topology import LANES
from tmr_runtime.base.wording import kind_of
from tmr_runtime.calls.builder import CallBuilder
from tmr_runtime.calls.call import Task
from tmr_runtime.calls.kernels import Function
from tmr_runtime.formats.log.writing import Logger, user_logger

T = TypeVar("T")
Pending = Coroutine[Any, Any, T]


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
        raise self._actor.fail(reported(code, str(message), self._guard.begin_call()))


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
        elif not actor.failure:
            actor.perform_now(actor.scopes.end())  # the orchestration may catch it and go on


def _submitted(task: Task, _: object) -> Submitted:
    return Submitted(task.id, tuple([argument.tensor for argument in task.outputs]))


def _value(_: object, element: Any) -> Any:
    return element.item()


def _nothing(_: object, __: object) -> None:
    return None
