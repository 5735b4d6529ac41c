"""Compares a run's arrays with what a scenario's reference, or a scene's golden, gives."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tmr_actors.programs.protocol import Arguments, FunctionProgram, Tolerance, WrongElements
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
    wanted = dict(zip(arguments, expected, strict=True))
    arrays = {name: wanted[name] for name, got in arguments.items() if isinstance(got, np.ndarray)}
    compare_arrays(arrays, Tolerance(scenario.rtol, scenario.atol), False, arguments)


def compare_arrays(
    expected: Mapping[str, Array], tolerance: Tolerance, is_golden: bool, arguments: Arguments
) -> None:
    """Raises ``WrongElements``. Under a golden, integers have the tolerance too, and NaN fails."""
    lines, worst = [], {}
    for name, wanted in expected.items():
        got = arguments[name].reshape(wanted.shape)
        if wrong := _wrong_elements(got, wanted, tolerance, is_golden):
            count, worst[name] = wrong
            index, source = worst[name], "golden" if is_golden else "reference"
            element = f"{name}[{', '.join(map(str, index))}]"
            lines.append(
                f"{name}: {count:,} of {got.size:,} elements are wrong; the worst is "
                f"{element} = {got[index]}, where the {source} has {wanted[index]}"
            )
    if lines:
        error = WrongElements("\n".join(lines))
        error.worst = worst
        raise error


def _wrong_elements(
    got: Array, wanted: Array, tolerance: Tolerance, is_golden: bool
) -> tuple[int, tuple[int, ...]] | None:
    """How many there are, and the index of the worst."""
    bits = f"u{got.itemsize}" if got.itemsize <= 8 else got.dtype
    is_other = got.view(bits) != wanted.view(bits)  # inputs are large, and all equal
    differs = np.nonzero(is_other | (got != got) if is_golden else is_other)
    wide = np.complex128 if got.dtype.kind == "c" else np.float64
    ours, theirs = got[differs].astype(wide), wanted[differs].astype(wide)
    wrong = ~np.isclose(ours, theirs, *tolerance, equal_nan=not is_golden)
    if got.dtype.kind in "biu" and not is_golden:
        wrong[:] = True
    if not wrong.any():
        return None
    with np.errstate(invalid="ignore"):
        worst = np.argmax(np.where(wrong, abs(ours - theirs), -1))  # a NaN counts as the worst
    return int(wrong.sum()), tuple(int(axis[worst]) for axis in differs)
