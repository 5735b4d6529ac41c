"""The parts of a ``deps.json`` that an import uses. Later versions add keys, so others pass."""

import re
from typing import TypeVar

import msgspec

from tmr_runtime.errors import FormatError
from tmr_runtime.formats.files import PathLike, check_nesting, read_text

T = TypeVar("T")


class ArgRow(msgspec.Struct, gc=False):
    type: str
    tensor_id: int | None = None
    dtype: str = "FLOAT32"
    shape: tuple[int, ...] = ()
    start_offset: int = 0
    strides: tuple[int, ...] = ()


class TaskRow(msgspec.Struct, gc=False):
    task_id: int
    args: tuple[ArgRow, ...] = ()
    kernel_ids: tuple[int, int, int] = (-1, 0, -1)
    scope: str = "auto"


class TensorRow(msgspec.Struct, gc=False):
    tensor_id: int
    buffer_addr: int = 0
    dtype: str = "FLOAT32"
    buffer_numel: int = 0


class EdgeRow(msgspec.Struct, gc=False):
    pred: int
    succ: int
    arg: int = -1
    source: str = "explicit"


class DepsFile(msgspec.Struct):
    tasks: list[TaskRow]
    edges: list[EdgeRow]
    tensors: list[TensorRow] = []


class NameMap(msgspec.Struct):
    callable_id_to_name: dict[int, str | None] = {}


def read_json(path: PathLike, schema: type[T]) -> T:
    """64-bit numbers are decimal strings in these files, so decoding is not strict."""
    text = read_text(path)
    try:
        check_nesting(text)
        return msgspec.json.decode(text, type=schema, strict=False)
    except msgspec.ValidationError as error:
        raise FormatError.at(path, None, error) from None
    except msgspec.DecodeError as error:
        if byte := re.search(r"\(byte ([0-9]+)\)", str(error)):
            raise FormatError.at(
                path, text.encode().count(b"\n", 0, int(byte[1])) + 1, error
            ) from None
        raise FormatError.at(path, text.rstrip().count("\n") + 1, "the file is cut short") from None
    except ValueError as error:
        raise FormatError.at(path, None, error) from None
