"""Reads a program file whole, so that a broken one is refused before anything runs."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal

import attrs
import msgspec

from tmr_runtime.base.config import LANES, RING_SETTINGS, Config, Lane
from tmr_runtime.base.errors import FormatError
from tmr_runtime.base.ids import TaskId
from tmr_runtime.base.sites import Site
from tmr_runtime.calls.call import (
    Accessor,
    Argument,
    Call,
    External,
    Kind,
    Op,
    Predicate,
    Regions,
    ScopeBegin,
    ScopeEnd,
    Task,
)
from tmr_runtime.calls.kernels import Kernel, Registration
from tmr_runtime.calls.launch import ALONE, Launch
from tmr_runtime.calls.scopes import MAX_LEVELS, Scopes
from tmr_runtime.formats.files import TOO_DEEP, PathLike, read_lines
from tmr_runtime.formats.program.observations import parts_from
from tmr_runtime.record import rows
from tmr_runtime.record.accesses import Parts
from tmr_runtime.regions.elements import lies_within
from tmr_runtime.regions.region import Dims, Region, whole
from tmr_runtime.tensors.dtypes import as_dtype, from_json
from tmr_runtime.tensors.tensor import Alias, Buffer, Tensor, check_shape, region_within
from tmr_runtime.tensors.windows import Part, Window

_KINDS = {kind.value: kind for kind in Kind}


class Binder:
    """Takes a program's rows in order. Raises ``ValueError`` for one that makes no sense.

    Calls that the runtime's rules reject are still made: rejecting them is the run's job.
    """

    def __init__(self, config: Config) -> None:
        self.scopes = Scopes(config)  # of the launch that the next row belongs to
        self.launches: list[Launch] = []  # if the program has a host
        self._config, self._scopes = config, list[Scopes]()
        self._launch: int | None = None
        self._buffers: dict[str, Buffer] = {}
        self._ids: dict[str, TaskId | None] = {}  # None for an accessor
        self._kernels: dict[str, Kernel] = {}
        self.observations: dict[TaskId, Parts] = {}

    def add_launch(self, launch: Launch) -> None:
        """The next rows are its own."""
        earlier, number = self.launches, len(self.launches)
        if launch.number != number or not launch.name:
            raise ValueError(f"launch {number} comes next, and needs a name")
        if not earlier and (
            self.scopes.tasks or self.scopes.accessors or self.scopes.current.depth
        ):
            raise ValueError("only tensors come before the first launch")
        if any(other >= launch.leader for other in launch.after) or launch.leader > number:
            raise ValueError("a launch is `after` only those before its group")
        members = earlier[launch.leader :]
        if any(
            (m.group, m.after, m.run) != (launch.group, launch.after, launch.run) for m in members
        ):
            raise ValueError(
                "the launches of a group come together, with one `after` and one `run`"
            )
        if any(member.chip == launch.chip for member in members):
            raise ValueError(f"the group has {launch.place} twice")
        if earlier and launch.run < earlier[-1].run:
            raise ValueError(f"run {launch.run} has ended")
        if unknown := launch.sizes.keys() - {*RING_SETTINGS}:
            raise ValueError(f"a launch has no size {min(unknown)!r}")
        self._scopes.append(Scopes(launch.configured(self._config), launch))
        earlier.append(launch)
        self.turn_to(number)

    def turn_to(self, launch: int) -> None:
        if launch >= len(self.launches):
            raise ValueError(f"there has been no launch {launch}")
        self._launch, self.scopes = launch, self._scopes[launch]

    def bind(self, row: rows.CallRow) -> Call:
        call = self._call(row)
        self.scopes.follow(call)
        return call

    def _call(self, row: rows.CallRow) -> Call:
        if isinstance(row, rows.AllocRow):
            return self._task(row)
        if isinstance(row, rows.GetRow):
            return self._accessor(row)
        return self._external(row) if isinstance(row, rows.TensorRow) else self._scope(row)

    def _external(self, row: rows.TensorRow) -> External:
        if row.base:
            return External(self._rewrap(row, row.base), launch=self._launch or 0)
        tensor, source = self._add(buffer_from(row)), None
        if row.source:
            source = Tensor(host := self._buffer(row.source.tensor), _region(host, row.source))
            if self._launch is None or source.shape != row.shape:
                raise ValueError("a tensor with a `source` is in a launch, and has its shape")
        return External(tensor, row.direction, self._launch or 0, source)

    def _scope(self, row: rows.ScopeBeginRow | rows.ScopeEndRow) -> ScopeBegin | ScopeEnd:
        mode = (row.mode or "auto").lower()
        if mode not in ("auto", "manual"):
            raise ValueError(f'a scope\'s mode is "auto" or "manual", not {row.mode!r}')
        if isinstance(row, rows.ScopeEndRow):
            if not self.scopes.current.depth:
                raise ValueError("this scope_end has no scope_begin")
            return self.scopes.end()
        if self.scopes.current.depth >= 16 * MAX_LEVELS:
            raise ValueError(f"scopes nest more than {16 * MAX_LEVELS} deep")
        if any(argument.kind == Kind.OUTPUT for argument in row.graph):
            raise ValueError("a graph's boundary has no new outputs")
        boundary = tuple(self._argument(argument, TaskId.invalid(), 0) for argument in row.graph)
        return self.scopes.begin(mode == "manual", _site(row), boundary)

    def _task(self, row: rows.AllocRow) -> Task:
        scopes, task_id = self.scopes, self.scopes.next_id()
        op: Op = "graph" if isinstance(row, rows.GraphRow) else "alloc"
        lanes: list[tuple[Lane, Kernel]] = []
        options: dict[str, Any] = {}
        if isinstance(row, rows.DummyRow):
            op = "dummy"
            options |= {"deps": self._deps(row.deps), "wait_deps": self._deps(row.wait_deps)}
        if isinstance(row, rows.TaskRow):
            op = "task"
            for lane in LANES:
                if name := getattr(row.kernels, lane):
                    lanes.append((lane, self._kernel(name, row.misfits.get(lane))))
            options |= {
                "scalars": tuple(map(from_json, row.scalars)),
                "block_num": row.block_num,
                "sync_start": row.sync_start,
                "early_resolve": row.early_resolve,
                "predicate": self._predicate(row.predicate) if row.predicate else None,
            }
        units = len(lanes) * options.get("block_num", 1)
        args = tuple(self._argument(argument, task_id, units) for argument in row.args)
        self._claim(row.name, task_id)
        head = (op, task_id, scopes.tasks, scopes.current, _site(row))
        task = Task(*head, tuple(lanes), args, label=row.name, **options)
        if isinstance(row, rows.TaskRow) and row.observed:
            self.observations[task_id] = parts_from(row.observed, task, self._buffer, _region)
        return task

    def _accessor(self, row: rows.GetRow) -> Accessor:
        tensor, deps = self._view(row), self._deps(row.deps)
        self._claim(row.name, None)
        op: Literal["get", "set"] = "get"
        value = None
        if isinstance(row, rows.SetRow):
            op, value = "set", None if row.value is None else from_json(row.value)
        head = (op, self.scopes.accessors, self.scopes.current, _site(row))
        return Accessor(*head, tensor, row.index, deps, value, row.name, row.raw)

    def _argument(self, row: rows.ArgumentRow, task_id: TaskId, units: int) -> Argument:
        kind = _KINDS.get(row.kind)
        if kind is None:
            raise ValueError(f"an argument's kind is one of {', '.join(Kind)}, not {row.kind!r}")
        if kind is not Kind.OUTPUT:
            if row.initial_value is not None:
                raise ValueError(
                    f"only a new output has an initial_value, and {row.tensor} is none"
                )
            tensor = self._view(row)
            if row.dtype and as_dtype(row.dtype) != tensor.dtype:
                raise ValueError(f"{row.tensor} was declared as {tensor.dtype}, not {row.dtype}")
            if tensor.buffer.owner == task_id:
                raise ValueError(f"{row.tensor} does not exist until this task has been submitted")
        elif row.shape is None or row.dtype is None or row.offset or row.strides:
            raise ValueError(f"the new output {row.tensor} takes a shape and a dtype, and no view")
        else:
            tensor = self._declare(row.tensor, row.shape, row.dtype, task_id, row.label)
            tensor = tensor.with_manual_dep() if row.manual_dep else tensor
        by_unit = None
        if row.unit_touches is not None:
            if len(row.unit_touches) != units:
                raise ValueError(f"unit_touches needs {units} items, one per block and lane")
            by_unit = tuple(_touches(tensor, views) for views in row.unit_touches)
        initial = None if row.initial_value is None else from_json(row.initial_value)
        return Argument(kind, tensor, initial, row.atomic, _touches(tensor, row.touches), by_unit)

    def _predicate(self, row: rows.PredicateRow) -> Predicate:
        return Predicate(self._view(row), row.index, row.op, row.value, row.passed)

    def _declare(
        self, name: str, shape: Dims, dtype: str, owner: TaskId | None, label: str | None
    ) -> Tensor:
        check_shape(shape)
        return self._add(Buffer(name, shape, as_dtype(dtype), whole(shape).end, None, owner, label))

    def _add(self, buffer: Buffer) -> Tensor:
        if self._buffers.setdefault(buffer.key, buffer) is not buffer:
            raise ValueError(f"there is already a tensor named {buffer.key!r}")
        return Tensor(buffer, whole(buffer.shape))

    def _rewrap(self, row: rows.TensorRow, base: rows.BaseRow) -> Tensor:
        if (whole_buffer := self._buffer(base.tensor)).base:
            raise ValueError(f"{base.tensor} has a base of its own, so it cannot be one")
        shape = row.shape if row.label else None  # only the host gives one a shape of its own
        buffer = whole_buffer.rewrapped(row.name, base.byte_offset, as_dtype(row.dtype), shape)
        if shape:
            check_shape(shape)
            if buffer.in_base(whole(shape))[1].end > whole_buffer.size:
                raise ValueError(f"{row.name} does not lie within {base.tensor}")
            buffer.label = row.label
        return self._add(buffer)

    def _buffer(self, name: str) -> Buffer:
        if name not in self._buffers:
            raise ValueError(f"no earlier row declares a tensor named {name!r}")
        if (owner := self._buffers[name].owner) and owner.launch != (self._launch or 0):
            raise ValueError(f"{name} is an output of another launch")
        return self._buffers[name]

    def _view(self, row: rows.ArgumentRow | rows.PredicateRow | rows.GetRow) -> Tensor:
        buffer, owner = self._buffer(row.tensor), None
        if (name := getattr(row, "owner", None)) is not None:
            owner = self._deps((name,))[0] if name else TaskId.invalid()
        return Tensor(buffer, _region(buffer, row), row.manual_dep, owner)

    def _kernel(self, name: str, registered_for: Registration | None) -> Kernel:
        if registered_for:
            return Kernel(name, registered_for=registered_for)
        if name not in self._kernels:
            self._kernels[name] = Kernel(name)
        return self._kernels[name]

    def _claim(self, name: str, task_id: TaskId | None) -> None:
        if name in self._ids:
            raise ValueError(f"there is already a task or accessor named {name!r}")
        self._ids[name] = task_id

    def _deps(self, names: tuple[str, ...]) -> tuple[TaskId, ...]:
        ids = []
        for name in names:
            if (task_id := self._ids.get(name)) is None or task_id.launch != (self._launch or 0):
                raise ValueError(f"the dependency {name!r} names no earlier task")
            ids.append(task_id)
        return tuple(ids)


def buffer_from(row: rows.TensorRow) -> Buffer:
    """For a row with no base."""
    check_shape(row.shape)
    size, window = whole(row.shape).end, row.window
    buffer = Buffer(row.name, row.shape, as_dtype(row.dtype), size, label=row.label, chip=row.chip)
    if row.alias:
        buffer.alias = Alias(row.alias.group, row.alias.byte_offset)
    if window:
        for part in window.parts:
            check_shape(part.shape)
        parts = (
            Part(p.name, p.byte_offset, p.bytes, p.shape, as_dtype(p.dtype)) for p in window.parts
        )
        buffer.window = Window(window.domain, window.chips, tuple(parts), window.context)
    return buffer


def _site(row: rows.CallRow) -> Site | None:
    if row.site is None:
        return None
    site = Site(row.site)
    if row.callers:
        site.callers = tuple(map(Site, row.callers))
    return site


def _region(buffer: Buffer, view: rows.View | rows.GetRow) -> Region:
    if view.shape is None and view.strides is None and not view.offset:
        return whole(buffer.shape)
    shape = buffer.shape if view.shape is None else view.shape
    check_shape(shape)
    strides = whole(shape).strides if view.strides is None else view.strides
    return region_within(buffer, view.offset or 0, shape, strides)


def _touches(tensor: Tensor, views: tuple[rows.View, ...] | None) -> Regions | None:
    if views is None:
        return None
    regions = [_region(tensor.buffer, view) for view in views]
    for region in regions:
        if not lies_within(region, [tensor.region]):
            raise ValueError(f"the footprint {tensor.buffer.describe(region)} is not in {tensor}")
    return tuple(region for region in regions if not region.is_empty)


_ROW = msgspec.json.Decoder(rows.Header | rows.LaunchRow | rows.CallRow)


@attrs.frozen
class ProgramFile:
    header: rows.Header
    config: Config
    calls: list[Call]
    observations: Mapping[TaskId, Parts]
    launches: Sequence[Launch]


def read_program(path: PathLike, configure: Callable[[Config], Config]) -> ProgramFile:
    """``configure`` may override the file's configuration, on which task ids depend.

    Raises:
        FormatError: with the line and the cause, for a broken file.
    """
    with contextlib.closing(read_lines(path)) as lines:
        line, text = next(lines, (1, ""))
        with _blaming(path, line):
            header = _header(text)
            config = config_from(header.config)
        config = configure(config)
        binder, calls = Binder(config), []
        for line, text in lines:
            with _blaming(path, line):
                if not isinstance(row := _row(text), rows.LaunchRow):
                    calls.append(binder.bind(row))
                    continue
                binder.add_launch(row.launch)
                if not row.launch.number:  # so the tensors so far outlast all launches
                    calls = [attrs.evolve(c, launch=None) for c in calls if isinstance(c, External)]
    return ProgramFile(header, config, calls, binder.observations, binder.launches or [ALONE])


def config_from(fields: dict[str, Any]) -> Config:
    known = attrs.fields_dict(Config)
    for field in fields:
        if field not in known:
            raise ValueError(f"config has no field {field!r}: the fields are {', '.join(known)}")
    return Config(**fields)


def _header(text: str) -> rows.Header:
    rule = f'a program file starts with the line {{"op":"program","version":{rows.VERSION}}}'
    try:
        fields = msgspec.json.decode(text) if text else None
    except msgspec.DecodeError as error:
        raise ValueError(f"{rule}, and this one is not JSON: {error}") from None
    if not isinstance(fields, dict) or fields.get("op") != "program":
        raise ValueError(rule)
    # Before the schema, since a newer file may have fields that this release does not know.
    if type(version := fields.get("version")) is int and version != rows.VERSION:
        advice = ": upgrade tmr-emulator" if version > rows.VERSION else ""
        raise ValueError(
            f"the file has version {version}; this release reads {rows.VERSION}{advice}"
        )
    return msgspec.convert(fields, rows.Header)


def _row(text: str) -> rows.CallRow | rows.LaunchRow:
    try:
        row: rows.Header | rows.LaunchRow | rows.CallRow = _ROW.decode(text)
    except msgspec.ValidationError:
        if isinstance(fields := msgspec.json.decode(text), dict) and "op" not in fields:
            raise ValueError(f"the row has no `op` among its fields, {list(fields)}") from None
        raise
    if isinstance(row, rows.Header):
        raise ValueError("a second header: a file holds one program")
    return row


@contextlib.contextmanager
def _blaming(path: PathLike, line: int) -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise FormatError.at(path, line, TOO_DEEP) from None
    except ValueError as error:
        raise FormatError.at(path, line, error) from None
