"""The checker's report, and its verdict: never "clean" without saying of what."""

import warnings
from collections.abc import Iterable, Sequence
from typing import Literal

from tmr_runtime.base.gaps import paragraphs
from tmr_runtime.base.lines import join_lines, one_line
from tmr_runtime.base.wording import many
from tmr_runtime.findings.coverage import Coverage
from tmr_runtime.findings.finding import Finding, Findings
from tmr_runtime.findings.gaps import gaps_of
from tmr_runtime.findings.groups import Groups
from tmr_runtime.findings.rules import RACES
from tmr_runtime.findings.suppression import unaccepted
from tmr_runtime.record.recording import Recording

Status = Literal["passed", "incomplete", "failed"]

_SCREENFUL = 20


class FindingWarning(UserWarning):
    """A finding that fails a run only under ``strict``."""


class Report:
    """The groups that a check left, ranked, with what qualifies them."""

    def __init__(self, groups: Groups, recording: Recording) -> None:
        self.profile = recording.config.profile_name
        self.imported = recording.imported_edges is not None
        self._recording = recording
        coverage = Coverage(recording)
        self.limits, self.tasks_checked = coverage.limits(), coverage.counts()
        self.sourceless = coverage.sourceless()
        self.gaps = gaps_of(recording)
        self.incomplete = unaccepted(self.gaps, groups.suppressions)
        self.accepted = [gap for gap in self.gaps if gap not in self.incomplete]
        self._asynchronous = len(coverage.asynchronous)
        self._groups = groups
        self.amend([])

    def amend(self, findings: Iterable[Finding]) -> None:
        """Replace the groups that these findings belong to, or add them as new ones."""
        for finding in findings:
            self._groups.put(finding)
        self.findings = Findings(sorted(self._groups.findings(silenced=False), key=_rank))
        self.silenced = self._groups.findings(silenced=True)
        self.unused_suppressions = self._groups.unused_suppressions(self.gaps)

    @property
    def not_checked(self) -> list[str]:
        return [*self.limits, *(gap.brief for gap in self.gaps)]

    def pairs_in(self, finding: Finding) -> list[tuple[str, str]]:
        """Enough of the pairs that its ``count`` counts to name every call in them."""
        return list(self._groups.pairs[finding.group].listed) if finding.group else []

    def failing(self, strict: bool = False) -> list[Finding]:
        return [finding for finding in self.findings if strict or finding.severity == "error"]

    def status(self, strict: bool = False) -> Status:
        if self.failing(strict) or (strict and self.sourceless):
            return "failed"
        return "incomplete" if self.incomplete else "passed"

    @property
    def verdict(self) -> str:
        """One line that names the profile, and says how today's device would differ."""
        errors = self.failing()
        fragile = [f for f in self.findings if f.kind == "needs_reader_tracking"]
        races = sum(finding.kind in RACES for finding in errors)
        others = len(errors) - races
        line = many(races, "race group") if races else "no races"
        if self.incomplete and not races:  # "no races" would claim too much
            line, others = many(others, "error") if others else "nothing found so far", 0
        if self.imported:
            line += " among the recorded accesses"
        else:
            line += f" under {self.profile}"
        if not self._recording.finished:
            line += f" before the run {'stopped' if self._recording.was_stopped else 'failed'}"
        parts = [f"incomplete: {line}" if self.incomplete else line]
        if fragile:
            parts.append(f"{len(fragile)}{' more' if races else ''} on today's device")
        if others:
            parts.append(many(others, "other error"))
        if cautions := len(self.findings) - len(errors) - len(fragile):
            parts.append(many(cautions, "warning"))
        if self.silenced:
            total = sum(finding.count for finding in self.silenced)
            parts.append(f"{many(len(self.silenced), 'group')} silenced ({total:,} in all)")
        if self.accepted:
            parts.append(f"{many(len(self.accepted), 'gap')} accepted")
        if self._asynchronous:
            parts.append(
                f"reads count from the last wait in {many(self._asynchronous, 'async task')}"
            )
        if self.sourceless:
            parts.append(f"{many(len(self.sourceless), 'kernel')} not run")
        recording = self._recording
        if len(recording.observations) > self._asynchronous or recording.interrupted_kernels:
            observed, declared = self.tasks_checked.values()
            parts.append(f"{many(observed, 'task')} observed, {declared:,} declared")
        if assumptions := self._recording.assumptions:
            parts.append(f"assuming {' and '.join(assumptions)}")
        return "; ".join(parts)

    def summary(self) -> list[str]:
        """The verdict, with all that qualifies it but the causes that make it incomplete."""
        each = [*self.limits, *(f"{gap.brief} (accepted)" for gap in self.accepted)]
        gaps = each if self._recording.observations else ["; ".join(each)]
        verdict, outgrown = one_line(self.verdict), self._groups.outgrown_suppressions().values()
        entries = [*map(one_line, outgrown), *self._idle_entries()]
        again = [verdict] * (len(each) + len(entries) > _SCREENFUL)
        return [verdict, f"not checked: {join_lines(gaps, '  ')}", *entries, *again]

    def in_full(self) -> str:
        return "\n\n".join(["\n".join(self.summary()), *paragraphs(self.incomplete)])

    def _idle_entries(self) -> list[str]:
        return list(map(matches_nothing, self.unused_suppressions))

    def assert_clean(self, strict: bool, failures: Sequence[str] = ()) -> None:
        __tracebackhide__ = True
        if failures or self.status(strict) != "passed":
            shown = [*map(str, self.failing(strict)[:10]), *failures[:10], self.in_full()]
            raise AssertionError("\n\n".join(shown))
        for caution in [*map(str, self.findings), *self.sourceless, *self._idle_entries()]:
            warnings.warn(caution, FindingWarning, stacklevel=3)


def matches_nothing(suppression: object) -> str:
    return one_line(f"the suppression for {suppression} matches nothing")


def _rank(finding: Finding) -> tuple[int, ...]:
    """The likeliest real bugs come first. Among probable tiles, a rare pair is the odd one out."""
    tiles = finding.likely_tiles
    doubts = finding.severity != "error", not finding.confirmed, finding.basis == "declared"
    return *doubts, tiles, tiles and finding.count
