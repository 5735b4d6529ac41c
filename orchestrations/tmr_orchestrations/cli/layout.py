"""Lays results out as paragraphs and tables."""

import collections

import attrs
from rich.table import Table

from tmr_orchestrations import CheckResult, ExploreResult
from tmr_orchestrations.cli.terminal import one_line, table
from tmr_runtime import Stats

_MOST_LISTED = 8
_ROWS, _FIXES = 5, 2  # in the summary of a longer report


def many(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def statistics(stats: Stats) -> list[Table]:
    sources = ", ".join(f"{count:,} {source}" for source, count in stats.edges_by_source.items())
    stalls = ", ".join(f"{duration(ns)} on {cause}" for cause, ns in stats.stalled_by_cause.items())
    peak, chain, _, visited = attrs.astuple(stats.tensormap)
    totals = {
        "tasks": f"{stats.tasks:,}",
        "live edges": f"{stats.edges:,}: {sources}",
        "makespan": duration(stats.makespan),
        "critical path": f"{duration(stats.critical_path)} in kernels",
        "core use": ", ".join(f"{use:.1%} {kind.upper()}" for kind, use in stats.core_use.items()),
        "stalled": stalls or "never",
        "TensorMap": f"peak {peak:,} entries, longest chain {chain:,}, {visited:,} visited",
    }
    rings = [
        (number, *attrs.astuple(ring)[:-1], duration(ring.stalled_time))
        for number, ring in enumerate(stats.rings)
        if ring.tasks
    ]
    peaks = "peak slots", "peak heap", "peak pool", "spill"
    by_ring = [table(["ring", "tasks", *peaks, "stalls", "stalled"], rings)] if rings else []
    return [table(["", ""], list(totals.items())), *by_ring]


def findings(result: CheckResult, show_all: bool) -> list[str | Table]:
    """Each root cause in full, or when there are many, a summary that fits one screen."""
    found, causes = result.findings, result.root_causes
    if show_all or len(causes) <= _MOST_LISTED:
        shown = [each.with_source() for each in (found if show_all else causes)]
        return [result.headline, *shown, _tiles_note(result), result.summary]
    totals = collections.Counter[str]()
    for finding in found:
        totals[finding.kind] += finding.count
    leads = [cause.findings[0] for cause in causes[:_ROWS]]
    rows = [(f.kind, f.first.kernel, f.second.kernel, f.tensor, f.count) for f in leads]
    fixes = [f"fix {n}: {one_line(cause.fix)}" for n, cause in enumerate(causes[:_FIXES], 1)]
    return [
        result.headline,
        table(["likeliest first", "first", "second", "tensor", "count"], rows),
        f"and {len(found) - _ROWS:,} more groups; --all explains each in full\n"
        f"in all: {', '.join(f'{count:,} {kind}' for kind, count in totals.items())}",
        "\n".join(fixes),
        _tiles_note(result) or "--write-suppressions FILE starts a file that silences groups",
        result.summary,
    ]


def outcomes(result: ExploreResult) -> str:
    distinct, failures = len(result.outcomes), len(result.failures)
    lines = [f"seeded schedules, after the check and its witnesses: {result.runs:,}"]
    lines.append(f"distinct outcomes: {distinct:,}; kinds of failure: {failures:,}")
    commonest = sorted(result.outcomes, key=lambda outcome: -outcome.count)[:5]
    lines += [f"  {o.count:5,} like --schedule {o.schedule}" for o in commonest if distinct > 1]
    return "\n".join(lines)


def _tiles_note(result: CheckResult) -> str:
    lines = []
    if tiles := [finding.count for finding in result.findings if finding.likely_tiles]:
        lines += [
            f"Not known to be bugs: {many(len(tiles), 'race group')} ({sum(tiles):,} pairs).",
            "Most are probably disjoint tiles picked by scalars, or atomic updates.",
        ]
    if result.reads_without_writer is not None and result.findings:
        hidden = "tiles picked by scalars, atomics, and heap reuse in manual scopes"
        lines.append(f"A deps.json hides {hidden}: each can look like a race.")
    advice = "To triage: --write-suppressions FILE, edit it, then --suppress FILE."
    if result.incomplete:
        advice = "First make the check complete: observing each kernel may well remove them."
    return "\n".join([*lines, advice]) if lines else ""


def duration(ns: int) -> str:
    return f"{ns / 1e6:,.2f} ms" if ns >= 1e6 else f"{ns / 1e3:.1f} µs"
