"""Element types, their poison, and scalars as JSON can hold them."""

import contextlib
import functools
import math
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

DType = np.dtype[Any]
Array = NDArray[Any]
Scalar = bool | int | float | complex

_BITS = {1: np.uint8, 2: np.uint16, 4: np.uint32, 8: np.uint64}
_SMALL_FLOATS = ("bfloat16", "float8_", "float4_")  # how their names begin
_DEVICE_NAMES = {
    "fp8e4m3fn": "float8_e4m3fn",
    "fp8e4m3": "float8_e4m3fn",
    "fp8e5m2": "float8_e5m2",
    "fp8e8m0": "float8_e8m0fnu",
    "fp4e2m1": "float4_e2m1fn",  # one byte, which on the device holds a pair of values
}


def as_dtype(spec: Any) -> DType:
    """The dtype that ``spec`` names, in NumPy's spelling or the device's.

    Raises:
        ValueError: it is not a numeric or bool type in this machine's byte order.
    """
    dtype = None
    if isinstance(spec, str):
        dtype = _named(spec)
    elif spec is not None:
        with contextlib.suppress(TypeError, ValueError):
            dtype = np.dtype(spec)
    if dtype is None or not is_numeric(dtype):
        raise ValueError(f"{spec!r} is not a numeric or bool dtype, such as 'float32' or 'int8'")
    if not dtype.isnative:
        raise ValueError(f"{spec!r} is not in this machine's byte order")
    return dtype


def in_our_case(name: str) -> str:
    """The device writes a dtype in upper case, but NumPy's short codes differ by case."""
    return name.lower() if len(name) > 3 else name


def is_numeric(dtype: DType) -> bool:
    return dtype.kind in "biufc" or name_of(dtype).startswith(_SMALL_FLOATS)


@functools.lru_cache(maxsize=256)
def _named(spec: str) -> DType | None:
    name = in_our_case(spec)
    name = _DEVICE_NAMES.get(name.replace("_", ""), name)
    if name.startswith(_SMALL_FLOATS):
        import ml_dtypes  # noqa: F401 - it tells NumPy their names, and takes up to a second
    if not name.lstrip("<=|").replace("_", "").isalnum():
        return None
    with warnings.catch_warnings(action="ignore"), contextlib.suppress(TypeError, ValueError):
        return np.dtype(name)
    return None


@functools.cache
def name_of(dtype: DType) -> str:
    """``dtype.name``, which NumPy works out anew on each use."""
    return dtype.name


@functools.cache
def poison_byte(dtype: DType) -> int:
    """Every byte of a fresh output: NaN for floats, and never zero, so that a read of it shows."""
    if dtype.kind in "biu":
        return 1 if dtype.kind == "b" else 0xA5
    return 0x80 if dtype.name.endswith("fnuz") else 0xFF


def other_poison_byte(dtype: DType) -> int:
    """For a second run, whose results differ only if they depend on unwritten memory."""
    return 0 if dtype.kind == "b" else 0x3C


def bits_of(array: Array) -> Array:
    """The same elements, as values that are equal only if their bits are."""
    return array.view(_BITS.get(array.itemsize) or f"V{array.itemsize}")


def without_padding(array: Array) -> Array:
    """``array``, fit to compare bit for bit: a long double has spare bytes that hold anything."""
    narrower = {"g": np.float64, "G": np.complex128}.get(array.dtype.char)
    return array.astype(narrower) if narrower else array


def is_scalar(value: object) -> bool:
    return isinstance(value, Scalar) or (isinstance(value, np.generic) and is_numeric(value.dtype))


def as_element(value: Any, dtype: DType) -> Scalar:
    """``value`` as an element of ``dtype`` would hold it.

    Raises:
        ValueError: it is no number, or it does not fit.
    """
    if not is_scalar(value):
        raise ValueError(f"{value!r} is not a number")
    plain = value.item() if isinstance(value, np.generic) else value
    try:
        with np.errstate(over="ignore"):
            element: Scalar = np.array(plain, dtype).item()
    except (OverflowError, TypeError, ValueError):
        raise ValueError(f"{value!r} does not fit in {dtype}") from None
    return element


def to_json(value: Any) -> Any:
    """A scalar that JSON can hold: NaN, the infinities and complex numbers become text.

    There is none for ``None``, or for an array of several elements.
    """
    if value is None or (isinstance(value, np.ndarray) and value.size != 1):
        return None
    if isinstance(value, np.generic | np.ndarray):
        value = value.item()
    if isinstance(value, int):
        return value if type(value) is bool else int(value)
    return float(value) if isinstance(value, float) and math.isfinite(value) else str(value)


def from_json(value: bool | int | float | str) -> Scalar:
    if not isinstance(value, str):
        return value
    try:
        return complex(value) if "j" in value else float(value)
    except ValueError:
        raise ValueError(f"{value!r} is not a number") from None


def exactly(values: Any, dtype: DType) -> Array:
    """Integers must stay as they were written. Floats may round."""
    written = np.array(values, object)
    if not all(isinstance(value, int | float) for value in written.flat):
        raise ValueError("its values must be numbers, in lists of equal length")
    with contextlib.suppress(OverflowError, ValueError), np.errstate(all="ignore"):
        if dtype.kind not in "biu":
            return written.astype(np.float64).astype(dtype)
        if ((converted := written.astype(dtype)).astype(object) == written).all():
            return converted
    raise ValueError(f"its values do not all fit in {dtype}")
