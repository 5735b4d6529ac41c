"""Decodes a JSON document, and finds the line of whatever is wrong with it."""

import contextlib
import re
from typing import TypeVar

import msgspec
import numpy as np

from tmr_runtime.base.errors import FormatError
from tmr_runtime.formats.nesting import TooDeep, check_nesting
from tmr_runtime.formats.text import PathLike, read_text

T = TypeVar("T")


def read_json(path: PathLike, schema: type[T]) -> T:
    """64-bit numbers are decimal strings in these files, so decoding is not strict."""
    text = read_text(path)
    try:
        check_nesting(text)
        return msgspec.json.decode(text, type=schema, strict=False)
    except TooDeep as error:
        raise FormatError.at(path, error.line, error) from None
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
