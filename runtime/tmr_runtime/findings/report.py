"""The checker's report, and its verdict: never "clean" without saying of what."""

import warnings
from collections.abc import Sequence

import attrs

from tmr_runtime.base.wording import many
from tmr_runtime.findings.finding import RACES, Finding
from tmr_runtime.findings.suppression import Suppression


class FindingWarning(UserWarning):
    """A finding that fails a run only under ``strict``."""


@attrs.frozen
class Report:
    profile: str
    findings: list[Finding]  # the likeliest real bugs first
    silenced: list[Finding]
    unused_suppressions: list[Suppression]
    not_checked: list[str]
    imported: bool = False
    finished: bool = True

    def failing(self, strict: bool = False) -> list[Finding]:
        return [finding for finding in self.findings if strict or finding.severity == "error"]

    def with_finding(self, finding: Finding) -> "Report":
        """This report, and a finding that only exploration made."""
        names = finding.kind, finding.first.kernel, finding.second.kernel, None
        unused = [entry for entry in self.unused_suppressions if not entry.matches(*names)]
        if unused == self.unused_suppressions:
            return attrs.evolve(self, findings=ranked([*self.findings, finding]))
        return attrs.evolve(self, silenced=[*self.silenced, finding], unused_suppressions=unused)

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
            line += f" under {self.profile}" + ("" if self.finished else " before the run failed")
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
        return "; ".join(parts)

    def summary(self) -> list[str]:
        """The verdict, with all that qualifies it."""
        return [self.verdict, f"not checked: {'; '.join(self.not_checked)}", *self._idle_entries()]

    def _idle_entries(self) -> list[str]:
        return [f"the suppression for {s} matches nothing" for s in self.unused_suppressions]

    def assert_clean(self, strict: bool, failures: Sequence[str] = ()) -> None:
        __tracebackhide__ = True
        failing = self.failing(strict)
        if failing or failures:
            shown = [*map(str, failing[:10]), *failures[:10], "\n".join(self.summary())]
            raise AssertionError("\n\n".join(shown))
        for caution in [*map(str, self.findings), *self._idle_entries()]:
            warnings.warn(caution, FindingWarning, stacklevel=3)


def ranked(findings: Sequence[Finding]) -> list[Finding]:
    """The likeliest real bugs first. Among probable tiles, a rare pair is the odd one out."""
    return sorted(
        findings,
        key=lambda f: (
            f.severity != "error",
            not f.confirmed,
            f.likely_tiles,
            f.likely_tiles and f.count,
        ),
    )
