"""Runs a finding's witness, and says how its outcome differs from that of submit order."""

import attrs
import numpy as np

from tmr_actors.analyses.pool.runner import Runner
from tmr_actors.analyses.tally import Tally
from tmr_actors.analyses.trial import Job, Trial
from tmr_runtime.base.config import Config
from tmr_runtime.findings.fields import error_fields
from tmr_runtime.findings.finding import LIFETIMES, Finding
from tmr_runtime.record.token import Token
from tmr_runtime.tensors.dtypes import without_padding

IN_ORDER = Token("order")


class Witnesses:
    def __init__(self, runner: Runner, config: Config, in_order: Trial, failed: Tally) -> None:
        self._runner = runner
        self._config = config
        self._in_order = in_order
        self._unreclaimed: Trial | None = None
        self._failed = failed

    async def try_out(self, finding: Finding) -> Finding:
        """``finding`` with ``confirmed`` and ``seen`` filled in, by the best of its witnesses."""
        config, option = self._config, ""
        if finding.kind == "needs_reader_tracking":
            config = attrs.evolve(config, track_readers=False)
            is_default = self._config.profile_name == "default"
            option = "--profile device " if is_default else "track_readers=False and "
        tried = finding
        for token in finding.witnesses:
            trial = await self._runner.run(Job(config, Token.parse(token), keep_arrays=True))
            if trial is None:
                break
            if config is self._config:  # a failure under other rules is not the user's
                self._failed.add_failure(trial)
            replay = f"{option}--schedule {token}"
            if seen := await self._difference(finding, trial, replay):
                return attrs.evolve(finding, witnesses=(token,), confirmed=True, seen=seen)
            if tried is finding:
                tried = attrs.evolve(
                    finding, confirmed=False, seen=_unchanged(finding, trial, replay)
                )
        return tried

    async def _difference(self, finding: Finding, trial: Trial, replay: str) -> str | None:
        if trial.outcome != self._in_order.outcome:
            return contrast(self._in_order, "in submit order", trial, f"under {replay}")
        if finding.kind not in LIFETIMES:
            return None
        # Submit order may itself reuse the bytes, and so be just as wrong as the witness.
        job = Job(self._config, IN_ORDER, keep_arrays=True, reuse_memory=False)
        meant = self._unreclaimed = self._unreclaimed or await self._runner.run(job)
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
        return (
            f"the rings or the cores are too small to flip it ({replay}); larger ones would not be"
        )
    if finding.kind in LIFETIMES:
        return f"no change under {replay}: with this heap, the bytes were not reused in time"
    if finding.second.task_id is None:
        return f"no change under {replay}: with these inputs the order does not show"
    return f"no change under {replay}; if the two touch different tiles, declare their footprints"
