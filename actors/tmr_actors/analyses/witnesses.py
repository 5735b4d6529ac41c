"""Runs a finding's witness, and says whether that changed the outcome by more than rounding."""

import functools
from typing import Any

import attrs
import numpy as np

from tmr_actors.analyses.runner import Runner
from tmr_actors.analyses.trial import Tally, Trial
from tmr_actors.programs.protocol import Tolerance
from tmr_runtime.base.config import Config
from tmr_runtime.base.wording import at
from tmr_runtime.findings.finding import Finding, Side, error_fields
from tmr_runtime.findings.rules import LIFETIMES, RACES
from tmr_runtime.record.token import Token
from tmr_runtime.tensors.dtypes import Array, DType, without_padding


class Witnesses:
    def __init__(self, runner: Runner, in_order: Trial) -> None:
        self._runner = runner
        self._in_order = in_order
        self.first: Trial | None = None  # of those under the user's own rules and sizes
        self.failed = Tally()
        self.failed.add_failure(in_order)

    async def try_out(self, finding: Finding) -> Finding:
        """``finding`` with ``confirmed`` and ``seen`` filled in, by the best of its witnesses."""
        if finding.kind in LIFETIMES and not self._in_order.reuses_heap:
            return finding  # no run of this program can show it
        config, option = self._setting_for(finding)
        tried = finding
        for token in finding.witnesses:
            plan, replay = Token.parse(token), f"{option}--schedule {token}"
            changes: dict[str, Any] = {"config": config, "plan": plan}
            if finding.witness_heap:
                changes["fixed_sizes"] = {"heap", *self._runner.usual.fixed_sizes}
            trial = await self._runner.run(True, **changes)
            if trial is None:
                break
            if not trial.is_computed:
                return tried if tried.seen else attrs.evolve(finding, seen=_uncomputed(replay))
            if not option:  # a failure under other rules or sizes is not the user's
                self.failed.add_failure(trial)
                self.first = self.first or attrs.evolve(trial, arrays={})
            usual, when = self._in_order, "in submit order"
            if finding.kind in LIFETIMES:  # so that only the reuse can make a difference
                meant = await self._runner.run(True, **changes, reuse_memory=False)
                usual, when = meant or trial, "if memory is never reused"
            tolerance = self._runner.program.tolerance
            if trial.outcome == usual.outcome or differ_by_rounding_only(usual, trial, tolerance):
                seen = _unchanged(finding, trial, replay, trial.outcome != usual.outcome)
                tried = tried if tried.seen else attrs.evolve(finding, confirmed=False, seen=seen)
                continue
            seen = contrast(usual, when, trial, f"under {replay}", tolerance)
            shown = attrs.evolve(finding, witnesses=(token,), confirmed=True, seen=seen)
            if not usual.mismatch or finding.kind not in (*RACES, "needs_reader_tracking"):
                return shown
            if not trial.failure:
                return _in_wrong_order(shown, config)
            tried = tried if tried.confirmed else shown  # another witness may yet be the right one
        return tried

    def _setting_for(self, finding: Finding) -> tuple[Config, str]:
        """The configuration that its witness needs, and how a user asks for that."""
        config = self._runner.usual.config
        if finding.witness_heap:
            heap = list(map(int, finding.witness_heap.split(",")))
            config = attrs.evolve(config, heap=heap if heap[1:] else heap[0])
            return config, f"{finding.heap_option} "
        if finding.kind != "needs_reader_tracking":
            return config, ""
        is_default = config.profile_name == "default"
        option = "--profile device " if is_default else "track_readers=False and "
        return attrs.evolve(config, track_readers=False), option


def _in_wrong_order(finding: Finding, config: Config) -> Finding:
    """Only the witness verifies, so the usual edge would make the wrong result permanent."""
    first, second = _called(finding.first), _called(finding.second)
    fix = f"swap them, so that {second}{at(finding.second.site)} comes before {first}"
    fix += at(finding.first.site)
    if finding.first.launch != finding.second.launch:
        fix = f"make {first} wait for {second}, by a signal or by the order of their launches"
    # A read finds an earlier write by itself, and an accessor is done before the next call.
    elif finding.cause != "readers_untracked" and finding.second.task_id:
        if config.manual_scope == "bypass":
            fix += f", and add_dep the task of {finding.second.kernel} to {finding.first.kernel}"
        else:
            fix += ", and then order them that way round"
    why = f"the result is wrong in submit order, and right when {second} goes first"
    return attrs.evolve(
        finding,
        why=f"{why}; also, {finding.why}",
        fix=f"the two are submitted in the wrong order: {fix}",
        root=None,
    )


def _called(side: Side) -> str:
    return side.name if side.name == side.kernel else f"{side.kernel} ({side.name})"


def _uncomputed(replay: str) -> str:
    return (
        f"no result under {replay}, as a kernel then reads a value that nobody computed; "
        "if that is in a new output, an initial value lets the wrong number show"
    )


def _unchanged(finding: Finding, trial: Trial, replay: str, has_rounded: bool) -> str:
    if finding.kind == "queued_behind_waiter":
        return f"no hang under {replay}; `tmr explore` tries other schedules"
    if has_rounded:
        return f"no change beyond rounding under {replay}"
    if finding.kind in LIFETIMES:
        is_reused = finding.reused_by or finding.witness_heap
        cause = (
            "with these inputs the reuse does not show" if is_reused else "nothing takes its bytes"
        )
        return f"no change under {replay}: {cause}"
    if trial.unkept_holds:
        cause = "the rings or the cores are too small to flip it"
        return f"{cause} ({replay}); larger ones would not be"
    if finding.second.task_id is None or finding.first.launch != finding.second.launch:
        return f"no change under {replay}: with these inputs the order does not show"
    return f"no change under {replay}; if the two touch different tiles, declare their footprints"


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
        if index := _first_difference(array, other.arrays.get(name, array), tolerance):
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
    if usual.arrays.keys() != other.arrays.keys():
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
