"""Lays each command's result out as text and tables."""

import collections
import json
from collections.abc import Iterator
from typing import Any

import attrs
from rich.table import Table

from tmr_orchestrations import (
    AdviceResult,
    CheckResult,
    CompareResult,
    ExploreResult,
    Figures,
    SizeResult,
)
from tmr_orchestrations.cli.terminal import one_line, table
from tmr_runtime import Config, Finding, Sizes, Stats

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


_MOST_IN_FULL, _FIRST_IN_FULL, _MOST_ROWS = 8, 3, 10


def advice(result: AdviceResult, show_all: bool) -> list[str | Table]:
    advice, page = result.advice, list[str | Table]([result.warning or ""])
    if show_all or result.plan or len(advice) <= _MOST_IN_FULL:
        return [*page, *map(str, advice), result.summary]
    counts = collections.Counter[tuple[str, str, str]]()
    for each in advice[_FIRST_IN_FULL:]:
        counts[each.kind, each.first.kernel, each.second.kernel] += each.count
    rows = [(*names, count) for names, count in counts.items()]
    page += map(str, advice[:_FIRST_IN_FULL])
    page.append(table(["next", "first", "second", "count"], rows[:_MOST_ROWS]))
    return [*page, f"--all explains all {len(advice):,} in full\n{result.summary}"]


_PER_RING = ("task_window", "heap", "dep_pool")


def sizes(result: SizeResult) -> list[str | Table]:
    """A bug comes before the sizes, since it matters more."""
    if not (result.minimum and result.safe and result.no_stall and result.any_heap_from):
        return [result.summary]
    settings = _PER_RING[:2] if result.runtime == "host_build_graph" else _PER_RING
    least = "minimum" if result.safe == result.minimum else "safe"
    columns = {"minimum": result.minimum, least: result.safe, "no stall": result.no_stall}
    cells: list[Sizes[Any]] = [*columns.values(), result.set_by["minimum"]]
    used = [ring for ring, scope in enumerate(result.set_by["minimum"].task_window) if scope]
    rows: list[tuple[object, ...]]
    rows = [(r, n, *(getattr(c, n)[r] for c in cells)) for r in used for n in settings]
    rows.append(("all", "tensormap_pool", *(column.tensormap_pool for column in cells)))
    headers = ["ring", "setting", *columns, "the minimum is set by"]
    promises = {
        "minimum": "which completes under every schedule",
        "safe": "at which no schedule overwrites anything that is still in use",
        "no stall": "at which the timed run never waits",
    }
    if not result.ok and not result.lifetimes:
        promises = dict.fromkeys(promises, "which is not confirmed")
    page: list[str | Table] = [
        table(headers, [(*row[:-1], row[-1] or "the least allowed") for row in rows]),
        *(_to_paste(n, promises[n], columns[n], result.runtime) for n in (least, "no stall")),
        "\n".join(_cautions(result)),
    ]
    is_sound = result.confirmed and not result.lifetimes
    return [*page, result.summary] if is_sound else [result.summary, *page]


def _to_paste(name: str, promise: str, sizes: Sizes[int], runtime: str) -> str:
    """As variables, and as a scene's ``runtime_env``."""
    values: dict[str, int | list[int]] = {setting: getattr(sizes, setting) for setting in _PER_RING}
    if runtime == "host_build_graph":
        values = {"task_window": sizes.task_window[0], "heap": sizes.heap[0]}
    variables = (
        f"PTO2_RING_{setting.upper()}={json.dumps(value).strip('[]').replace(' ', '')}"
        for setting, value in values.items()
    )
    scene = json.dumps({f"ring_{setting}": value for setting, value in values.items()})
    if sizes.tensormap_pool > Config().tensormap_pool:
        promise = f"given {sizes.tensormap_pool:,} TensorMap entries, which the device lacks"
    return f'{name}, {promise}:\n{" ".join(variables)}\n"runtime_env": {scene}'


def _cautions(result: SizeResult) -> Iterator[str]:
    """What a reader must know before pasting a value, or changing one."""
    if result.profile != "device":
        yield f"These hold under profile {result.profile}. For the device, pass --profile device."
    yield "A scene's runtime_env overrides the variables."
    if result.runtime == "host_build_graph":
        yield "host_build_graph takes one value for each, and any larger one works."
        return
    yield "Use each set whole: every dep_pool depends on the task_window of all rings. A larger"
    yield "window keeps more producers live, so after raising one the same pool can overflow."
    has_bug = result.lifetimes or result.safe != result.minimum
    if has_bug or (result.minimum and result.any_heap_from != list(result.minimum.heap)):
        yield "Do not round a heap up: because of how the ring wraps, a larger one can deadlock."
    if has_bug:
        yield "Until the bug is mended, another heap or a larger window can also corrupt results."
    else:
        yield f"Every heap from {','.join(map(str, result.any_heap_from or ()))} upwards completes."


def comparison(result: CompareResult, show_all: bool) -> list[str | Table]:
    most = None if show_all else _MOST_LISTED
    a, b = dict(_figures(result.a)), dict(_figures(result.b))
    rows = [(name, a.get(name, "-"), b.get(name, "-")) for name in a | b]
    page: list[str | Table] = [table(["", "A", "B"], rows)]
    if result.edges_added is not None:
        page.append(f"edges: {result.edges_added:,} added, {result.edges_removed:,} removed")
    if result.by_hazard:
        for changes in result.by_hazard, result.by_kernels[:most]:
            page.append(table([*changes[0]], [[*row.values()] for row in changes]))
        page.append(_more(len(result.by_kernels), most, "pairs of kernels"))
    page.append(_findings("B has these findings, and A does not:", result.findings_added, most))
    page.append(_findings("A has these findings, and B does not:", result.findings_removed, most))
    page.append(_rejections(result))
    sides = {"A": result.a, "B": result.b}
    verdicts = [one_line(f"{name}: {side.verdict}") for name, side in sides.items() if side.verdict]
    return [*page, "\n".join([result.summary, *verdicts])]


def _figures(side: Figures) -> Iterator[tuple[str, object]]:
    yield "profile", side.profile
    if side.edges is not None:
        yield "edges, if nothing retired", side.edges
    if stats := side.stats:
        yield "tasks", stats.tasks
        yield "critical path", duration(stats.critical_path)
        yield "makespan", duration(stats.makespan)
        yield "TensorMap lookups", stats.tensormap.lookups
        yield "entries visited", stats.tensormap.entries_visited
        yield "longest chain", stats.tensormap.longest_chain
        yield "peak entries", stats.tensormap.peak_entries
        yield "peak dep pool", max(ring.peak_dep_pool for ring in stats.rings)
        yield "peak spill pool", max(ring.peak_spill_pool for ring in stats.rings)
        in_accessors = stats.stalled_by_cause.get("accessor", 0)
        yield "stalled for room", duration(sum(stats.stalled_by_cause.values()) - in_accessors)
        yield "stalled in accessors", duration(in_accessors)
    if sizes := side.minimum:
        for name in "task_window", "heap", "dep_pool":
            yield f"minimum {name}", ",".join(map(str, getattr(sizes, name)))
        yield "minimum tensormap_pool", sizes.tensormap_pool


def _findings(heading: str, findings: list[Finding], most: int | None) -> str:
    lines = []
    for finding in findings[:most]:
        count = f" ({finding.count:,} like this)" if finding.count > 1 else ""
        lines.append(one_line(f"  {finding.severity}[{finding.kind}]: {finding.summary}{count}"))
    more = _more(len(findings), most, "groups")
    return "\n".join(filter(None, [heading, *lines, more])) if findings else ""


def _rejections(result: CompareResult) -> str:
    """One line for each line of source, with how many more calls it makes that are rejected."""
    by_line: dict[object, list[dict[str, str]]] = {}
    for row in result.rejected:
        by_line.setdefault((row["side"], row["site"] or row["call"]), []).append(row)
    lines = []
    for first, *others in by_line.values():
        more = f" (and {len(others):,} more there)" if others else ""
        lines.append(one_line(f"{first['side'].upper()} rejects {first['message']}{more}"))
    return "\n".join(lines)


def _more(count: int, most: int | None, what: str) -> str:
    return f"  and {count - most:,} more {what}; --all lists them" if most and count > most else ""
