"""The order that a program needs: the fewest edges that imply all its ordered conflicts.

Any graph that orders these pairs is free of new races, however else it differs from the run's own.
"""

from collections.abc import Mapping

from tmr_runtime.advice.study import Study
from tmr_runtime.calls.call import Task
from tmr_runtime.checks.happens_before.graph import Graph, Preds
from tmr_runtime.checks.happens_before.ordering import Ordering
from tmr_runtime.checks.happens_before.pages import Pages, add_node, as_pages
from tmr_runtime.checks.roots.edges import latest
from tmr_runtime.record.accesses import WRITE, Access, Mode
from tmr_runtime.regions.lookup.index import RegionIndex
from tmr_runtime.regions.overlap import covers, overlaps

_History = dict[object, dict[Mode, RegionIndex[Pages]]]


def needs_by_rules(study: Study, accesses: Mapping[int, list[Access]]) -> dict[bool, Preds]:
    """For each of the study's rule sets. Pairs that race under it are left out."""
    graph = study.graph
    needs = device_needs = _needed_preds(graph, graph.preds, accesses)
    if graph.untracked_preds != graph.preds:
        device_needs = _needed_preds(graph, graph.untracked_preds, accesses)
    return {for_device: device_needs if for_device else needs for for_device in study.rule_sets}


def _needed_preds(graph: Graph, preds: Preds, accesses: Mapping[int, list[Access]]) -> Preds:
    needs: Preds = [()] * len(preds)
    given, needed = Ordering(preds), Ordering(needs)
    history: _History = {}
    gate = None  # the last accessor that must wait: all later calls follow it for free
    for node, call in graph.steps():
        places = dict.fromkeys((*access.place(), access.mode) for access in accesses[node])
        rivals = as_pages([] if gate is None else [gate])
        for storage, region, mode in places:
            indices = history.get(storage, {})
            for index in (indices[m] for m in indices if mode is WRITE or m is not mode):
                for other, pages in index.near(region):
                    if overlaps(region, other):
                        _meet(given, node, pages, rivals, mode is WRITE and covers(region, other))
                        if not pages:
                            index.remove(other)
        needs[node] = tuple(latest(needed, rivals))
        if isinstance(call, Task):
            for storage, region, mode in places:
                index = history.setdefault(storage, {}).setdefault(mode, RegionIndex())
                add_node(index.values.get(region) or index.add(region, {}), node)
        elif needs[node] not in ((), (gate,)):
            gate = node
    return needs


def _meet(given: Ordering, node: int, pages: Pages, rivals: Pages, shields: bool) -> None:
    """Add those of ``pages`` that precede ``node``. If it ``shields`` them, they are forgotten."""
    for page, members in list(pages.items()):
        racing = given.unordered(node, page, members)
        rivals[page] = rivals.get(page, 0) | members ^ racing
        if shields and racing:
            pages[page] = racing
        elif shields:
            del pages[page]
