"""``rt``: what an orchestration holds. The vocabulary is the device's.

The methods are plain functions that return coroutines, so that a call's line is known even when
its ``await`` is forgotten. Any misuse raises ``FatalError`` with that line.
"""

import functools
from collections.abc import Coroutine, Iterable, Sequence
from typing import Any, NoReturn, TypeVar

import attrs

from tmr_actors.programs.guard import Desk
from tmr_runtime import (
    Arg,
    ErrorCode,
    FatalError,
    MixedKernels,
    ScopeMode,
    TaskId,
    Tensor,
    TensorCreateInfo,
)
from tmr_runtime.base.errors import misuse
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
    task_id: TaskId
    outputs: tuple[Tensor, ...]  # the new tensors, in argument order


class _Runtime:
    """What both runtimes offer."""

    def __init__(self, desk: Desk, builder: CallBuilder) -> None:
        self._desk = desk
        self._builder = builder
        self._machine = desk.actor.machine

    @property
    def available_cluster_count(self) -> int:
        return self._machine.config.clusters

    @property
    def available_aiv_count(self) -> int:
        return 2 * self._machine.config.clusters

    @functools.cached_property
    def log(self) -> Logger:
        """A structlog logger whose events join the run's log."""
        return user_logger(self._machine.logger, self._machine.post.now)

    def scope(self, mode: ScopeMode = ScopeMode.AUTO) -> "_ScopeBlock":
        """For ``async with``. Tasks submitted inside cannot retire until it closes."""
        site = self._desk.arrive()
        if mode not in (ScopeMode.AUTO, ScopeMode.MANUAL):
            raise misuse(f"a scope's mode is ScopeMode.AUTO or ScopeMode.MANUAL, not {mode!r}")
        return _ScopeBlock(self._desk, mode == ScopeMode.MANUAL, site)

    def submit_aic_task(self, kernel: Function, args: Arg) -> Pending[Submitted]:
        """Run ``kernel`` on a matrix core. Waits only while a ring is full."""
        site = self._desk.arrive()
        task = self._builder.task("task", self._builder.lane("aic", kernel), args, site)
        return self._desk.hand_in(task, site, _submitted)

    def submit_aiv_task(self, kernel: Function, args: Arg) -> Pending[Submitted]:
        """Run ``kernel`` on a vector core. Waits only while a ring is full."""
        site = self._desk.arrive()
        task = self._builder.task("task", self._builder.lane("aiv0", kernel), args, site)
        return self._desk.hand_in(task, site, _submitted)

    def submit_task(self, mixed_kernels: MixedKernels, args: Arg) -> Pending[Submitted]:
        """Run a kernel on each named lane. With two or three, each block takes one cluster."""
        site = self._desk.arrive()
        if not isinstance(mixed_kernels, MixedKernels):
            raise misuse(f"submit_task takes MixedKernels, not {kind_of(mixed_kernels)}")
        named = [(lane, getattr(mixed_kernels, lane)) for lane in LANES]
        lanes = tuple(self._builder.lane(lane, f)[0] for lane, f in named if f is not None)
        return self._desk.hand_in(self._builder.task("task", lanes, args, site), site, _submitted)

    def submit_dummy_task(self, args: Arg) -> Pending[Submitted]:
        """A task that takes part in ordering, and runs nothing."""
        site = self._desk.arrive()
        return self._desk.hand_in(self._builder.task("dummy", (), args, site), site, _submitted)

    def alloc_tensors(self, *create_infos: TensorCreateInfo) -> Pending[Submitted]:
        """New tensors that last as long as the current scope."""
        site = self._desk.arrive()
        for info in create_infos:
            if not isinstance(info, TensorCreateInfo):
                raise misuse(f"alloc_tensors takes TensorCreateInfo objects, not {kind_of(info)}")
        task = self._builder.task("alloc", (), Arg().add_output(*create_infos), site)
        return self._desk.hand_in(task, site, _submitted)

    def report_fatal(self, message: str, code: int = ErrorCode.EXPLICIT_ORCH_FATAL) -> NoReturn:
        """End the run with a ``FatalError``."""
        site = self._desk.arrive()
        if code not in list(ErrorCode):
            codes = ", ".join(str(known.value) for known in ErrorCode)
            message, code = f"{message} (code {code!r} is none of {codes})", ErrorCode.INVALID_ARGS
        raise self._machine.fail(FatalError(ErrorCode(code), str(message), site))


class Orchestrator(_Runtime):
    """``rt`` under ``tensormap_and_ringbuffer``."""

    def get_tensor_data(
        self, tensor: Tensor, indices: Sequence[int], *, deps: Iterable[TaskId] = ()
    ) -> Pending[Any]:
        """Read one element, once its creator, its known writers and ``deps`` have completed."""
        site = self._desk.arrive()
        call = self._builder.accessor("get", tensor, indices, None, deps, site)
        return self._desk.hand_in(call, site, _value)

    def set_tensor_data(
        self, tensor: Tensor, indices: Sequence[int], value: Any, *, deps: Iterable[TaskId] = ()
    ) -> Pending[None]:
        """Write one element. Waits as a get does, and for those tasks' consumers, and readers."""
        site = self._desk.arrive()
        call = self._builder.accessor("set", tensor, indices, value, deps, site)
        return self._desk.hand_in(call, site, _nothing)


class HostOrchestrator(_Runtime):
    """``rt`` under ``host_build_graph``, where no task starts until the orchestration has ended."""

    def get_tensor_data(self, tensor: Tensor, indices: Sequence[int]) -> Pending[Any]:
        """Read one element of an external tensor that no task produces."""
        site = self._desk.arrive()
        call = self._builder.accessor("get", tensor, indices, None, (), site)
        return self._desk.hand_in(call, site, _value)

    def set_tensor_data(self, tensor: Tensor, indices: Sequence[int], value: Any) -> Pending[None]:
        """Write one element of such a tensor. Every task sees the last value that was set."""
        site = self._desk.arrive()
        call = self._builder.accessor("set", tensor, indices, value, (), site)
        return self._desk.hand_in(call, site, _nothing)


class _ScopeBlock:
    def __init__(self, desk: Desk, manual: bool, site: Site) -> None:
        self._desk = desk
        self._manual = manual
        self._site = site
        desk.expect_entry(site)

    def __aenter__(self) -> Pending[None]:
        self._desk.entered()
        self._desk.arrive()
        call = self._desk.actor.scopes.begin(self._manual, self._site)
        return self._desk.hand_in(call, self._site, _nothing)

    async def __aexit__(self, kind: object, error: object, traceback: object) -> None:
        actor = self._desk.actor
        if error is None:
            self._desk.arrive()
            await self._desk.hand_in(actor.scopes.end(), self._site, _nothing)
        elif not actor.machine.failure:
            actor.perform_now(actor.scopes.end())  # the orchestration may catch it and go on


def _submitted(task: Task, _: object) -> Submitted:
    return Submitted(task.id, tuple([argument.tensor for argument in task.outputs]))


def _value(_: object, value: Any) -> Any:
    return value


def _nothing(_: object, __: object) -> None:
    return None
