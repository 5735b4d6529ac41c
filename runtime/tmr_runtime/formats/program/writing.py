"""Turns calls into rows, for the log and for program files."""

from collections.abc import Callable
from typing import Any

from tmr_runtime.base.ids import TaskId
from tmr_runtime.base.sites import Site
from tmr_runtime.calls.call import OUTPUT, Accessor, Argument, External, Regions, Scope, Task
from tmr_runtime.record import rows
from tmr_runtime.regions.region import whole
from tmr_runtime.tensors.dtypes import name_of, to_json
from tmr_runtime.tensors.tensor import Tensor

Namer = Callable[[TaskId], str]


def external_row(call: External) -> rows.TensorRow:
    buffer = call.tensor.buffer
    alias = rows.AliasRow(buffer.alias.group, buffer.alias.byte_offset) if buffer.alias else None
    base = rows.BaseRow(buffer.base.key, buffer.base_offset) if buffer.base else None
    row = rows.TensorRow(
        buffer.key, buffer.shape, name_of(buffer.dtype), alias, base, call.direction
    )
    if call.launch is None or call.source:
        row.label, row.chip = buffer.label, None if base else buffer.chip
    if call.source:
        offset, shape, strides, _ = call.source.region
        view: Any = {"offset": offset, "shape": shape, "strides": strides}
        row.source = rows.SourceRow(call.source.buffer.key, **view)
    if (window := buffer.window) and not base:
        parts = tuple(rows.PartRow(*part[:4], name_of(part.dtype)) for part in window.parts)
        row.window = rows.WindowRow(window.domain, window.chips, parts, window.is_context)
    return row


def scope_row(scope: Scope, name_task: Namer) -> rows.ScopeBeginRow:
    row = rows.ScopeBeginRow("manual" if scope.manual else "auto", **_place(scope.site))
    if scope.graph and scope.depth == scope.graph.outside.depth + 1:
        row.graph = tuple(_argument(argument, name_task) for argument in scope.graph.boundary)
    return row


def task_row(task: Task, name_task: Namer) -> rows.SubmitRow:
    name, args = task.name, tuple([_argument(argument, name_task) for argument in task.args])
    place = _place(task.site)
    if task.op in ("alloc", "graph"):
        return (rows.AllocRow if task.op == "alloc" else rows.GraphRow)(name, args, **place)
    deps = tuple(map(name_task, task.deps)), tuple(map(name_task, task.wait_deps))
    if task.op == "dummy":
        return rows.DummyRow(name, args, *deps, **place)
    kernels = rows.Kernels(**{lane: kernel.name for lane, kernel in task.lanes})
    row = rows.TaskRow(name, args, *deps, kernels=kernels, **place)
    row.scalars, row.block_num = tuple(map(to_json, task.scalars)), task.block_num
    row.sync_start, row.early_resolve = task.sync_start, task.early_resolve
    for lane, kernel in task.lanes:
        if kernel.registered_for and kernel.misfits(lane):
            row.misfits[lane] = kernel.registered_for
    if test := task.predicate:
        comparison = test.index, test.op, test.value, test.passed
        row.predicate = rows.PredicateRow(test.tensor.buffer.key, *comparison, **_view(test.tensor))
    return row


def accessor_row(call: Accessor, name_task: Namer) -> Any:
    kind = rows.GetRow if call.op == "get" else rows.SetRow
    fields = _place(call.site) | _view(call.tensor)
    row = kind(call.name, call.tensor.buffer.key, call.index, **fields)
    row.deps = tuple(map(name_task, call.deps))
    row.owner, row.raw = _owner(call.tensor, name_task), call.raw
    if isinstance(row, rows.SetRow):
        row.value = to_json(call.value)
    return row


def _place(site: Site | None) -> dict[str, Any]:
    return {"site": site, "callers": site.callers} if site and site.callers else {"site": site}


def _argument(argument: Argument, name_task: Namer) -> rows.ArgumentRow:
    buffer, initial = argument.tensor.buffer, argument.initial_value
    row = rows.ArgumentRow(argument.kind, buffer.key, **_view(argument.tensor))
    if argument.kind is OUTPUT:
        row.shape, row.dtype, row.label = buffer.shape, name_of(buffer.dtype), buffer.label or None
        row.initial_value = to_json(initial)
    row.atomic, row.touches = argument.atomic, _views(argument.touches)
    row.owner = _owner(argument.tensor, name_task)
    if argument.unit_touches is not None:
        row.unit_touches = tuple(map(_views, argument.unit_touches))
    return row


def _owner(tensor: Tensor, name_task: Namer) -> str | None:
    if (owner := tensor.assigned_owner) is None:
        return None
    return name_task(owner) if owner.is_valid() else ""


def _view(tensor: Tensor) -> dict[str, Any]:
    """A row's view fields. Those of a whole tensor are left out."""
    offset, shape, strides, _ = tensor.region
    part = {"offset": offset, "shape": shape, "strides": strides}
    fields = {"manual_dep": bool(tensor.manual_dep)}
    return fields if tensor.region == whole(tensor.buffer.shape) else fields | part


def _views(regions: Regions | None) -> tuple[rows.View, ...] | None:
    if regions is None:
        return None
    return tuple(rows.View(offset=r.offset, shape=r.shape, strides=r.strides) for r in regions)
