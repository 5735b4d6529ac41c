"""Finds few edges that together order every racing pair.

Calls are taken in order. Each gets an edge from the latest of its rivals that the graph, with the
edges added so far, still leaves unordered. Races further down then often need none of their own.
"""

from collections.abc import Collection, Iterator

import attrs

from tmr_runtime.checks.happens_before.graph import Preds
from tmr_runtime.checks.happens_before.ordering import Ordering
from tmr_runtime.checks.happens_before.pages import Pages, as_pages, last_in
from tmr_runtime.findings.finding import GroupKey

_MOST_KEPT = 200_000


class RacingPairs:
    """Which nodes race in each group, in bulk. Past a limit, a group is left to stand alone."""

    def __init__(self) -> None:
        self.groups: dict[GroupKey, list[tuple[int, int, int]] | None] = {}
        self._room = _MOST_KEPT

    def add(self, group: GroupKey, second: int, firsts: Pages) -> None:
        if (kept := self.groups.setdefault(group, [])) is not None:
            kept += [(second, page, members) for page, members in firsts.items()]
            self._room -= len(firsts)
            if self._room < 0:
                self.groups[group], self._room = None, self._room + len(kept)


@attrs.define(eq=False)
class MissingEdges:
    """From each of ``sources`` to ``target``."""

    sources: list[int]
    target: int
    direct: list[GroupKey]  # the groups in which these very pairs race
    indirect: list[GroupKey] = attrs.Factory(list)  # those whose first pair they order


def missing_edges(
    preds: Preds, pairs: RacingPairs, groups: Collection[GroupKey]
) -> list[MissingEdges]:
    """By target. Every group is direct for some of them, or else indirect for just one."""
    rivals: dict[int, list[tuple[GroupKey, int, int]]] = {}
    for group in groups:
        for second, page, firsts in pairs.groups[group] or ():
            rivals.setdefault(second, []).append((group, page, firsts))
    mended, edges = list(preds), dict[int, MissingEdges]()
    ordering = Ordering(mended)
    for node in sorted(rivals):
        left: dict[int, int] = {}
        for _, page, firsts in rivals[node]:
            left[page] = left.get(page, 0) | firsts
        if sources := latest(ordering, {p: ordering.unordered(node, p, left[p]) for p in left}):
            needed = as_pages(sources)
            direct = [group for group, page, firsts in rivals[node] if firsts & needed.get(page, 0)]
            edges[node] = MissingEdges(sources, node, list(dict.fromkeys(direct)))
            mended[node] += tuple(sources)
            ordering.forget(node)
    direct_somewhere = {group for each in edges.values() for group in each.direct}
    for group in groups:
        if group not in direct_somewhere:
            second, page, firsts = (pairs.groups[group] or [])[0]
            path = path_back(mended, ordering, last_in(page, firsts), second)
            target = next(node for node, pred in path if pred not in preds[node])
            edges[target].indirect.append(group)
    return list(edges.values())


def unmended(
    preds: Preds, edges: list[MissingEdges], pairs: RacingPairs, groups: Collection[GroupKey]
) -> set[GroupKey]:
    """Those of ``groups`` that would still race with only these edges added."""
    ordering = Ordering(with_edges(preds, edges))
    return {g for g in groups if any(ordering.unordered(*kept) for kept in pairs.groups[g] or ())}


def with_edges(preds: Preds, edges: list[MissingEdges]) -> Preds:
    mended = list(preds)
    for edge in edges:
        mended[edge.target] += tuple(edge.sources)
    return mended


def latest(ordering: Ordering, pages: Pages) -> list[int]:
    """Those of some nodes that are ordered before none of the others, in order."""
    found: list[int] = []
    for page in sorted(pages, reverse=True):
        members = pages[page]
        for node in found:
            members = members and ordering.unordered(node, page, members)
        while members:
            found.append(last_in(page, members))
            members = ordering.unordered(found[-1], page, members ^ 1 << members.bit_length() - 1)
    return found[::-1]


def path_back(preds: Preds, ordering: Ordering, first: int, node: int) -> Iterator[tuple[int, int]]:
    """Each edge of a chain from ``first`` to ``node``, the last one first."""
    while node != first:
        pred = next(p for p in preds[node] if p == first or ordering.is_before(first, p))
        yield node, pred
        node = pred
