"""What ``emulate`` returns."""

import functools
from typing import Any

from tmr_actors.emulator import Run
from tmr_runtime.edges.dependencies import Edge, edges_of
from tmr_runtime.findings.finding import Finding
from tmr_runtime.findings.report import Report
from tmr_runtime.record.stats import Stats


class Result:
    """A finished run.

    Attributes:
        value: what the orchestration returned.
        stats: what the run measured.
        schedule: a token that replays it, or ``"live"``.
        unkept_holds: the holds of its token that this program did not allow.

    After ``check=False``, all that needs the checker raises ``RuntimeError``.
    """

    def __init__(self, run: Run) -> None:
        self.value: Any = run.value
        self.stats: Stats = run.stats
        self.schedule: str = run.schedule
        self.unkept_holds: list[str] = run.unkept_holds
        self._run = run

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
        return "\n".join(self._report("verdict").summary())

    @functools.cached_property
    def edges(self) -> list[Edge]:
        """The graph as if nothing retired, which is the same under every schedule."""
        self._report("edges")
        assert self._run.recording
        return list(edges_of(self._run.recording.calls, self._run.recording.config))

    def assert_clean(self, strict: bool = False) -> None:
        """Raise ``AssertionError`` for error findings, and warn of each warning.

        With ``strict``, warnings raise too.
        """
        __tracebackhide__ = True
        self._report("findings").assert_clean(strict)

    def __repr__(self) -> str:
        verdict = self._run.report.verdict if self._run.report else "not checked"
        return f"<Result value={self.value!r}, {self.stats.tasks} tasks, {verdict}>"

    def _report(self, wanted: str) -> Report:
        if self._run.report is None:
            raise RuntimeError(
                f"nothing was checked or kept, so this run has no {wanted}: it had check=False"
            )
        return self._run.report
