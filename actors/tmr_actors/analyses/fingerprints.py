"""Fingerprints: short texts that are equal when two runs gave the same, or failed alike."""

import hashlib
import traceback
from collections.abc import Callable
from typing import Any

import numpy as np

from tmr_runtime.base.errors import CrashError, FatalError, IncompleteError, KernelError
from tmr_runtime.base.wording import without_addresses
from tmr_runtime.tensors.dtypes import without_padding


def digest(value: object) -> str:
    """The same in every process for values that are equal, and for arrays, bit for bit."""
    hashed = hashlib.sha256()
    _absorb(hashed.update, value)
    return hashed.hexdigest()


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
