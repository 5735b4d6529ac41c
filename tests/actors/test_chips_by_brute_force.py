"""Races and hangs on two and three chips, against all interleavings of small programs."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.signals import (
    CELLS,
    EXAMPLES,
    assert_none_is_missed,
    changed,
    counting,
    is_blocked,
    observed,
    racing_pairs,
)
from tmr_orchestrations import check, explore


@st.composite
def systems(draw):
    """Launches of one task each: its chip, the launches that it follows, and its operations.

    Nearly all waits could pass if every launch had a chip of its own.
    """
    chips, count = draw(st.integers(2, 3)), draw(st.integers(2, 4))
    launches = [(n if n < 2 else draw(st.integers(0, chips - 1)), [], []) for n in range(count)]
    launches, values = draw(st.permutations(launches)), [0] * CELLS
    for operation in draw(st.lists(counting, min_size=6, max_size=14)):
        if not is_blocked(operation, values) or draw(st.integers(0, 15)) == 15:
            values = changed(operation, values)
            draw(st.sampled_from(launches))[2].append(operation)
    for number in draw(st.sets(st.integers(1, count - 1), max_size=2)):
        launches[number][1].append(draw(st.integers(0, number - 1)))
    return launches


def endings(launches):
    """Whether it hangs, for each way of ending.

    A launch that follows none joins its chip's queue at once. Any other may be as late as it likes.
    """
    states, seen, found = [((None,) * len(launches), (0,) * CELLS)], set(), set()
    while states:
        if (state := states.pop()) in seen:
            continue
        seen.add(state)
        places, values = state
        ended = {n for n, (*_, own) in enumerate(launches) if places[n] == len(own)}
        busy = {launches[n][0] for n, at in enumerate(places) if at is not None and n not in ended}
        moves = []
        for n, ((chip, after, own), at) in enumerate(zip(launches, places, strict=True)):
            ahead = {m for m, other in enumerate(launches[:n]) if other[:2] == (chip, [])}
            if at is None and chip not in busy and ended >= {*after, *ahead}:
                moves.append((n, 0, values))
            elif at is not None and n not in ended and not is_blocked(own[at], values):
                moves.append((n, at + 1, tuple(changed(own[at], values))))
        states += [((*places[:n], at, *places[n + 1 :]), values) for n, at, values in moves]
        found |= set() if moves else {len(ended) < len(launches)}
    return found


def as_file(launches, folder):
    homes = {"x": 0, "y": 1, "cells0": 1, "cells1": 0}
    window = {"domain": "all", "chips": [0, 1, 2]}
    rows = [{"op": "program", "version": 1}]
    for name, chip in homes.items():
        form = {"shape": [CELLS + 1], "dtype": "int32", "chip": chip, "window": window}
        rows.append({"op": "tensor", "name": name, **form})
    for number, (chip, after, own) in enumerate(launches):
        launch = {"number": number, "chip": chip, "name": f"L{number}", "after": after}
        task = {"op": "task", "name": f"T{number}", "kernels": {"aiv0": f"k{number}"}}
        args = [{"kind": "inout", "tensor": name} for name in homes]
        rows.append({"op": "launch", "launch": launch})
        rows.append(task | {"args": args, "observed": observed(0, own, "cells{}".format)})
    (path := folder.getbasetemp() / "chips.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return path


def races_in(result):
    races = [f for f in result.findings if f.kind in ("raw", "war", "waw")]
    return {(f"T{f.first.launch}", f"T{f.second.launch}"): f for f in races}


@settings(max_examples=EXAMPLES)
@given(systems())
def test_races_are_those_of_launches_that_each_have_a_chip(tmp_path_factory, launches):
    """So the order of a chip's queue counts for nothing."""
    racing = racing_pairs([(after, [own]) for _, after, own in launches])
    for seed in None, 1:
        if not (result := check(as_file(launches, tmp_path_factory), schedule=seed)).error:
            found = races_in(result)
            assert_none_is_missed(racing, set(found))
            assert all(pair in racing or "cannot be told" in f.why for pair, f in found.items())


@settings(max_examples=EXAMPLES)
@given(systems())
def test_a_hang_is_found_if_and_only_if_there_is_one(tmp_path_factory, launches):
    hangs, path = endings(launches), as_file(launches, tmp_path_factory)
    for runs in (3, 30, 300) if True in hangs else (3,):
        result = explore(path, runs=runs)
        if errors := [*filter(None, [result.error]), *(each.error for each in result.failures)]:
            break
    assert {error.code for error in errors} == ({100} if True in hangs else set())
    assert result.error or False in hangs
    assert True in hangs or all(f.kind != "queued_behind_waiter" for f in result.findings)
