"""Runs a finding's witness, and says how its outcome differs from that of submit order."""

import attrs
import numpy as np

from tmr_actors.analyses.pool.runner import Runner
from tmr_actors.analyses.tally import Tally
from tmr_actors.analyses.trial import Trial
from tmr_runtime.findings.fields import error_fields
from tmr_runtime.findings.finding import Finding
from tmr_runtime.findings.rules import LIFETIMES
from tmr_runtime.record.token import Token
from tmr_runtime.tensors.dtypes import without_padding


class Witnesses:
    def __init__(self, runner: Runner, in_order: Trial, failed: Tally) -> None:
        self._runner = runner
        self._in_order = in_order
        self._unreclaimed: Trial | None = None
        self._failed = failed

    async def try_out(self, finding: Finding) -> Finding:
        """``finding`` with ``confirmed`` and ``seen`` filled in, by the best of its witnesses."""
        config, option = self._runner.usual.config, ""
        if finding.kind == "needs_reader_tracking":
            is_default = config.profile_name == "default"
            config = attrs.evolve(config, track_readers=False)
            option = "--profile device " if is_default else "track_readers=False and "
        tried = finding
        for token in finding.witnesses:
            trial = await self._runner.run(config=config, plan=Token.parse(token), keep_arrays=True)
            if trial is None or not trial.is_computed:
                break
            if not option:  # a failure under other rules is not the user's
                self._failed.add_failure(trial)
            replay = f"{option}--schedule {token}"
            if seen := await self._difference(finding, trial, replay):
                return attrs.evolve(finding, witnesses=(token,), confirmed=True, seen=seen)
            if tried is finding:
                seen = _unchanged(finding, trial, replay)
                tried = attrs.evolve(finding, confirmed=False, seen=seen)
        return tried

    async def _difference(self, finding: Finding, trial: Trial, replay: str) -> str | None:
        if trial.outcome != self._in_order.outcome:
            return contrast(self._in_order, "in submit order", trial, f"under {replay}")
        if finding.kind not in LIFETIMES:
            return None
        # Submit order may itself reuse the bytes, and so be just as wrong as the witness.
        meant = self._unreclaimed or await self._runner.run(reuse_memory=False, keep_arrays=True)
        self._unreclaimed = meant
        if meant is None or meant.outcome == trial.outcome:
            return None
        return contrast(meant, "if memory is never reused", trial, f"under {replay}")


def contrast(usual: Trial, when: str, other: Trial, otherwise: str) -> str:
    """The first thing that differs between two trials."""
    if usual.error or other.error:
        return f"{_ending(usual)} {when}, {_ending(other)} {otherwise}"
    if usual.value != other.value:
        return f"it returns {usual.value[:80]} {when}, {other.value[:80]} {otherwise}"
    for name, array in usual.arrays.items():
        ours, theirs = without_padding(array), without_padding(other.arrays[name])
        differs = np.argwhere(ours.view(f"V{ours.itemsize}") != theirs.view(f"V{ours.itemsize}"))
        if len(differs):
            index = tuple(differs[0].tolist())
            element = f"{name}[{', '.join(map(str, index))}]"
            return f"{element} is {array[index]} {when}, {other.arrays[name][index]} {otherwise}"
    return f"it returns one value {when}, another {otherwise}"


def _ending(trial: Trial) -> str:
    if isinstance(trial.error, TimeoutError):
        return "it never ends"
    return f"it fails with {error_fields(trial.error)['name']}" if trial.error else "it finishes"


def _unchanged(finding: Finding, trial: Trial, replay: str) -> str:
    if trial.unkept_holds:
        cause = "the rings or the cores are too small to flip it"
        return f"{cause} ({replay}); larger ones would not be"
    if finding.kind in LIFETIMES:
        return f"no change under {replay}: with this heap, the bytes were not reused in time"
    if finding.second.task_id is None:
        return f"no change under {replay}: with these inputs the order does not show"
    return f"no change under {replay}; if the two touch different tiles, declare their footprints"
