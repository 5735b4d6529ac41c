"""The parts of a ``deps.json`` that an import uses. Later versions add keys, so others pass."""

import contextlib
import re
from typing import Annotated, TypeVar

import msgspec
import numpy as np

from tmr_runtime.base.errors import FormatError
from tmr_runtime.calls.scopes import MAX_BLOCKS
from tmr_runtime.formats.files import TOO_DEEP, PathLike, read_text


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
    kernel_ids: tuple[int, int, int] | None = None  # which older files lack
    scope: str = "auto"
    block_num: Annotated[int, msgspec.Meta(le=MAX_BLOCKS)] = 1

    @property
    def is_manual(self) -> bool:
        return self.scope.lower() == "manual"


class TensorRow(msgspec.Struct, gc=False):
    tensor_id: int
    buffer_addr: int | None = None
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


T = TypeVar("T")


def read_json(path: PathLike, schema: type[T]) -> T:
    """64-bit numbers are decimal strings in these files, so decoding is not strict."""
    text = read_text(path)
    try:
        return msgspec.json.decode(text, type=schema, strict=False)
    except RecursionError:
        raise FormatError.at(path, None, TOO_DEEP) from None
    except msgspec.ValidationError as error:
        raise located(path, text, error) from None
    except msgspec.DecodeError as error:
        if byte := re.search(r"\(byte ([0-9]+)\)", str(error)):
            raise FormatError.at(path, _line_at(text.encode(), int(byte[1])), error) from None
        raise FormatError.at(path, text.rstrip().count("\n") + 1, "the file is cut short") from None


def located(path: PathLike, text: str, error: Exception) -> FormatError:
    """For an error that ends as msgspec's do, in a place such as ``at `$.tasks[3]```."""
    document = text.encode()
    value = msgspec.Raw(document)
    with contextlib.suppress(msgspec.DecodeError, LookupError):  # the rest may be broken too
        for key, index in re.findall(r"\.(\w+)|\[([0-9]+)\]", str(error).rpartition("`$")[2]):
            if key:
                value = msgspec.json.decode(value, type=dict[str, msgspec.Raw])[key]
            else:
                value = msgspec.json.decode(value, type=list[msgspec.Raw])[int(index)]
    # A Raw is a view into the document, so its address tells its place.
    start, place = (np.frombuffer(data, np.uint8).ctypes.data for data in (document, value))
    return FormatError.at(path, _line_at(document, place - start), error)


def _line_at(document: bytes, offset: int) -> int:
    return document.count(b"\n", 0, offset) + 1
