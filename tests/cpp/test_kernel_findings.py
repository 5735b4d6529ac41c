"""The findings that only observed kernels give."""

import pytest

from tests.cpp.launching import LAUNCHES, NO_SOURCE, checked, kernel_line, target, task
from tests.cpp.support import line_of

LOOSE = {"unordered": True}
FOUND = {
    "disjoint tiles": ([task("tile_sum", **LOOSE), task("tile_sum", 8, **LOOSE)], []),
    "tiles that meet": ([task("tile_sum", **LOOSE), task("tile_sum", 7, **LOOSE)], ["waw"]),
    "atomics": ([task("count", blocks=2, **LOOSE), task("count", **LOOSE)], []),
    "an input is written": ([task("write_x")], ["undeclared_write"]),
    "beside its view": ([task("write_x", 32, uses="www", half_of_x=True)], ["undeclared_write"]),
    "within its view": ([task("write_x", 31, uses="www", half_of_x=True)], []),
    "by an address": ([task("by_address", by_address=True)], ["undeclared_write"]),
    "a wide load": ([task("tile_copy", 25, half_of_x=True)], ["undeclared_read?"]),
    "a load past the end": ([task("tile_copy", 57)], ["out_of_bounds"]),
    "a load before the start": ([task("tile_copy", -1)], ["out_of_bounds"]),
    "a load far away": ([task("tile_copy", 1 << 19)], ["out_of_bounds"]),
    "a store past the end": ([task("store_one", 64)], ["out_of_bounds"]),
    "a store before the start": ([task("store_one", -1)], ["out_of_bounds"]),
    "a scalar load past the end": ([task("read_y", 64)], ["out_of_bounds"]),
    "stores that run off": ([task("off_the_end")], ["out_of_bounds"]),
    "into padding": ([task("fill_fresh", 248)], ["out_of_bounds?"]),
    "past padding": ([task("fill_fresh", 249)], ["out_of_bounds"]),
    "blocks in one line": ([task("by_block", 15, blocks=2)], ["cache_line_conflict"]),
    "blocks in two lines": ([task("by_block", 16, blocks=2)], []),
    "blocks on one element": ([task("by_block", 0, blocks=2)], ["block_conflict"]),
    "blocks that pass the cache": ([task("uncached", blocks=4)], []),
    "blocks with tiles in one line": ([task("tile_copy", blocks=2)], []),
    "tasks in one line": (
        [task("store_one", **LOOSE), task("store_one", 15, **LOOSE)],
        ["cache_line_conflict"],
    ),
    "ordered tasks in one line": ([task("store_one"), task("store_one", 15)], []),
    "a block reads another's": ([task("neighbour", blocks=2)], ["block_conflict"]),
    "an unwritten inout": ([task("load_fresh")], ["uninitialized_read"]),
    "read, then written": ([task("update_fresh")], ["uninitialized_read"]),
    "an unwritten scalar": ([task("scalar_fresh")], ["uninitialized_read"]),
    "written, then read": ([task("scratch", 1)], []),
    "read past what it wrote": ([task("scratch", 2)], ["uninitialized_read"]),
    "another part was written": (
        [task("fill_fresh"), task("load_fresh", 8)],
        ["uninitialized_read"],
    ),
    "some was written": ([task("fill_fresh"), task("load_fresh", 4)], ["uninitialized_read?"]),
    "all was written": ([task("fill_fresh"), task("load_fresh"), task("add_to_fresh")], []),
    "an add to part": ([task("fill_fresh"), task("add_to_fresh", 4)], ["uninitialized_read"]),
    "a stray write races": (
        [task("write_x"), task("increment", uses="rww", **LOOSE)],
        ["undeclared_write", "raw"],
    ),
}


@pytest.mark.parametrize("name", FOUND)
def test_each_is_found_and_no_more(tmp_path, name):
    tasks, kinds = FOUND[name]
    result, _ = checked(tmp_path, *tasks)
    assert not result.error
    assert [f.kind + "?" * (f.severity == "warning") for f in result.findings] == kinds


@pytest.mark.parametrize(
    ("name", "fix"),
    [
        ("an input is written", "with add_inout, not add_input"),
        ("beside its view", "to hold x[32]"),
        ("by an address", "pass a view that holds y[3]"),
        ("blocks in one line", "its own line of y, of 16 elements"),
    ],
)
def test_the_fix_gives_the_right_tag_or_view(tmp_path, name, fix):
    assert fix in checked(tmp_path, *FOUND[name][0])[0].findings[0].fix


def test_each_side_names_the_kernels_line_and_the_submits(tmp_path, tmr):
    path = target(tmp_path, task("tile_copy", **LOOSE), task("read_y", 7, **LOOSE))
    (finding,) = tmr("check", path, "--json").json["findings"]
    submit = line_of(LAUNCHES, "submit")
    assert [(finding[side]["site"], finding[side]["line"]) for side in ("first", "second")] == [
        (submit, kernel_line("store")),
        (submit, kernel_line("read_y")),
    ]
    assert f"{submit}, in {kernel_line('read_y')}" in tmr("check", path).out


def test_observed_races_come_before_declared_ones(tmp_path, tmr):
    tasks = task("nothing", kernel=NO_SOURCE, uses="rwo", **LOOSE), *FOUND["tiles that meet"][0]
    result, _ = checked(tmp_path, *tasks)
    assert [finding.basis for finding in result.findings] == ["observed", "declared"]
    assert "basis  declared: r1t0 may touch less" in str(result.findings[1])
    answer = tmr("check", target(tmp_path, *tasks), "--declared", "--json").json
    assert {finding["basis"] for finding in answer["findings"]} == {"declared"}
