"""A program's parameters, from whichever of PyPTO's files describe them. None of those is run."""

import ast
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

import attrs
import msgspec

from tmr_actors.cpp.orchestration.origins import FRONT_END
from tmr_orchestrations.targets.data import plain_name
from tmr_orchestrations.targets.device_python.chip_run import Unusable
from tmr_orchestrations.targets.device_python.pypto.sources import reading, short_name
from tmr_runtime.calls.call import Direction
from tmr_runtime.formats.deps.schema import read_json
from tmr_runtime.formats.files import read_text
from tmr_runtime.tensors.dtypes import DType, as_dtype

REPLAY = "debug/run.py"
_LATEST_SCHEMAS = {"compiled_meta.json": 3, "distributed_meta.json": 2}
_DTYPES = {"fp32": "float32", "fp16": "float16", "bf16": "bfloat16", "index": "int64"}
_DTYPES |= {"fp64": "float64", "fp4": "fp4e2m1", "hf8": "fp8e4m3fn"}  # the last only for its width
_DIRECTIONS: dict[str | None, Direction] = {"In": "in", "Out": "out", "InOut": "inout"}


@attrs.frozen
class Parameter:
    name: str  # as its file spells it
    shape: tuple[int | str, ...] | None  # None for a scalar. A dynamic size is its name, or "".
    dtype: DType | None  # which a scalar may lack
    file: str
    is_output: bool = False
    direction: Direction | None = None  # only where the host is known to copy it so


@attrs.define
class Description:
    parameters: dict[str, Parameter] = attrs.Factory(dict)  # by plain name, in order
    platform: str = ""
    world_size: int | None = None
    faults: list[str] = attrs.Factory(list)  # of files that may not be needed

    def add(self, *parameters: Parameter) -> None:
        """The first file to describe a parameter wins, but a later one may name its sizes."""
        for new in parameters:
            known = self.parameters.setdefault(name := plain_name(new.name), new)
            if known.shape and new.shape and len(known.shape) == len(new.shape):
                pairs = zip(known.shape, new.shape, strict=True)
                shape = tuple(b if a == "" and isinstance(b, str) else a for a, b in pairs)
                self.parameters[name] = attrs.evolve(known, shape=shape)

    def lack(self, what: str) -> Unusable:
        if self.faults:
            return Unusable(f"nothing readable describes {what}: {'; '.join(self.faults)}")
        if files := dict.fromkeys(parameter.file for parameter in self.parameters.values()):
            stale = "so the folder is stale: compile it again into an empty one"
            return Unusable(f"{what} is not in {' or '.join(files)}, {stale}")
        files = dict.fromkeys(["golden.py", "compiled_meta.json", FRONT_END, REPLAY])
        return Unusable(
            f"nothing describes {what}, as it has none of {', '.join(files)}: write a manifest"
        )


class _Row(msgspec.Struct):
    name: str
    shape: tuple[Annotated[int, msgspec.Meta(ge=-1)], ...] | None
    dtype: str
    direction: Literal["In", "Out", "InOut"] | None = None


class _Devices(msgspec.Struct):
    device_ids: Annotated[list[int], msgspec.Meta(min_length=1, max_length=64)]


class _Schema(msgspec.Struct):
    schema: int


class _Meta(msgspec.Struct):
    params: list[_Row]
    platform: str | None = None
    distributed_config: _Devices | None = None


def describe(meta: Path, homes: list[Path], function: str, known: list[Parameter]) -> Description:
    """``homes`` are the folders in which to look for the files that are not ``meta``."""
    found = Description()
    found.add(*known)
    if meta.exists():
        with reading(meta):
            _read_meta(meta, found)
    readers: dict[str, Callable[[Path, str, Description], None]]
    readers = {FRONT_END: _read_front_end, REPLAY: _read_replay}
    for name, read in readers.items():
        if path := next((home / name for home in homes if (home / name).exists()), None):
            try:
                with reading(path):
                    read(path, function, found)
            except Unusable as fault:
                found.faults.append(str(fault))
    found.platform = found.platform.removesuffix("sim")
    return found


def _read_meta(path: Path, found: Description) -> None:
    schema, latest = read_json(path, _Schema).schema, _LATEST_SCHEMAS[path.name]
    if not 1 <= schema <= latest:
        raise ValueError(f"it has schema {schema}, and this release reads 1 to {latest}")
    meta = read_json(path, _Meta)
    found.platform = meta.platform or ""
    found.world_size = len(meta.distributed_config.device_ids) if meta.distributed_config else None
    for row in meta.params:
        shape = None if row.shape is None else tuple("" if n < 0 else n for n in row.shape)
        is_output, direction = row.direction == "Out", _DIRECTIONS.get(row.direction)
        found.add(Parameter(row.name, shape, _dtype(row.dtype), path.name, is_output, direction))


def _read_front_end(path: Path, function: str, found: Description) -> None:
    for argument in _function(read_text(path), function).args.args:
        kind, is_output = argument.annotation, False
        if isinstance(kind, ast.Subscript) and _last_word(kind.value) in ("Out", "InOut"):
            is_output = _last_word(kind.value) == "Out"
            kind = kind.slice
        match kind:
            case ast.Subscript(slice=ast.Tuple(elts=[ast.List(elts=sizes), dtype, *_])):
                shape: tuple[int | str, ...] | None = tuple(map(_size, sizes))
            case ast.Subscript(value=name, slice=dtype) if _last_word(name) == "Scalar":
                shape = None
            case _:
                continue
        described = argument.arg, shape, _dtype(_last_word(dtype)), short_name(path), is_output
        found.add(Parameter(*described))


def _read_replay(path: Path, _: str, found: Description) -> None:
    """Its values are placeholders, and so are some sizes of 1 on a line that says "dynamic"."""
    text = read_text(path)
    platform = re.search(r"""default_platform\s*=\s*["'](\w+)""", text)
    found.platform = found.platform or (platform[1] if platform else "")
    lines = text.split("\n")
    for statement in _function(text, "_inline_inputs").body:
        match statement:
            case ast.Assign(targets=[ast.Name(id=name)], value=ast.Constant(value=None)):
                found.add(Parameter(name, None, None, short_name(path)))
            case ast.Assign(targets=[ast.Name(id=name)], value=ast.Call() as call):
                sizes = next((a for a in call.args if isinstance(a, ast.Tuple | ast.List)), None)
                types = [_last_word(word.value) for word in call.keywords if word.arg == "dtype"]
                if sizes is None or not types:
                    raise ValueError(f"line {call.lineno} gives {name} no shape, or no dtype")
                is_dynamic = "dynamic" in lines[(call.end_lineno or 1) - 1].partition("#")[2]
                shape = tuple("" if is_dynamic and n == 1 else n for n in map(_size, sizes.elts))
                is_output = _last_word(call.func) == "zeros"
                found.add(Parameter(name, shape, _dtype(types[0]), short_name(path), is_output))


def _function(text: str, name: str) -> ast.FunctionDef:
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.FunctionDef) and node.name == name:
            return node
    raise ValueError(f"it has no function {name}")


def _last_word(node: ast.expr) -> str:
    return ast.unparse(node).rpartition(".")[2]


def _size(node: ast.expr) -> int | str:
    if isinstance(node, ast.Constant) and type(node.value) is int:
        return node.value
    return node.id if isinstance(node, ast.Name) else ""


def _dtype(name: str) -> DType:
    return as_dtype(_DTYPES.get(name.lower(), name.lower().removesuffix("_x2")))
