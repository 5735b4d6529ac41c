"""Every fix that a ring's fatal error prints gets the run past that submit."""

import random
import re

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.playing import play
from tests.programs import WILD, random_rows
from tests.support import alloc, arg, flatten, new, scope, task, tensor

TIGHT = {
    "task_window": [4, 8],
    "heap": [1024, 2048, 3072, 5120, 6144],
    "dep_pool": [4, 5, 8],
    "tensormap_pool": [2, 5, 9],
}


def tight_program(seed):
    """Rows with blocks of several sizes, and settings that make one resource scarce."""
    pick, rows = random.Random(seed), random_rows(seed, **WILD)
    for row in rows:
        if row["op"] in ("task", "alloc") and pick.random() < 0.5:
            row["args"].append(new(f"{row['name']}.pad", 256 * pick.randint(1, 4)))
    name = pick.choice(list(TIGHT))
    sizes = pick.choices(TIGHT[name], k=4)
    by_ring = name != "tensormap_pool" and pick.random() < 0.5
    runtime = pick.choice([*["tensormap_and_ringbuffer"] * 4, "host_build_graph"])
    given = {"runtime": runtime, "profile": pick.choice(["default", "device"])}
    return rows, given | {name: sizes if by_ring else sizes[0]}


def advised(error):
    name, value = re.search(r"\(--([\w-]+) ([\d,]+)\)", str(error)).groups()
    sizes = [int(size) for size in value.split(",")]
    return {name.replace("-", "_"): sizes if sizes[1:] else sizes[0]}


def with_a_scope_each(rows):
    """Each call stays at its depth, but no scope holds more than one."""
    split, modes = [], []
    for row in rows:
        if row["op"] == "scope_begin":
            modes.append(row["mode"])
        elif row["op"] == "scope_end":
            modes.pop()
        elif row["op"] == "tensor":
            split.append(row)
        else:
            for mode in reversed(modes or ["auto"]):
                row = scope(row, mode=mode)
            split += row
    return split


def steps(ran):
    return sum(hasattr(call, "op") for call in ran.recording.calls)


@settings(max_examples=80)
@given(st.integers())
def test_the_advised_size_gets_past_the_submit(seed):
    rows, settings = tight_program(seed)
    failed = play(rows, **settings)
    if "can never be submitted" in str(failed.error):
        again = play(rows, **settings | advised(failed.error))
        assert len(again.recording.calls) > len(failed.recording.calls), (failed.error, again.error)


@settings(max_examples=40)
@given(st.integers())
def test_smaller_scopes_get_past_it_where_they_are_advised(seed):
    rows, settings = tight_program(seed)
    failed = play(rows, **settings)
    if "smaller scopes" in str(failed.error):
        if isinstance(heap := settings.get("heap"), list):  # the root's work moves to ring 1
            settings["heap"] = [heap[0], max(heap[:2]), *heap[2:]]
        again = play(with_a_scope_each(rows), **settings)
        assert steps(again) > steps(failed), (failed.error, again.error)


def test_the_advised_heap_allows_for_the_wrap():
    rows = flatten([scope(alloc("a", new("a"))), scope(alloc("b", new("b")), alloc("c", new("c")))])
    assert advised(play(rows, heap=1024).error) == {"heap": 3072}
    assert (play(rows, heap=2048).code, play(rows, heap=3072).code) == (2, None)


def test_advice_for_one_size_warns_of_a_small_pool():
    rows = [tensor("x"), *(task(f"t{n}", arg("input", "x")) for n in range(4))]
    assert "dep_pool may need more" in str(play(rows, task_window=4, dep_pool=8).error)
    assert "dep_pool" not in str(play(rows, task_window=4).error)
