"""How a run and a report read, for people and as JSON."""

import collections
from typing import Any

import attrs
from rich.table import Table

from tmr_actors.emulator import Run
from tmr_orchestrations.cli.terminal import table
from tmr_orchestrations.targets.loading import Target
from tmr_orchestrations.targets.scenarios import raised_at
from tmr_runtime.base.errors import FatalError, KernelError
from tmr_runtime.base.wording import many
from tmr_runtime.findings.fields import error_fields, finding_fields
from tmr_runtime.findings.finding import RACES, Finding
from tmr_runtime.findings.report import Report
from tmr_runtime.record.stats import Stats

_MOST_IN_FULL = 8
_MOST_LISTED = 8


def run_fields(target: Target, run: Run, mismatch: Exception | None) -> dict[str, Any]:
    verifiable = target.has_reference and not run.error
    return {
        "profile": target.settings.config.profile_name,
        "tasks": run.stats.tasks,
        "verified": not mismatch if verifiable else None,
        "mismatch": mismatch and _explain(mismatch),
        "error": run.error and error_fields(run.error),
        "findings": None,
        "schedule": run.schedule,
        "unkept_holds": run.unkept_holds,
        "stats": attrs.asdict(run.stats),
    }


def report_fields(report: Report) -> dict[str, Any]:
    return {
        "findings": list(map(finding_fields, report.findings)),
        "silenced": list(map(finding_fields, report.silenced)),
        "unused_suppressions": list(map(str, report.unused_suppressions)),
        "verdict": report.verdict,
        "not_checked": report.not_checked,
    }


def outcome(target: Target, run: Run, mismatch: Exception | None) -> str:
    """How one run ended, with the cause and the replay if it failed."""
    lines = [f"this program did not allow the hold: {hold}" for hold in run.unkept_holds]
    if failure := run.error or mismatch:
        lines.append(f"{'error' if run.error else 'wrong result'}: {_explain(failure)}")
        if run.schedule != "live":
            lines.append(f"  replay --schedule {run.schedule}")
    return "\n".join([*lines, status(target, run, mismatch)])


def status(target: Target, run: Run, mismatch: Exception | None) -> str:
    """How one run ended, in a line."""
    profile = target.settings.config.profile_name
    title = f"{target.title}, {many(run.stats.tasks, 'task')}, profile {profile}"
    if run.error:
        return f"failed: {title}"
    if mismatch:
        return f"failed verification: {title}"
    if target.has_reference:
        return f"verified: {title}"
    return f"finished, with no reference to compare: {title}"


def statistics(stats: Stats) -> list[Table]:
    sources = ", ".join(f"{count:,} {source}" for source, count in stats.edges_by_source.items())
    stalls = ", ".join(f"{_time(ns)} on {cause}" for cause, ns in stats.stalled_by_cause.items())
    tensormap = stats.tensormap
    totals = [
        ("tasks", f"{stats.tasks:,}"),
        ("live edges", f"{stats.edges:,}: {sources}"),
        ("makespan", _time(stats.makespan)),
        ("critical path", f"{_time(stats.critical_path)} in kernels"),
        (
            "core use",
            ", ".join(f"{use:.1%} {kind.upper()}" for kind, use in stats.core_use.items()),
        ),
        ("stalled", stalls or "never"),
        (
            "TensorMap",
            f"peak {tensormap.peak_entries:,} entries, longest chain {tensormap.longest_chain:,}, "
            f"{tensormap.entries_visited:,} visited",
        ),
    ]
    rings = [
        (number, *attrs.astuple(ring)[:-1], _time(ring.stalled_time))
        for number, ring in enumerate(stats.rings)
        if ring.tasks
    ]
    headers = [
        "ring",
        "tasks",
        "peak slots",
        "peak heap",
        "peak pool",
        "spill",
        "stalls",
        "stalled",
    ]
    return [table(["", ""], totals), *([table(headers, rings)] if rings else [])]


def findings(report: Report, show_all: bool) -> list[str | Table]:
    """Each finding in full, or when there are many, a summary that fits one screen."""
    found = report.findings
    if show_all or len(found) <= _MOST_IN_FULL:
        return [*map(str, found), _tiles_note(report)]
    totals = collections.Counter[str]()
    for finding in found:
        totals[finding.kind] += finding.count
    rows = [
        (f.kind, f.first.kernel, f.second.kernel, f.tensor, f.count) for f in found[:_MOST_LISTED]
    ]
    return [
        table(["likeliest first", "first", "second", "tensor", "count"], rows),
        f"and {len(found) - len(rows):,} more groups; --all explains each in full\n"
        f"in all: {', '.join(f'{count:,} {kind}' for kind, count in totals.items())}",
        _tiles_note(report) or "--write-suppressions FILE starts a file that silences groups",
    ]


def _tiles_note(report: Report) -> str:
    lines = []
    if tiles := [finding for finding in report.findings if finding.likely_tiles]:
        lines += [
            f"Not known to be bugs: {many(len(tiles), 'race group')} ({_pairs(tiles):,} pairs).",
            "Most are probably disjoint tiles picked by scalars, or atomic updates.",
        ]
    if report.imported and report.findings:
        lines.append(
            "A deps.json hides tiles picked by scalars, atomics, and heap reuse in manual scopes: "
            "each can look like a race."
        )
    advice = "To triage: --write-suppressions FILE, edit it, then --suppress FILE."
    return "\n".join([*lines, advice]) if lines else ""


def _pairs(found: list[Finding]) -> int:
    return sum(finding.count for finding in found if finding.kind in RACES)


def _explain(error: Exception) -> str:
    if isinstance(error, FatalError):
        return str(error)
    if isinstance(error, KernelError):
        return f"{error}{raised_at(error.__cause__ or error)}"
    text = str(error).strip()
    if not (isinstance(error, AssertionError) and text):
        text = error_fields(error)["message"]
    return text + raised_at(error)


def _time(ns: int) -> str:
    return f"{ns / 1e6:,.2f} ms" if ns >= 1e6 else f"{ns / 1e3:.1f} µs"
