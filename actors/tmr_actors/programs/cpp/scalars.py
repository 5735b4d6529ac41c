"""Scalars, which C++ carries as 64-bit words, and Python as numbers."""

import ctypes
import inspect
import numbers
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from tmr_runtime.base.wording import kind_of
from tmr_runtime.calls.kernels import Kernel
from tmr_runtime.tensors.dtypes import Array, DType

# In the order of ScalarType, in include/tmr/arguments.h.
_TYPES = tuple(map(struct.Struct, ["<Q", "<b", "<h", "<i", "<q", "<?", "<f", "<d"]))


def as_word(value: Any) -> int:
    """The bits that the device's host code would pass for a number. Raises ``ValueError``."""
    if isinstance(value, ctypes.c_double | ctypes.c_float):
        return int.from_bytes(bytes(value), "little")
    value = value.value if isinstance(value, ctypes._SimpleCData) else value
    if isinstance(value, numbers.Integral | np.bool_):
        if not -(1 << 63) <= int(value) < 1 << 64:
            raise ValueError(f"{value} does not fit in 64 bits")
        return int(value) % (1 << 64)
    if isinstance(value, numbers.Real):
        return as_word(ctypes.c_float(float(value)))
    raise ValueError(f"it is {kind_of(value)}, and C++ takes only arrays and numbers")


def low_bytes(word: int, dtype: DType) -> Array:
    """One element, made of a word's low bytes."""
    return np.frombuffer(word.to_bytes(8, "little"), dtype, 1)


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
