"""Sets of nodes, and which of those come before another, in memory linear in the graph.

Nodes are taken in pages, and a set of those of one page is the bits of an int.

A node's ancestors in a page are worked out only when asked for, and remembered so that the next
question, which is usually about a near descendant, takes a step or two.
"""

import itertools
from collections.abc import Iterable, Iterator

PAGE = 1024

Preds = list[tuple[int, ...]]  # by node. A node's predecessors all come before it.
Pages = dict[int, int]  # No page of it is empty.


def as_pages(nodes: Iterable[int]) -> Pages:
    pages: Pages = {}
    for node in nodes:
        add_node(pages, node)
    return pages


def add_node(pages: Pages, node: int) -> None:
    page, bit = divmod(node, PAGE)
    pages[page] = pages.get(page, 0) | 1 << bit


def add_to(pages: Pages, others: Pages) -> None:
    for page, members in others.items():
        pages[page] = pages.get(page, 0) | members


def without(pages: Pages, others: Pages) -> Pages:
    return {page: left for page, own in pages.items() if (left := own ^ own & others.get(page, 0))}


def nodes_in(pages: Pages) -> Iterator[int]:
    for page, members in pages.items():
        while members:
            yield last_in(page, lowest := members & -members)
            members ^= lowest


def last_in(page: int, members: int) -> int:
    return page * PAGE + members.bit_length() - 1


class Ordering:
    def __init__(self, preds: Preds) -> None:
        self._preds = preds
        self._known: dict[int, dict[int, int]] = {}  # by page, then by node
        self._size = 0
        # A node with thousands of predecessors is asked about as often, so their last page is kept.
        self._latest: tuple[tuple[int, ...], int] = (), -1
        self._limit = 2 * len(preds) + 100_000

    def unordered(self, node: int, page: int, members: int) -> int:
        """Those of ``members``, in ``page``, that are not ordered before ``node``."""
        preds = self._preds[node]
        if len(preds) <= 8:  # most conflicts have an edge of their own
            first = page * PAGE
            for pred in preds:
                if 0 <= pred - first < PAGE:
                    members &= ~(1 << pred - first)
        return members and members & ~self._ancestors(node, page)

    def unordered_among(self, node: int, pages: Pages) -> Pages:
        if (preds := self._preds[node]) is not self._latest[0]:
            self._latest = preds, max(preds, default=-1) // PAGE
        latest = self._latest[1]
        return {
            page: left
            for page, members in pages.items()
            if (left := members if page > latest else self.unordered(node, page, members))
        }

    def is_before(self, earlier: int, later: int) -> bool:
        page, bit = divmod(earlier, PAGE)
        return earlier < later and not self.unordered(later, page, 1 << bit)

    def forget(self, node: int) -> None:
        """Call this after adding to its predecessors. No later node may have been asked about."""
        for known in self._known.values():
            known.pop(node, None)

    def _ancestors(self, target: int, page: int) -> int:
        if self._size > self._limit:
            self._forget_older_half()
        known = self._known.setdefault(page, {})
        before, first = len(known), page * PAGE
        stack = [target]
        while stack:
            node = stack.pop()
            if node in known:
                continue
            preds = [pred for pred in self._preds[node] if pred >= first]
            if missing := [pred for pred in preds if pred not in known]:
                stack += [node, *missing]
                continue
            ancestors = 0
            for pred in preds:
                theirs = known[pred] | 1 << pred - first if pred - first < PAGE else known[pred]
                if (both := ancestors | theirs) != ancestors:
                    ancestors = theirs if both == theirs else both  # share the int if we can
            known[node] = ancestors
        self._size += len(known) - before
        return known[target]

    def _forget_older_half(self) -> None:
        self._known = {
            page: dict(itertools.islice(known.items(), (len(known) + 1) // 2, None))
            for page, known in self._known.items()
        }
        self._size = sum(map(len, self._known.values()))
