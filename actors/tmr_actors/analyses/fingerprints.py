"""Fingerprints: short texts that are equal when two runs gave the same, or failed alike."""

import hashlib
import traceback
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tmr_runtime.base.errors import CrashError, FatalError, IncompleteError, KernelError
from tmr_runtime.base.wording import without_addresses
from tmr_runtime.tensors.dtypes import Array, is_numeric, without_padding

_FLOAT32_MAX = float(np.finfo(np.float32).max)


def digest(value: object) -> str:
    """The same in every process for values that are equal, and for arrays, bit for bit."""
    hashed = hashlib.sha256()
    _absorb(hashed.update, value)
    return hashed.hexdigest()


class Returned(NamedTuple):
    """A returned value with its floats set apart, so that they can be compared with a tolerance."""

    floats: list[Array]
    rest: str  # a digest


def floats_apart(value: object) -> Returned:
    floats: list[Array] = []

    def without_floats(item: object) -> object:
        if isinstance(item, dict):
            return without_floats(list(item.items()))
        if isinstance(item, list | tuple):
            return list(map(without_floats, item))
        if not isinstance(item, float | complex | np.generic | np.ndarray):
            return item
        array = np.array(item)
        if array.dtype.kind in "biu" or not is_numeric(array.dtype):
            return item
        if type(item) is float and abs(item) <= _FLOAT32_MAX:  # an accessor widens what it reads
            array = array.astype(np.float32)
        floats.append(array)
        return array.shape, str(array.dtype)

    return Returned(floats, digest(without_floats(value)))


def failure_kind(error: BaseException) -> str:
    """What failures of one kind share, whatever their numbers and task ids: where they arose."""
    if isinstance(error, FatalError):
        return f"{error.code.name} {error.site}"
    if isinstance(error, CrashError | IncompleteError):
        return str(error).partition(": ")[0]  # its site
    origin = error.__cause__ or error if isinstance(error, KernelError) else error
    places = [f"{f.f_code.co_name}:{line}" for f, line in traceback.walk_tb(origin.__traceback__)]
    return f"{type(origin).__name__} {places[-1:]}"


def shown(value: object) -> str:
    try:
        return without_addresses(repr(value))
    except Exception:
        return f"<{type(value).__name__}>"


def _absorb(update: Callable[[Any], None], value: object) -> None:
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        update(np.ascontiguousarray(without_padding(value)).reshape(-1).view(np.uint8))
    elif isinstance(value, dict):
        _absorb(update, list(value.items()))
    elif isinstance(value, set | frozenset):  # whose order differs between processes
        _absorb(update, sorted(map(repr, value)))
    elif isinstance(value, list | tuple):
        update(b"[%d" % len(value))
        for item in value:
            _absorb(update, item)
    else:
        update(shown(value).encode(errors="replace") + b"\0")
