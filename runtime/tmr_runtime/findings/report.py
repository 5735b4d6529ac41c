"""What came of one run, and the checker's report: never "clean" without saying of what."""

import functools
import warnings
from collections.abc import Iterable, Sequence
from typing import Any, Literal

import attrs

from tmr_runtime.base.errors import Gap, IncompleteError, briefs, paragraphs
from tmr_runtime.base.wording import html_table, join_lines, many, one_line, shortened
from tmr_runtime.calls.call import Accessor, Task, by_launch
from tmr_runtime.edges.dependencies import Edge, edges_of
from tmr_runtime.findings.coverage import Coverage, gaps_of
from tmr_runtime.findings.finding import Finding, Findings
from tmr_runtime.findings.groups import Groups
from tmr_runtime.findings.rules import RACES, RULES, unaccepted
from tmr_runtime.memory.externals import TensorSpec
from tmr_runtime.record.recording import Recording
from tmr_runtime.record.stats import Stats
from tmr_runtime.tensors.dtypes import Array
from tmr_runtime.tensors.tensor import Buffer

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
        return [*self.limits, *briefs(self.incomplete), *briefs(self.accepted)]

    def pairs_in(self, finding: Finding) -> list[tuple[str, str]]:
        """Enough of the pairs that its ``count`` counts to name every call in them."""
        return list(self._groups.pairs[finding.group].listed) if finding.group else []

    def launches_in(self, finding: Finding) -> set[int]:
        """Those that have a call in its group."""
        names = (name for pair in self.pairs_in(finding) for name in pair)
        sides = (
            side.launch or 0 for side in (finding.first, finding.second) if side.name != "the host"
        )
        return {*sides, *(self._launches[name] for name in names if name in self._launches)}

    @functools.cached_property
    def _launches(self) -> dict[str, int]:
        calls = (call for call in self._recording.calls if isinstance(call, Task | Accessor))
        own = {f"l{launch.number}": launch.number for launch in self._recording.launches}
        return own | {call.name: call.scope.launch for call in calls}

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
        nothing = "nothing found so far" if self.incomplete else "no races"
        line = many(races, "race group") if races else many(others, "error") if others else nothing
        if self.imported:
            line += " among the recorded accesses"
        else:
            line += f" under {self.profile}"
        if not self._recording.finished:
            line += f" before the run {'stopped' if self._recording.was_stopped else 'failed'}"
        if others and not races:
            rule = RULES[errors[0].kind].help.removesuffix(".")
            line += f"{', such as this' * (others > 1)}: {rule[0].lower()}{rule[1:]}"
        parts = [line]
        if self.incomplete:
            parts = [line, "incomplete"] if errors else [f"incomplete: {line}"]
        if fragile:
            parts.append(f"{len(fragile)}{' more' if races else ''} on today's device")
        if others and races:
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
        if recording.skips_reference:
            parts.append("results not compared")
        if assumptions := self._recording.assumptions:
            parts.append(f"assuming {' and '.join(assumptions)}")
        return "; ".join(parts)

    def summary(self) -> list[str]:
        """The verdict, with all that qualifies it but the causes that make it incomplete."""
        each = [*self.limits, *(f"{line} (accepted)" for line in briefs(self.accepted))]
        gaps = each if self._recording.observations else ["; ".join(each)]
        verdict, outgrown = one_line(self.verdict), self._groups.outgrown_suppressions().values()
        entries = [*map(one_line, outgrown), *self._idle_entries()]
        again = [verdict] if len(each) + len(entries) > _SCREENFUL else []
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


@attrs.define(eq=False, repr=False, slots=False)
class Result:
    """A run that has ended.

    Attributes:
        value: what the orchestration returned.
        stats: what the run measured.
        schedule: a token that replays it, or ``"live"``.
        unkept_holds: the holds of its token that this program did not allow.
        incomplete: the causes that keep it from covering its whole program, if there are any.
        warnings: under the device profile, the types and settings that the device would not take.

    After ``check=False``, whatever needs the checker raises ``RuntimeError``.
    """

    value: Any
    stats: Stats
    schedule: str
    unkept_holds: list[str]
    warnings: list[str]
    incomplete: list[Gap] = attrs.field(factory=list, kw_only=True)
    # The rest is for analyses. ``emulate`` raises an error instead of returning it.
    arrays: dict[str, Array]  # those among the arguments, by parameter
    recording: Recording
    error: Any = None  # the exception that ended the run
    was_compared: bool = False  # with a reference, or by a verifier
    mismatch: Exception | None = None  # what its verification raised
    report: Report | None = None
    later_failures: list[tuple[str, Exception]] = attrs.Factory(list)  # of reruns, by schedule
    stats_by_launch: dict[int, Stats] = attrs.Factory(dict)
    leftovers: dict[Buffer, TensorSpec] = attrs.Factory(dict)  # as ``Memory`` has them

    @property
    def failure(self) -> Exception | None:
        """The fault of the program that the run showed. Being stopped is a gap, and no fault."""
        return None if isinstance(self.error, IncompleteError) else self.error or self.mismatch

    @property
    def findings(self) -> list[Finding]:
        """One for each group, the likeliest real bugs first."""
        return self._report("findings").findings

    @property
    def silenced(self) -> list[Finding]:
        """The groups that the suppression file matched."""
        return self._report("findings").silenced

    @property
    def verdict(self) -> str:
        """What was found, under which profile, and what was not checked."""
        return self._report("verdict").in_full()

    @functools.cached_property
    def edges(self) -> list[Edge]:
        """The graph as if nothing retired, which is the same under every schedule."""
        self._report("edges")
        launches = by_launch(self.recording.calls).values()
        return [edge for calls in launches for edge in edges_of(calls, self.recording.config)]

    def assert_clean(self, strict: bool = False) -> None:
        """Raise ``AssertionError`` for errors or an incomplete check, and warn of each warning.

        With ``strict``, warnings raise too.
        """
        __tracebackhide__ = True
        self._report("findings").assert_clean(strict)

    def __repr__(self) -> str:
        verdict = self.report.verdict if self.report else "not checked"
        value = shortened(" ".join(repr(self.value).split()), 40)
        return f"<Result value={value}, {self.stats.tasks} tasks, {shortened(verdict)}>"

    def _repr_html_(self) -> str:
        if self.report and self.findings:
            return Findings(self.findings).as_html(self.verdict)
        rows = [("value", shortened(repr(self.value))), ("tasks", self.stats.tasks)]
        return html_table([], rows, self.verdict if self.report else "not checked")

    def _report(self, wanted: str) -> Report:
        if self.report is None:
            raise RuntimeError(
                f"nothing was checked or kept, so this run has no {wanted}: it had check=False"
            )
        return self.report
