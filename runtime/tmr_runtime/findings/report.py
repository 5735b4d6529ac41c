"""The checker's report, and its verdict: never "clean" without saying of what."""

import warnings
from collections.abc import Iterable, Sequence

from tmr_runtime.base.lines import join_lines, one_line
from tmr_runtime.base.wording import many
from tmr_runtime.findings.coverage import Coverage
from tmr_runtime.findings.finding import Finding, Findings
from tmr_runtime.findings.groups import Groups
from tmr_runtime.findings.rules import RACES
from tmr_runtime.record.recording import Recording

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
        self.not_checked, self.tasks_checked = coverage.gaps(), coverage.counts()
        self.unrunnable = coverage.unrunnable()
        self._asynchronous = len(coverage.asynchronous)
        self._groups = groups
        self.amend([])

    def amend(self, findings: Iterable[Finding]) -> None:
        """Replace the groups that these findings belong to, or add them as new ones."""
        for finding in findings:
            self._groups.put(finding)
        self.findings = Findings(sorted(self._groups.findings(silenced=False), key=_rank))
        self.silenced = self._groups.findings(silenced=True)
        self.unused_suppressions = self._groups.unused_suppressions()

    def pairs_in(self, finding: Finding) -> list[tuple[str, str]]:
        """Enough of the pairs that its ``count`` counts to name every call in them."""
        return list(self._groups.pairs[finding.group].listed) if finding.group else []

    def failing(self, strict: bool = False) -> list[Finding]:
        return [finding for finding in self.findings if strict or finding.severity == "error"]

    def passes(self, strict: bool) -> bool:
        return not self.failing(strict) and not (strict and self.unrunnable)

    @property
    def verdict(self) -> str:
        """One line that names the profile, and says how today's device would differ."""
        errors = self.failing()
        fragile = [f for f in self.findings if f.kind == "needs_reader_tracking"]
        races = sum(finding.kind in RACES for finding in errors)
        line = many(races, "race group") if races else "no races"
        if self.imported:
            line += " among the recorded accesses"
        else:
            line += f" under {self.profile}"
        if self._recording.incomplete:
            line = f"incomplete: {line} before the run stopped"
        elif not self._recording.finished:
            line += " before the run failed"
        parts = [line]
        if fragile:
            parts.append(f"{len(fragile)}{' more' if races else ''} on today's device")
        if others := len(errors) - races:
            parts.append(many(others, "other error"))
        if cautions := len(self.findings) - len(errors) - len(fragile):
            parts.append(many(cautions, "warning"))
        if self.silenced:
            total = sum(finding.count for finding in self.silenced)
            parts.append(f"{many(len(self.silenced), 'group')} silenced ({total:,} in all)")
        if self._asynchronous:
            parts.append(
                f"reads count from the last wait in {many(self._asynchronous, 'async task')}"
            )
        if self.unrunnable:
            parts.append(f"{many(len(self.unrunnable), 'kernel')} not run")
        recording = self._recording
        if len(recording.observations) > self._asynchronous or recording.interrupted_kernels:
            observed, declared = self.tasks_checked.values()
            parts.append(f"{many(observed, 'task')} observed, {declared:,} declared")
        if assumptions := self._recording.assumptions:
            parts.append(f"assuming {' and '.join(assumptions)}")
        return "; ".join(parts)

    def summary(self) -> list[str]:
        """The verdict, with all that qualifies it."""
        gaps = self.not_checked if self._recording.observations else ["; ".join(self.not_checked)]
        verdict, outgrown = one_line(self.verdict), self._groups.outgrown_suppressions().values()
        entries = [*map(one_line, outgrown), *self._idle_entries()]
        again = [verdict] * (len(self.not_checked) + len(entries) > _SCREENFUL)
        return [verdict, f"not checked: {join_lines(gaps, '  ')}", *entries, *again]

    def _idle_entries(self) -> list[str]:
        return list(map(matches_nothing, self.unused_suppressions))

    def assert_clean(self, strict: bool, failures: Sequence[str] = ()) -> None:
        __tracebackhide__ = True
        if failures or not self.passes(strict):
            shown = [
                *map(str, self.failing(strict)[:10]),
                *failures[:10],
                "\n".join(self.summary()),
            ]
            raise AssertionError("\n\n".join(shown))
        for caution in [*map(str, self.findings), *self.unrunnable, *self._idle_entries()]:
            warnings.warn(caution, FindingWarning, stacklevel=3)


def matches_nothing(suppression: object) -> str:
    return one_line(f"the suppression for {suppression} matches nothing")


def _rank(finding: Finding) -> tuple[int, ...]:
    """The likeliest real bugs come first. Among probable tiles, a rare pair is the odd one out."""
    tiles = finding.likely_tiles
    doubts = finding.severity != "error", not finding.confirmed, finding.basis == "declared"
    return *doubts, tiles, tiles and finding.count
