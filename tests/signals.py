"""Small programs with signals, and their races by brute force.

A program is a list of tasks, each with its dependencies and a list of operations for each block.
"""

import itertools

from tmr_runtime.calls.call import COMPARISONS

DATA, CELLS = ["x", "y"], 2


def is_blocked(operation, values):
    name, *rest = operation
    return name in COMPARISONS and not COMPARISONS[name](values[rest[0]], rest[1])


def changed(operation, values):
    values = list(values)
    if operation[0] in ("add", "set"):
        name, number, value = operation
        values[number] = value + values[number] * (name == "add")
    return values


def racing_pairs(tasks):
    """The tasks whose conflicting accesses can both be next, in some state that is reachable."""
    units = [(n, deps, own) for n, (deps, blocks) in enumerate(tasks) for own in blocks]
    states, seen, racing = [((0,) * len(units), (0,) * CELLS)], set(), set()
    while states:
        if (state := states.pop()) in seen:
            continue
        seen.add(state)
        places, values = state
        unfinished = {n for (n, _, own), at in zip(units, places, strict=True) if at < len(own)}
        unfinished |= {n for n, deps, _ in units if unfinished & set(deps)}
        ready = {
            number: own[at]
            for number, ((_, deps, own), at) in enumerate(zip(units, places, strict=True))
            if at < len(own) and not unfinished & set(deps) and not is_blocked(own[at], values)
        }
        for (a, one), (b, other) in itertools.permutations(ready.items(), 2):
            if one[0] == "write" and other[0] in ("read", "write") and one[1] == other[1]:
                racing.add(tuple(sorted(f"T{units[unit][0]}" for unit in (a, b))))
        for number, operation in ready.items():
            moved = (*places[:number], places[number] + 1, *places[number + 1 :])
            states.append((moved, tuple(changed(operation, values))))
    return racing


def assert_none_is_missed(racing, found):
    """A pair is left out only where another finding has the same later side."""
    assert {pair for pair in racing if pair[0] == pair[1]} <= found
    assert {b for a, b in racing if a != b} <= {b for a, b in found if a != b}
