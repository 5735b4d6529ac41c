"""Turns the child's submits into tasks, and its 64-bit words into the scalars of NumPy kernels."""

import copy
import ctypes
import functools
import inspect
import numbers
import struct
from collections.abc import Sequence
from typing import Any

import attrs
import msgspec
import numpy as np

from tmr_actors.cpp import messages
from tmr_actors.cpp.build.kernels import KernelSource
from tmr_actors.cpp.orchestration.description import CppOrchestration
from tmr_actors.cpp.orchestration.tensors import Tensors, low_bytes, padded
from tmr_actors.cpp.source import Places
from tmr_actors.orchestrator import OrchestratorActor
from tmr_runtime.base.config import LANES
from tmr_runtime.base.ids import TaskId
from tmr_runtime.base.sites import CppSite, Site
from tmr_runtime.base.wording import kind_of
from tmr_runtime.calls import call
from tmr_runtime.calls.args import Lanes, with_footprints
from tmr_runtime.calls.kernels import Kernel, Registration, as_kernel
from tmr_runtime.calls.scopes import predicate_problem

# In the order of ScalarType, in include/orchestration/tmr/arguments.h.
_TYPES = tuple(map(struct.Struct, ["<Q", "<b", "<h", "<i", "<q", "<?", "<f", "<d"]))


def as_word(value: Any) -> int:
    """The bits that the device's host code would pass for a number. Raises ``ValueError``."""
    if isinstance(value, ctypes.c_double | ctypes.c_float):
        return int.from_bytes(bytes(value), "little")
    value = value.value if type(value).__module__ == ctypes.__name__ else value
    if isinstance(value, numbers.Integral | np.bool_):
        if not -(1 << 63) <= int(value) < 1 << 64:
            raise ValueError(f"{value} does not fit in 64 bits")
        return int(value) % (1 << 64)
    if isinstance(value, numbers.Real):
        return as_word(ctypes.c_float(float(value)))
    raise ValueError(f"it is {kind_of(value)}, and C++ takes only arrays and numbers")


def annotated_types(kernels: Sequence[Kernel]) -> dict[int, Any]:
    """By parameter, the float or NumPy types with which these kernels are annotated."""
    types = {}
    for body in filter(None, (kernel.body for kernel in kernels)):
        try:
            parameters = list(inspect.signature(body.function).parameters.values())
        except (TypeError, ValueError):  # some built-ins have no signature
            continue
        for place, parameter in enumerate(parameters):
            kind = parameter.annotation
            if isinstance(kind, str):  # as under `from __future__ import annotations`
                kind = float if kind == "float" else np.sctypeDict.get(kind.partition(".")[2])
            if kind is float or (isinstance(kind, type) and issubclass(kind, np.generic)):
                types[place] = kind
    return types


def as_number(word: int, code: int, annotation: Any) -> Any:
    """A scalar as a NumPy kernel gets it: in its C++ type, unless an annotation says otherwise."""
    (value,) = _TYPES[code].unpack_from(word.to_bytes(8, "little")) if code else (word,)
    if annotation is None or (annotation is float and isinstance(value, float)):
        return value
    if annotation is float:
        return low_bytes(word, np.dtype(np.float32)).item()
    return low_bytes(word, np.dtype(annotation))[0]


# In the order of Operation, Use and PredicateOp, in the C++ headers.
_OPS: tuple[call.Op, ...] = "task", "dummy", "alloc", "graph"
_KINDS = tuple(call.Kind)
_COMPARISONS = "none", "==", "!=", ">", "<", ">=", "<="


class Tasks:
    """Methods raise ``ValueError`` for a view that is not possible."""

    def __init__(
        self,
        actor: OrchestratorActor,
        cpp: CppOrchestration,
        tensors: Tensors,
        places: Places,
    ) -> None:
        self._scopes, self._memory = actor.scopes, actor.memory
        self._unknowns, self._cpp = actor.memory.unknowns, cpp
        self._tensors, self._places = tensors, places
        self._has_bodies = any(map(callable, cpp.kernels.values()))
        self._sites: dict[int, CppSite] = {}  # this run's own copies, by the original's id
        self._lanes = functools.cache(self._find_lanes)

    def boundary(self, message: messages.GraphBegin) -> tuple[call.Argument, ...]:
        return tuple(
            call.Argument(_KINDS[a.use], self._tensors.tensor(a.view)) for a in message.boundary
        )

    def task(self, message: messages.Submit, site: Site | None) -> call.Task:
        scopes, task_id = self._scopes, self._scopes.next_id()
        lanes, types = self._lanes(message.kernels)
        arguments = self._arguments(message, task_id)
        numbered = enumerate(message.scalars, len(arguments))
        task = call.Task(
            _OPS[message.op],
            task_id,
            scopes.tasks,
            scopes.current,
            self._with_order(site) if isinstance(site, CppSite) else site,
            lanes,
            arguments,
            tuple([as_number(word, code, types.get(place)) for place, (word, code) in numbered]),
            self._tensors.task_ids(message.deps) if message.deps else (),
            self._tensors.task_ids(message.wait_deps) if message.wait_deps else (),
            message.block_num,
            message.sync_start,
            message.early_resolve,
            self._predicate(message.predicate) if message.predicate and lanes else None,
            words=tuple([word for word, _ in message.scalars]) if self._memory.sharer else (),
        )
        if not lanes:
            return task
        if self._memory.sharer:  # what is unknown is then settled only as each task runs
            self._blame(task)
            return with_footprints(task)
        if (test := task.predicate) and self._unknowns.writer_of(test.tensor.buffer, test.region):
            test = attrs.evolve(test, assumed=True, passed=self._unknowns.guess(task))
            task = msgspec.structs.replace(task, predicate=test)
        return with_footprints(task if self._can_run(task) else self._without_running(task))

    def _with_order(self, site: CppSite) -> CppSite:
        """So that a fix can tell whether the line's variable still holds a task's id."""
        if (own := self._sites.get(id(site))) is None:
            own = self._sites[id(site)] = copy.copy(site)
        own.orders = own.orders or []
        own.orders.append(self._scopes.tasks)
        return own

    def _arguments(self, message: messages.Submit, task: TaskId) -> tuple[call.Argument, ...]:
        arguments, outputs = [], 0
        for given in message.arguments:
            if (kind := _KINDS[given.use]) is not call.OUTPUT:
                arguments.append(call.Argument(kind, self._tensors.tensor(given.view)))
                continue
            name = self._places.output_name(message.line, outputs, given.declared_at)
            tensor = self._tensors.new_output(given.view, task, outputs, name)
            bits = given.initial_bits
            initial = None if bits is None else low_bytes(bits, tensor.dtype)[0]
            arguments.append(call.Argument(call.OUTPUT, tensor, initial))
            outputs += 1
        return tuple(arguments)

    def _predicate(self, message: messages.Predicate) -> call.Predicate:
        tensor = self._tensors.tensor(message.view)
        op = _COMPARISONS[message.op] if message.op < len(_COMPARISONS) else str(message.op)
        test = call.Predicate(tensor, padded(message.index, tensor), op, message.target)
        if problem := predicate_problem(test):
            raise ValueError(problem)
        return test

    def _can_run(self, task: call.Task) -> bool:
        for _, kernel in task.lanes:
            if not kernel.body:
                return False
        if not self._unknowns:
            return True
        reads = (a.tensor for a in task.args if a.kind not in (call.OUTPUT, call.OUTPUT_EXISTING))
        is_guessed = task.predicate is not None and task.predicate.assumed
        return not is_guessed and not any(
            self._unknowns.writer_of(t.buffer, t.region) for t in reads
        )

    def _without_running(self, task: call.Task) -> call.Task:
        """The task with no bodies. Whatever it may write becomes unknown."""
        test = task.predicate
        # Where no kernel runs, nothing can change an operand between now and the dispatch.
        is_decided = test is not None and (test.assumed or not self._has_bodies)
        if not (test and is_decided and not self._memory.passes(task)):
            self._unknowns.skipped_tasks += 1
            self._blame(task)
        if not self._has_bodies:
            return task
        lanes = tuple((lane, attrs.evolve(kernel, body=None)) for lane, kernel in task.lanes)
        return msgspec.structs.replace(task, lanes=lanes)

    def _blame(self, task: call.Task) -> None:
        for argument in task.args:
            if argument.kind is not call.INPUT:
                self._unknowns.add(argument.tensor.buffer, argument.tensor.region, task)

    def _find_lanes(self, ids: tuple[int, int, int]) -> tuple[Lanes, dict[int, Any]]:
        """The kernels for these ids, and the types that they want their scalars in."""
        lanes = tuple((lane, self._kernel(n)) for lane, n in zip(LANES, ids, strict=True) if n >= 0)
        return lanes, annotated_types([kernel for _, kernel in lanes])

    def _kernel(self, number: int) -> Kernel:
        if number not in self._cpp.kernels:
            registration: Registration | None = "nothing" if self._cpp.lists_every_kernel else None
            return Kernel(f"kernel{number}", number=number, registered_for=registration)
        given = self._cpp.kernels[number]
        if callable(given):
            return as_kernel(given)
        if isinstance(given, KernelSource):
            source = None if self._cpp.declared else given
            return Kernel(given.name, number=number, registered_for=given.core, source=source)
        return Kernel(given, number=number)
