"""The findings that only observed kernels give."""

import pytest

from tests.cpp.launching import LAUNCHES, NO_SOURCE, checked, kernel_line, target, task
from tests.cpp.support import ENTRY, line_of, manifest, orchestration
from tests.support import zeros
from tmr_actors import CppOrchestration, run_explore
from tmr_orchestrations import check
from tmr_runtime.checks import blocks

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
    "read, then written": ([task("update_fresh"), task("load_fresh")], ["uninitialized_read"]),
    "an unwritten scalar": ([task("scalar_fresh")], ["uninitialized_read"]),
    "written, then read": ([task("scratch", 1)], []),
    "read past what it wrote": ([task("scratch", 2)], ["uninitialized_read"]),
    "another part was written": (
        [task("fill_fresh"), task("load_fresh", 8)],
        ["uninitialized_read"],
    ),
    "some was written": ([task("fill_fresh"), task("load_fresh", 4)], ["uninitialized_read"]),
    "all was written": ([task("fill_fresh"), task("load_fresh"), task("add_to_fresh")], []),
    "an add to part": (
        [task("fill_fresh"), task("add_to_fresh", 4), task("load_fresh", 4)],
        ["uninitialized_read"],
    ),
    "a stray write races": (
        [task("write_x"), task("increment", uses="rww", **LOOSE)],
        ["raw", "undeclared_write"],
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


def scalar_kernel(folder, name, body):
    """``body`` has ``data``, which is the start of the first tensor's buffer, and ``block``."""
    start = "reinterpret_cast<int32_t *>(reinterpret_cast<ChipTensor *>(words[0])->buffer.addr)"
    (source := folder / f"{name}.cpp").write_text(
        '#include "intrinsic.h"\n#include "tensor.h"\n'
        f"{ENTRY} {{ int32_t *data = {start};\n"
        f"const int block = get_block_idx(words); {body} }}"
    )
    return source


def findings_of(folder, submits, body):
    kernels = [{"id": 0, "source": str(scalar_kernel(folder, "k", body))}]
    source = orchestration(folder, f"CoreTaskArgs t; {submits}; rt_submit_aiv_task(0, t);")
    return check(manifest(folder, source, kernels=kernels)).findings


@pytest.mark.parametrize(("first", "is_hinted"), [(0, True), (1, False)])
def test_a_kernel_that_forgets_the_start_offset_is_told_so(tmp_path, first, is_hinted):
    submits = "auto half = x.slice(0, 4, 8); t.add_inout(half)"
    (finding,) = findings_of(tmp_path, submits, f"data[{first}] = 1;")
    assert finding.fix.startswith("add the view's start_offset") == is_hinted


def test_blocks_that_overlap_by_one_are_told_that_element(tmp_path):
    submits = "t.add_inout(x); t.launch_spec.set_block_num(2)"
    found = findings_of(tmp_path, submits, "for (int n = 0; n < 4; ++n) data[3 * block + n] = 1;")
    assert found[0].summary.endswith("both write x[3]")


@pytest.mark.parametrize(
    ("touches", "conflicts"),
    [
        ("data[block] = 1;", 0),
        ("data[block] = data[block + 4] = 1;", 0),
        ("data[block == 3 ? 1 : block] = 1;", 1),
        ("data[2 * block] = block ? 1 : data[6];", 1),
    ],
)
def test_blocks_in_ranges_of_their_own_are_skipped_with_no_loss(
    tmp_path, monkeypatch, touches, conflicts
):
    monkeypatch.setattr(blocks, "_SCATTERED", 0)
    found = findings_of(tmp_path, "t.add_inout(x); t.launch_spec.set_block_num(4)", touches)
    assert [finding.kind for finding in found].count("block_conflict") == conflicts


NEW = "uint32_t n[] = {2}; TensorCreateInfo info(n, 1, DataType::INT32);"
NEW += "auto made = alloc_tensors(info); CoreTaskArgs w, r; w.add_inout(made.get_ref(0));"
NEW += "r.add_input(made.get_ref(0)); r.add_inout(y);"


def written_then_read(folder, submits, read):
    kernels = [scalar_kernel(folder, "w", "data[0] = 1;"), scalar_kernel(folder, "r", read)]
    cpp = CppOrchestration(orchestration(folder, NEW + submits), kernels=kernels)
    return run_explore(cpp, zeros(dtype="int32"), zeros(dtype="int32"), runs=0).findings


def test_an_element_that_nothing_wrote_is_not_called_partly_written(tmp_path):
    submits = "r.launch_spec.set_block_num(2); rt_submit_aiv_task(0, w); rt_submit_aiv_task(1, r);"
    (finding,) = written_then_read(tmp_path, submits, "if (data[block] == 9) data[0] = 0;")
    assert finding.summary.endswith("[1], which nothing has written")


def test_a_witness_that_gives_no_result_says_why(tmp_path):
    submits = "PTO2_SCOPE(PTO2ScopeMode::MANUAL) {"
    submits += "rt_submit_aiv_task(0, w); rt_submit_aiv_task(1, r); }"
    (finding,) = written_then_read(tmp_path, submits, "if (data[0] == 9) data[1] = 0;")
    assert (finding.confirmed, "an initial value" in finding.seen) == (None, True)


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
