"""Sets of nodes. Nodes are taken in pages, and those of one page are the bits of an int."""

from collections.abc import Iterable, Iterator

PAGE = 1024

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
