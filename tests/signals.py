"""Small programs with signals, and their races by brute force.

A program is a list of tasks, each with its dependencies and a list of operations for each block.
"""

import itertools
import os

from hypothesis import strategies as st

from tmr_runtime.calls.call import COMPARISONS

DATA, CELLS = ["x", "y"], 2
EXAMPLES = int(os.environ.get("TMR_EXAMPLES", "100"))
cell = st.integers(0, CELLS - 1)
touch = st.tuples(st.sampled_from(["read", "write"]), st.sampled_from(DATA))
counting = (
    st.tuples(st.just("add"), cell, st.sampled_from([1, 1, 2]))
    | st.tuples(st.just(">="), cell, st.sampled_from([1, 1, 2, 3]))
    | touch
)


@st.composite
def programs(draw, operations):
    """Tasks, each with its dependencies and a list of operations for each block.

    The operations are dealt out in an order in which each wait passes, so that most runs finish.
    """
    blocks = draw(st.lists(st.integers(1, 2), min_size=2, max_size=3))
    tasks = [([], [[] for _ in range(count)]) for count in blocks]
    units, values = [unit for _, own in tasks for unit in own], [0] * CELLS
    for operation in draw(st.lists(operations, min_size=6, max_size=16)):
        if not is_blocked(operation, values):
            values = changed(operation, values)
            draw(st.sampled_from(units)).append(operation)
    if draw(st.integers(0, 3)) == 0:
        tasks[-1][0].append(0)
    return tasks


def observed(unit, operations, holder=lambda cell: "cells"):
    parts = [{"unit": unit, "touches": []}]
    for name, *rest in operations:
        is_touch = name in ("read", "write")
        line = {"line": f"k:{rest[-1]}"} if len(rest) > 2 - is_touch else {}
        if is_touch:
            touched = {"tensor": rest[0], "mode": name, "phase": len(parts) - 1}
            parts[-1]["touches"].append(touched | line)
            continue
        made = line | {
            "cell": {"tensor": holder(rest[0]), "byte_offset": 4 * rest[0], "width": 4},
            "value": rest[1],
        }
        if name in COMPARISONS:
            made |= {"op": "wait", "comparison": name}
        else:
            made |= {"op": "notify", "sets": name == "set"}
        parts[-1]["goes_on"] = True
        parts.append({"unit": unit, "touches": [], "opening": made})
    return parts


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
