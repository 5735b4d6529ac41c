"""Says how two trials differ, and whether rounding could be all that there is to it."""

import functools

import numpy as np

from tmr_actors.analyses.trial import Trial
from tmr_actors.programs.protocol import Tolerance
from tmr_runtime.findings.fields import error_fields
from tmr_runtime.tensors.dtypes import Array, DType, without_padding

_ULPS = 4
_MOST_ROUNDING = 2**-6  # in the smallest floats, even one ulp is a real difference


def contrast(
    usual: Trial, when: str, other: Trial, otherwise: str, tolerance: Tolerance | None = None
) -> str:
    """The first thing that differs between two trials, by more than any ``tolerance``."""
    if usual.error or other.error:
        return f"{_ending(usual)} {when}, {_ending(other)} {otherwise}"
    if usual.value != other.value and not (tolerance and _returns_alike(usual, other, tolerance)):
        return f"it returns {usual.value[:80]} {when}, {other.value[:80]} {otherwise}"
    for name, array in usual.arrays.items():
        if index := _first_difference(array, other.arrays[name], tolerance):
            element = f"{name}[{', '.join(map(str, index[0]))}]"
            ours, theirs = array[index[0]], other.arrays[name][index[0]]
            return f"{element} is {ours} {when}, {theirs} {otherwise}"
    if tolerance and _returns_alike(usual, other, tolerance):
        return contrast(usual, when, other, otherwise)  # only their verification tells them apart
    return f"it returns one value {when}, another {otherwise}"


def differ_by_rounding_only(usual: Trial, other: Trial, tolerance: Tolerance) -> bool:
    """Both finish and verify alike, and their floats are within ``tolerance`` or a few ulps."""
    if usual.error or other.error or bool(usual.mismatch) != bool(other.mismatch):
        return False
    pairs = ((array, other.arrays[name]) for name, array in usual.arrays.items())
    return _returns_alike(usual, other, tolerance) and not any(
        _first_difference(ours, theirs, tolerance) for ours, theirs in pairs
    )


def _returns_alike(usual: Trial, other: Trial, tolerance: Tolerance) -> bool:
    pairs = zip(usual.returned.floats, other.returned.floats, strict=False)
    return usual.returned.rest == other.returned.rest and not any(
        _first_difference(ours, theirs, tolerance) for ours, theirs in pairs
    )


def _first_difference(
    usual: Array, other: Array, tolerance: Tolerance | None
) -> list[tuple[int, ...]]:
    """Its index, as a list of one; or an empty list."""
    bits = f"V{usual.itemsize}"
    differs = np.asarray(without_padding(usual).view(bits) != without_padding(other).view(bits))
    if tolerance and usual.dtype.kind not in "biu":
        wide = np.complex128 if usual.dtype.kind == "c" else np.float64
        rtol = max(tolerance.rtol, _few_ulps(usual.dtype))
        with np.errstate(all="ignore"):
            ours, theirs = usual[differs].astype(wide), other[differs].astype(wide)
            differs[differs.copy()] = ~np.isclose(theirs, ours, rtol, tolerance.atol, True)
    if not differs.any():
        return []
    return [tuple(map(int, np.unravel_index(differs.argmax(), differs.shape)))]


@functools.cache
def _few_ulps(dtype: DType) -> float:
    """As a share of the value."""
    if not np.issubdtype(dtype, np.inexact):  # bfloat16, or a smaller one
        return _MOST_ROUNDING
    return min(_ULPS * float(np.finfo(dtype).eps), _MOST_ROUNDING)


def _ending(trial: Trial) -> str:
    if isinstance(trial.error, TimeoutError):
        return "it never ends"
    return f"it fails with {error_fields(trial.error)['name']}" if trial.error else "it finishes"
