"""Guesses which explicit dependencies one piece of source makes, since only submits have sites.

A submit's dependencies on one other line are a *group*. ``add_dep(previous)`` may name one line in
the first pass and another later, so groups that ever take each other's place can only go together.
"""

import itertools
from collections.abc import Hashable, Iterator

from tmr_runtime.advice.study import Pair, Study
from tmr_runtime.calls.call import Task

_MOST_PATTERNS = 200  # of presence at one line, past which all its groups go together


def deps_by_source(study: Study) -> list[list[Pair]]:
    """Every explicit dependency, in lists that must stay or go as a whole."""
    graph, passes = study.graph, dict[Hashable, list[list[Pair]]]()
    for node, call in graph.steps():
        if deps := call.deps + (call.wait_deps if isinstance(call, Task) else ()):
            # By its site alone: a helper's own add_dep serves every caller and every kernel.
            passes.setdefault(call.site or node, []).append([(graph.node[d], node) for d in deps])
    return [together for each in passes.values() for together in _split(study, each)]


def _split(study: Study, passes: list[list[Pair]]) -> Iterator[list[Pair]]:
    groups: dict[Hashable, list[Pair]] = {}
    patterns: dict[tuple[Hashable, ...], None] = {}
    for deps in passes:
        lines = tuple(study.line(first) for first, _ in deps)
        patterns[lines] = None
        for line, dep in zip(lines, deps, strict=True):
            groups.setdefault(line, []).append(dep)
    mixed = set(groups) if len(patterns) > _MOST_PATTERNS else _interchanged(list(patterns))
    if mixed:
        yield list(dict.fromkeys(d for line in groups if line in mixed for d in groups[line]))
    yield from (list(dict.fromkeys(deps)) for line, deps in groups.items() if line not in mixed)


def _interchanged(patterns: list[tuple[Hashable, ...]]) -> set[Hashable]:
    """The lines that one pass names where another pass names some other."""
    found = set[Hashable]()
    for one, other in itertools.combinations(patterns, 2):
        if len(one) == len(other):
            found.update(*((a, b) for a, b in zip(one, other, strict=True) if a != b))
        elif (lost := set(one) - set(other)) and (gained := set(other) - set(one)):
            found |= lost | gained
    return found
