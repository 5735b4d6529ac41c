"""What came of one run."""

import functools
from typing import Any

import attrs

from tmr_runtime.base.errors import IncompleteError
from tmr_runtime.base.gaps import Gap
from tmr_runtime.base.lines import shortened
from tmr_runtime.base.tables import html_table
from tmr_runtime.edges.dependencies import Edge, edges_of
from tmr_runtime.findings.finding import Finding, Findings
from tmr_runtime.findings.report import Report
from tmr_runtime.record.recording import Recording
from tmr_runtime.record.stats import Stats
from tmr_runtime.tensors.dtypes import Array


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
        return list(edges_of(self.recording.calls, self.recording.config))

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
