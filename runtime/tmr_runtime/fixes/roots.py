"""Gives races and unpinned uses their root: the line that lacks a dependency, or a pin."""

from collections.abc import Hashable

from tmr_runtime.calls.call import Task
from tmr_runtime.findings.finding import Finding, GroupKey, Role, Root, line_of
from tmr_runtime.findings.groups import Groups
from tmr_runtime.fixes.missing_edges import (
    Merger,
    MissingEdges,
    RacingPairs,
    missing_edges,
    unmended,
    with_edges,
)
from tmr_runtime.fixes.ordering import fewest_pins, ordering_fix
from tmr_runtime.order.graph import Graph
from tmr_runtime.order.reuse import OutputUse, Pins

# No edge mends these.
_OWN_FIX = (
    "not_landed",
    *("graph_built_first", "graph_boundary", "raw_pointer", "undeclared"),
    *("outside_handover", "not_a_notify", "weak_wait", "edge_would_hang"),
    *("launches_unordered", "chips_unordered"),
)
_MOST_TRIED = 8  # lines that lack a dependency, as the cause of an unpinned use
_MOST_STEPS = 2_000_000  # in proving that each fix is enough alone; later ones claim less


def blame_roots(
    graph: Graph,
    groups: Groups,
    pairs: RacingPairs,
    unpinned: dict[GroupKey, list[OutputUse]],
) -> None:
    shown = {finding.group: finding for finding in groups.findings(silenced=False)}
    if len(shown) < 2:
        return
    races = {
        key: shown[key]
        for key, kept in pairs.groups.items()
        if kept
        and key in shown
        and shown[key].cause not in _OWN_FIX
        and not (shown[key].likely_tiles or shown[key].root)
    }
    if graph.may_wait_for_later_tasks:
        races = {}  # edges that are each harmless might together close a circle of waits
    fragile = {key: races.pop(key) for key in list(races) if key.kind == "needs_reader_tracking"}
    _blame_edges(graph, groups, pairs, fragile, for_device=True)
    lacking = _blame_edges(graph, groups, pairs, races, for_device=False)
    unpinned = {key: uses for key, uses in unpinned.items() if key in shown}
    for root, edges in list(lacking.items())[:_MOST_TRIED] if unpinned else ():
        pins = _pins_with(graph, edges)
        for key, uses in list(unpinned.items()):
            if all(pins.protect(use.node, use.creator) for use in uses):
                groups.amend(key, root=root._replace(role=Role.CONSEQUENCE))
                del unpinned[key]
    _blame_pins(graph, groups, unpinned)


def _blame_edges(
    graph: Graph,
    groups: Groups,
    pairs: RacingPairs,
    races: dict[GroupKey, Finding],
    for_device: bool,
) -> dict[Root, list[MissingEdges]]:
    """Returns the edges that each root's fix adds, where it does so by explicit dependencies."""
    if not races:
        return {}
    preds = graph.untracked_preds if for_device else graph.preds
    config, merger = graph.recording.config, Merger(graph, preds)
    by_line: dict[Hashable, list[MissingEdges]] = {}
    for edge in merger.merged(missing_edges(preds, pairs, races)):
        by_line.setdefault(line_of(graph.call(edge.target)), []).append(edge)
    lacking = {}
    for number, (line, edges) in enumerate(by_line.items()):
        direct = list(dict.fromkeys(key for edge in edges for key in edge.direct))
        tags = list(dict.fromkeys(races[key].fix for key in direct))
        if all(races[key].cause == "write_only" for key in direct) and len(tags) == 1:
            root = Root((for_device, line), tags[0])
        else:
            fixes = []
            for edge in _examples(edges):
                edge.sources = merger.fewest_sources(edge.sources, edge.target)
                earlier = [task for task in map(graph.call, edge.sources) if isinstance(task, Task)]
                fixes.append(ordering_fix(earlier, graph.call(edge.target), config, for_device))
            root = Root((for_device, line), "; ".join(fixes))
            lacking[root] = edges
        members = {*direct, *(key for edge in edges for key in edge.indirect)}
        shared = set() if len(by_line) == 1 else members
        if shared and number * len(preds) < _MOST_STEPS:
            shared = unmended(preds, edges, pairs, members)
        for key in members:
            role = Role.CAUSE if key in edges[0].direct else Role.CONSEQUENCE
            groups.amend(key, root=root._replace(role=Role.SHARED if key in shared else role))
    return lacking


def _examples(edges: list[MissingEdges]) -> list[MissingEdges]:
    """The first, and each later one that shows a group which none before it does."""
    seen, examples = set[GroupKey](), []
    for edge in edges:
        if not seen.issuperset(edge.direct):
            seen.update(edge.direct)
            examples.append(edge)
    return examples


def _pins_with(graph: Graph, edges: list[MissingEdges]) -> Pins:
    pins = dict(graph.pins)
    for edge in edges:
        target = graph.call(edge.target)
        if isinstance(target, Task) and graph.recording.config.manual_scope == "bypass":
            in_time = [s for s in edge.sources if graph.call(s).scope.encloses(target.scope)]
            pins[edge.target] = (*pins.get(edge.target, ()), *in_time)
    return Pins(graph, with_edges(graph.preds, edges), pins)


def _blame_pins(graph: Graph, groups: Groups, unpinned: dict[GroupKey, list[OutputUse]]) -> None:
    """All that one scope leaves unpinned has one root, since one pin can hold all of it."""
    by_scope: dict[Hashable, dict[GroupKey, list[OutputUse]]] = {}
    for key, uses in unpinned.items():
        scope = uses[0].creator.scope
        where: Hashable = (scope.site, scope.site.callers) if scope.site else scope.number
        by_scope.setdefault(where, {})[key] = uses
    for where, members in by_scope.items():
        if len(members) > 1:
            uses = [use for uses in members.values() for use in uses]
            root = Root(
                ("pin", where), "; ".join(fewest_pins(graph.preds, uses, graph.recording.config))
            )
            for key in members:
                groups.amend(key, root=root)
