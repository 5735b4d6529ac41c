"""``check``'s ``report``: logs each run to a scratch file, and makes the page from that."""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol, TypeVar

import attrs

from tmr_actors.emulator import Settings
from tmr_actors.instruments.protocol import Instrument
from tmr_actors.programs.protocol import Program
from tmr_orchestrations.targets.options import UsageError
from tmr_runtime.calls.call import Accessor, Call, Task
from tmr_runtime.dispatch.handovers import UnitWait
from tmr_runtime.exports.export import write_page
from tmr_runtime.exports.html.context import Context
from tmr_runtime.findings.finding import Finding


class _Checked(Protocol):
    @property
    def ok(self) -> bool: ...
    @property
    def findings(self) -> list[Finding]: ...
    @property
    def verdict(self) -> str: ...


C = TypeVar("C", bound=_Checked)


class _Sites(Instrument):
    """A run's own sites know where their files are, which its log does not say."""

    def __init__(self) -> None:
        self.by_text: dict[str, str] = {}

    def add(self, *sites: str | None) -> None:
        self.by_text.update((site, site) for site in sites if site)

    def call_accepted(self, call: Call) -> None:
        if isinstance(call, Task | Accessor):
            self.add(call.site)

    call_failed = call_accepted

    def unit_waiting(self, task: Task, unit: int, core: int, wait: UnitWait) -> None:
        self.add(wait.line)


def check_and_report(
    runs: Sequence[tuple[Program, Settings]], check: Callable[[Program, Settings], C], page: Path
) -> list[C]:
    """Check each run. A page shows one, so of several chips it shows the first of the worst."""
    if page.is_dir() or not page.absolute().parent.is_dir():  # say so before a long run
        raise UsageError(f"--report {page} must name a file in a folder that exists")
    with tempfile.TemporaryDirectory(prefix="tmr-report-") as scratch:
        logs, sites = [Path(scratch, f"{chip}.jsonl") for chip in range(len(runs))], _Sites()
        results = []
        for (program, settings), log in zip(runs, logs, strict=True):
            watchers = [*settings.instruments, sites]
            logged = attrs.evolve(settings, report_log=log, instruments=watchers)
            results.append(check(program, logged))
        shown = min(range(len(runs)), key=lambda n: (results[n].ok, not results[n].findings))
        for finding in results[shown].findings:
            sites.add(finding.first.site, finding.first.line)
            sites.add(finding.second.site, finding.second.line)
        notes = _of_other_chips(results, shown)
        write_page(logs[shown], page, Context(runs[shown][0].title, notes, sites.by_text))
    return results


def _of_other_chips(results: Sequence[_Checked], shown: int) -> list[str]:
    notes = [f"this page shows --chip {shown}, of {len(results)} runs"] * (len(results) > 1)
    return notes + [
        f"--chip {chip} {'passed' if result.ok else 'failed'}: {result.verdict}"
        for chip, result in enumerate(results)
        if chip != shown
    ]
