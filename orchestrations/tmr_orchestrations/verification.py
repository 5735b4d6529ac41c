"""Compares a run's arrays with what a scenario's reference gives."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from tmr_actors.programs.protocol import Arguments, FunctionProgram, Tolerance
from tmr_orchestrations.scenario import Scenario
from tmr_runtime.memory.externals import Snapshot
from tmr_runtime.tensors.dtypes import Array


def expected_for(scenario: Scenario, args: Sequence[Any]) -> tuple[Any, ...] | None:
    """The right results for ``args``, which must not have been run on yet."""
    if scenario.reference is None:
        return None
    expected = Snapshot(args).fresh(last=True)
    scenario.reference(*expected)
    return expected


def add_verifiers(
    program: FunctionProgram, scenario: Scenario, expected: Sequence[Any] | None
) -> None:
    """The comparison with ``expected``, then the scenario's own ``verify``, where it has them."""
    if expected is not None or scenario.verify:
        program.tolerance = Tolerance(scenario.rtol, scenario.atol)
    if expected is not None:
        program.add_verifier(functools.partial(compare, scenario, expected))
    if scenario.verify:
        program.add_verify(scenario.verify)


def compare(scenario: Scenario, expected: Sequence[Any], arguments: Arguments) -> None:
    mismatches = [
        mismatch
        for (name, got), wanted in zip(arguments.items(), expected, strict=True)
        if isinstance(got, np.ndarray) and (mismatch := _mismatch(name, got, wanted, scenario))
    ]
    if mismatches:
        raise AssertionError("\n".join(mismatches))


def _mismatch(name: str, got: Array, wanted: Array, scenario: Scenario) -> str | None:
    bits = f"u{got.itemsize}" if got.itemsize <= 8 else got.dtype
    differs = np.nonzero(got.view(bits) != wanted.view(bits))  # inputs are large, and all equal
    wide = np.complex128 if got.dtype.kind == "c" else np.float64
    ours, theirs = got[differs].astype(wide), wanted[differs].astype(wide)
    wrong = ~np.isclose(ours, theirs, scenario.rtol, scenario.atol, equal_nan=True)
    if got.dtype.kind in "biu":
        wrong[:] = True
    if not wrong.any():
        return None
    with np.errstate(invalid="ignore"):
        worst = np.argmax(np.where(wrong, abs(ours - theirs), -1))  # a NaN counts as the worst
    index = tuple(int(axis[worst]) for axis in differs)
    element = f"{name}[{', '.join(map(str, index))}]"
    return (
        f"{name}: {wrong.sum():,} of {got.size:,} elements are wrong; the worst is "
        f"{element} = {got[index]}, where the reference has {wanted[index]}"
    )
