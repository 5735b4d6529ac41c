"""Turns calls into rows of plain data, for the log and for program files."""

from collections.abc import Callable
from typing import Any

import attrs

from tmr_runtime.base.config import Config
from tmr_runtime.base.ids import TaskId
from tmr_runtime.calls.call import (
    Accessor,
    Argument,
    Call,
    External,
    Kind,
    Regions,
    ScopeBegin,
    Task,
)
from tmr_runtime.record.rows import VERSION
from tmr_runtime.regions.region import Region, whole
from tmr_runtime.tensors.dtypes import name_of, to_json
from tmr_runtime.tensors.tensor import Tensor

Row = dict[str, Any]
Namer = Callable[[TaskId], str]


def header_row(name: str, config: Config) -> Row:
    return {"op": "program", "version": VERSION, "name": name, "config": attrs.asdict(config)}


def row_of(call: Call, name_task: Namer = str) -> Row:
    """Fields at their defaults are left out."""
    if isinstance(call, Task):
        row, site = _task(call, name_task), call.site
    elif isinstance(call, Accessor):
        row, site = _accessor(call, name_task), call.site
    elif isinstance(call, External):
        row, site = _external(call.tensor), None
    elif isinstance(call, ScopeBegin):
        mode = "manual" if call.scope.manual else "auto"
        row, site = {"op": "scope_begin", "mode": mode}, call.scope.site
    else:
        row, site = {"op": "scope_end"}, None
    if site:
        row["site"] = str(site)
    return row


def _external(tensor: Tensor) -> Row:
    buffer = tensor.buffer
    row = {"op": "tensor", "name": buffer.key, "shape": buffer.shape, "dtype": buffer.dtype.name}
    return row | {"alias": attrs.asdict(buffer.alias)} if buffer.alias else row


def _task(task: Task, name_task: Namer) -> Row:
    row: Row = {"op": task.op, "name": task.name, "args": [_argument(a) for a in task.args]}
    if task.deps:
        row["deps"] = list(map(name_task, task.deps))
    if task.wait_deps:
        row["wait_deps"] = list(map(name_task, task.wait_deps))
    if task.op != "task":
        return row
    row["kernels"] = {lane: kernel.name for lane, kernel in task.lanes}
    if task.scalars:
        row["scalars"] = list(map(to_json, task.scalars))
    if task.block_num != 1:
        row["block_num"] = task.block_num
    if task.sync_start:
        row["sync_start"] = True
    if task.early_resolve:
        row["early_resolve"] = True
    if test := task.predicate:
        fields = {"index": test.index, "op": test.op, "value": test.value}
        row["predicate"] = _view(test.tensor) | fields | ({} if test.passed else {"passed": False})
    return row


def _accessor(call: Accessor, name_task: Namer) -> Row:
    row = {"op": call.op, "name": call.name, **_view(call.tensor), "index": call.index}
    if call.deps:
        row["deps"] = list(map(name_task, call.deps))
    if call.value is not None:
        row["value"] = to_json(call.value)
    return row


def _argument(argument: Argument) -> Row:
    row = _view(argument.tensor)
    row["kind"] = str(argument.kind)
    if argument.kind is Kind.OUTPUT:
        buffer = argument.tensor.buffer
        row["shape"], row["dtype"] = buffer.shape, name_of(buffer.dtype)
        if buffer.label:
            row["label"] = buffer.label
        if argument.initial_value is not None:
            row["initial_value"] = to_json(argument.initial_value)
    if argument.atomic:
        row["atomic"] = True
    if argument.touches is not None:
        row["touches"] = _regions(argument.touches)
    if argument.unit_touches is not None:
        row["unit_touches"] = list(map(_regions, argument.unit_touches))
    return row


def _view(tensor: Tensor) -> Row:
    row: Row = {"tensor": tensor.buffer.key}
    if tensor.region != whole(tensor.buffer.shape):
        row |= _region(tensor.region)
    if tensor.manual_dep:
        row["manual_dep"] = True
    return row


def _regions(regions: Regions | None) -> list[Row] | None:
    return None if regions is None else list(map(_region, regions))


def _region(region: Region) -> Row:
    return {"offset": region.offset, "shape": region.shape, "strides": region.strides}
