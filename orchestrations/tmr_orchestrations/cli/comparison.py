"""Lays a comparison out, side by side."""

from collections.abc import Iterator

from rich.table import Table

from tmr_orchestrations import CompareResult, Figures
from tmr_orchestrations.cli.layout import duration
from tmr_orchestrations.cli.terminal import one_line, table
from tmr_runtime import Finding

_MOST_LISTED = 8


def page_of(result: CompareResult, show_all: bool) -> list[str | Table]:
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
        count = f" ({finding.count:,} like this)" * (finding.count > 1)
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
        more = f" (and {len(others):,} more there)" * bool(others)
        lines.append(one_line(f"{first['side'].upper()} rejects {first['message']}{more}"))
    return "\n".join(lines)


def _more(count: int, most: int | None, what: str) -> str:
    return f"  and {count - most:,} more {what}; --all lists them" if most and count > most else ""
