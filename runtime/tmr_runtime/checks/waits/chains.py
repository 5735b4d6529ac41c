"""Finds which of many accesses no signal orders with another, without looking at each."""

import bisect
from collections.abc import Callable
from typing import Generic, TypeVar

from tmr_runtime.checks.waits.order import Span

V = TypeVar("V")

_MOST_TRIED = 8  # chains that a new span is offered to


class Chains(Generic[V]):
    """A dict by span. In a chain, each span has all the events before it that the last one has,
    and no new ones after it. So those that are unordered with any span lie side by side.
    """

    def __init__(self, new_value: Callable[[], V]) -> None:
        self._new_value = new_value
        self._chains: list[list[tuple[Span, V]]] = []

    def __bool__(self) -> bool:
        return bool(self._chains)

    def at(self, span: Span) -> V:
        """A value for this span, which may be a new one."""
        for chain in reversed(self._chains[-_MOST_TRIED:]):
            (before, after), value = chain[-1]
            if (before, after) == span:
                return value
            if before | span[0] == span[0] and after | span[1] == after:
                break
        else:
            self._chains.append(chain := [])
        chain.append((span, self._new_value()))
        return chain[-1][1]

    def revise(self, span: Span, revised: Callable[[V], V]) -> None:
        """Replace each value that is unordered with ``span``, and drop any that is then empty."""
        for chain in self._chains:
            start = bisect.bisect(chain, False, key=lambda item: not item[0][1] & span[0])
            end = bisect.bisect(chain, False, start, key=lambda item: bool(item[0][0] & span[1]))
            items = [(own, revised(value)) for own, value in chain[start:end]]
            chain[start:end] = [item for item in items if item[1]]
        self._chains = list(filter(None, self._chains))
