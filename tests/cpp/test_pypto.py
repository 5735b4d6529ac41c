"""PyPTO's build folders, in each layout that it has had."""

import importlib.util
import json
import shutil

import numpy as np
import pytest

from tests.cpp.folders import (
    CONFIG,
    FRONT_END,
    GOLDEN,
    GOOD,
    KERNEL,
    ORCHESTRATION,
    PARAMS,
    REPLAY,
    SOURCES,
    host,
    meta,
    written,
)
from tests.support import Log
from tmr_orchestrations import UsageError, check, find_targets, run

needs_torch = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="there is no torch")

META, DUMP, RUN = "compiled_meta.json", "passes_dump/00_frontend.py", "debug/run.py"
DESCRIPTIONS = {
    "schema 1": {META: meta()},
    "schema 3": {META: meta(3, lowered_params=[{"name": "other"}])},
    "front end": {DUMP: FRONT_END},
    "replay": {RUN: REPLAY},
    "a dump that does not parse": {DUMP: "def (", RUN: REPLAY},
}
UNASSEMBLED = {"kernel_config.py": None, "kernels/aiv/fill.cpp": None, "kernels/aiv/fill.pto": ""}
RACY = GOOD | {"step": 0}


@pytest.fixture
def built(sources):
    """Always in one place, so that its sources are compiled only once."""
    folder = sources / "built"

    def build(*layers, under=""):
        shutil.rmtree(folder, ignore_errors=True)
        nested = {f"{under}{name}": text for name, text in SOURCES.items()}
        return written(folder, nested, *layers)

    return build


def logged(folder, **options):
    log = Log()
    run(folder, log=log.logger, declared=True, **options)
    return next(event["event"] for event in log.events if event.get("user"))


@pytest.mark.parametrize("name", DESCRIPTIONS)
def test_each_kind_of_description_gives_the_arguments(built, name):
    folder = built(DESCRIPTIONS[name])
    before = sorted(folder.rglob("*"))
    result = check(folder, assume=GOOD)
    assert (result.ok, result.tasks_checked) == (True, {"observed": 2, "declared": 0})
    assert sorted(folder.rglob("*")) == before
    assert find_targets(folder.parent).count(str(folder)) == 1


def test_the_platform_is_in_the_metadata_or_the_replay(built):
    found = [
        logged(built(DESCRIPTIONS[n]), assume=GOOD) for n in ("schema 1", "replay", "front end")
    ]
    assert found == ["36 8", "36 8", "24 8"]
    assert logged(built(DESCRIPTIONS["front end"]), assume=GOOD, platform="a5") == "36 8"


def test_a_golden_gives_values_and_the_users_own_win(built, tmp_path):
    folder = built({"golden.py": GOLDEN})
    assert check(folder).ok
    np.save(tmp_path / "count.npy", 3)
    assert check(folder, data=tmp_path, assume={"step": 0}).findings[0].count == 3


def test_no_input_is_invented(built, tmr):
    folder = built({RUN: REPLAY})
    with pytest.raises(UsageError, match=r"step=VALUE.*--data.*count, table") as raised:
        check(folder)
    assert "folded" not in str(raised.value)
    ran = tmr("check", folder, "--assume", "step=1")
    assert (ran.status, ran.out.startswith("incomplete")) == (1, True)
    assert "these inputs: count.\nThese integer inputs have none, and may matter: table." in ran.out
    assert check(folder, assume={"step": 1, "count": 1}).missing_inputs == ["table"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("step", "step__ssa_v1"),
        ("row * step", "row * from_u64<float>(orch_args.scalar(1))"),
        ("row * step", "row * from_u64<float>(orch_args.scalar(row * 0 + 1))"),
    ],
)
def test_a_scalar_is_asked_for_however_the_code_reads_it(built, old, new):
    files = {RUN: REPLAY, "orchestration/fill_rows.cpp": ORCHESTRATION.replace(old, new)}
    with pytest.raises(UsageError, match="step=VALUE"):
        check(built(files))


def test_an_assumed_value_wins_over_the_folders_own(built):
    assert check(built({"golden.py": GOLDEN}), assume={"count": 5}).tasks == 5


def test_a_copy_of_a_folder_never_borrows_from_the_original(built, tmp_path):
    config = CONFIG.replace("Path(__file__).parent", f"Path({str(written(tmp_path, SOURCES))!r})")
    files = {"golden.py": GOLDEN, "kernel_config.py": config}
    assert check(built(files)).ok
    (gap,) = check(built(files, {"kernels/aiv/fill.cpp": None})).incomplete
    assert "built/kernels/aiv/fill.cpp" in gap.why


def test_generated_code_in_a_scene_test_is_no_folder(tmp_path):
    files = {"orchestration/a.cpp": ORCHESTRATION, "aiv/fill.cpp": KERNEL}
    written(written(tmp_path, files, under="kernels"), {"test_a.py": "@scene_test()"})
    assert find_targets(tmp_path) == [str(tmp_path / "test_a.py")]


DYNAMIC = {
    "out.0": {META: meta(params=[PARAMS[0] | {"shape": [-1, 16]}, *PARAMS[1:]])},
    "ROWS": {DUMP: FRONT_END.replace("[8, 16]", "[ROWS, 16]")},
    "out.0=VALUE": {
        RUN: REPLAY.replace(
            "(8, 16), dtype=torch.float32)", "(1, 16), dtype=torch.float32)  # dynamic"
        )
    },
}


@pytest.mark.parametrize("key", DYNAMIC)
def test_a_dynamic_size_is_asked_for_with_the_scalars(built, tmp_path, key):
    folder, name = built(DYNAMIC[key]), key.partition("=")[0]
    with pytest.raises(UsageError, match=f"--assume {name}=VALUE --assume step=VALUE"):
        check(folder)
    assert logged(folder, assume=GOOD | {name: 5}).endswith(" 5")
    np.save(tmp_path / "out.npy", np.zeros((6, 16), "f4"))
    assert logged(folder, assume=GOOD, data=tmp_path).endswith(" 6")
    np.save(tmp_path / "out.npy", np.zeros(4 * 16, "f4"))
    assert logged(folder, assume=GOOD | {name: 4}, data=tmp_path).endswith(" 4")


@needs_torch
def test_saved_inputs_give_values_and_a_saved_output_only_its_shape(built):
    torch, folder = importlib.import_module("torch"), built(DYNAMIC["out.0"])
    saved = {
        "in/count": torch.tensor([3]),
        "in/table": torch.zeros(2),
        "in/step": torch.tensor(1.0),
    }
    for name, tensor in (saved | {"out/out": torch.zeros(7, 16)}).items():
        (path := folder / f"data/{name}.pt").parent.mkdir(parents=True, exist_ok=True)
        torch.save(tensor, path)
    log = Log()
    assert (check(folder, log=log.logger).tasks, len(log.all("36 7"))) == (3, 1)


def test_the_kernels_tell_which_floats_have_eight_bits(built):
    kernel = """#include "tensor.h"
extern "C" void kernel_entry(int64_t *args) {
    Tensor *out_tensor = reinterpret_cast<Tensor *>(args[1]);
    float8_e4m3_t *out = reinterpret_cast<float8_e4m3_t *>(out_tensor->buffer.addr);
    out[127 + args[2]] = {};
    dcci(out, ENTIRE_DATA_CACHE);
}"""
    (finding,) = check(built({RUN: REPLAY, "kernels/aiv/fill.cpp": kernel}), assume=GOOD).findings
    assert "of out, which has 128 bytes" in finding.summary


@pytest.mark.parametrize(
    "config", [None, CONFIG, CONFIG.replace("fill.cpp", "fill.pto")], ids=range(3)
)
def test_kernels_that_were_not_assembled_are_declared_and_it_says_why(built, config):
    folder = built({RUN: REPLAY}, UNASSEMBLED, {"kernel_config.py": config})
    result = check(folder, assume=GOOD)
    assert [(f.second.kernel, f.basis) for f in result.findings] == [("fill", "declared")]
    assert [(gap.cause, "skip_ptoas" in gap.why) for gap in result.incomplete] == [
        ("not_assembled", True)
    ]
    assert check(folder, assume=GOOD | {"count": 1}, declared=True).ok
    assert str(folder) in find_targets(folder.parent)


def test_independent_programs_are_each_checked_unless_they_are_stale(built):
    folder = built({RUN: REPLAY}, under="next_levels/decode/")
    written(folder, SOURCES, {META: meta()}, under="next_levels/prefill")
    result = check(folder, assume=GOOD)
    assert ([each.tasks for each in result.chips], "(prefill)" in result.summary) == ([2, 2], True)
    assert check(folder / "next_levels", assume=GOOD).chips
    assert check(folder / "next_levels/decode", assume=GOOD).ok
    assert not check(written(folder, SOURCES), assume=GOOD).chips


HOST, DISTRIBUTED = "orchestration/host_orch.py", "distributed_meta.json"
HOST_PARAMS = [
    {"name": "count__ssa_v0", "shape": [2, 1], "dtype": "int32"},
    {"name": "table__ssa_v0", "shape": [2], "dtype": "int32"},
    {"name": "out__ssa_v0", "shape": [2, 8, 16], "dtype": "fp32"},
]
TWO_RANKS = meta(2, HOST_PARAMS, distributed_config={"device_ids": [4, 5]})
KEYWORDS = "tensors, callables, sub_ids, _keep, world_size"
LATEST = (
    host(
        "from pypto.runtime.distributed_runner import _submit_chip",
        KEYWORDS,
        '_submit_chip(orch, callables["fill_rows"], given, config, rank)',
        'domain[rank].buffers["inbox"].tensor(shapes=(2,), dtype=DataType.INT32)',
        "def _alloc_intermediates(tensors, world_size=1):\n"
        '    tensors["t"] = torch.zeros(1 << 34).share_memory_()',
    )
    + "\nrun_all._pypto_distributed_entry = True"
)
EARLIEST = host(
    "from simpler.task_interface import ContinuousTensor",
    KEYWORDS,
    'orch.submit_next_level(callables["fill_rows"], given, config, worker=rank)',
    'ContinuousTensor.make(data=domain[rank].buffer_ptrs["inbox"], shapes=(2,), '
    "dtype=DataType.INT32, child_memory=True)",
    "def _alloc_intermediates(tensors): pass",
)
HOST_REPLAY = """def _inline_inputs():
    count = torch.randint(0, 8, (2, 1), dtype=torch.int32)
    table = torch.randint(0, 8, (2,), dtype=torch.int32)
    out = torch.zeros((2, 8, 16), dtype=torch.float32)
"""


@needs_torch
@pytest.mark.parametrize(
    ("files", "more"),
    [
        ({HOST: LATEST, DISTRIBUTED: TWO_RANKS}, {}),
        ({HOST: EARLIEST, RUN: HOST_REPLAY}, {"world_size": 2}),
    ],
    ids=["latest", "earliest"],
)
def test_each_rank_gets_its_own_scalars_and_its_own_slice(built, tmp_path, files, more):
    np.save(tmp_path / "count.npy", [[2], [3]])
    folder = built(files, under="next_levels/fill_rows/")
    result = check(folder, data=tmp_path, assume={"table": 0} | more)
    assert [(each.status, each.tasks) for each in result.chips] == [("passed", 2), ("failed", 3)]
    assert "on chip 1" in result.findings[0].summary


@needs_torch
def test_a_distributed_program_asks_by_its_hosts_names(built):
    folder = built({HOST: LATEST, DISTRIBUTED: TWO_RANKS}, under="next_levels/fill_rows/")
    assert check(folder).missing_inputs == ["count"]
    with pytest.raises(UsageError, match="check the whole folder"):
        check(folder / "next_levels/fill_rows")


@needs_torch
@pytest.mark.parametrize(
    ("value", "assume", "cause"),
    [
        ('tensors["table"][0].item()', {}, "reads table, whose values nobody gave"),
        ('int(tensors["count"][0].sum() + 1)', {"count": 1}, "count, which an earlier submission"),
    ],
)
def test_a_host_never_goes_on_with_a_value_that_nobody_knows(built, value, assume, cause):
    files = {HOST: LATEST.replace("1.0 - rank", value), DISTRIBUTED: TWO_RANKS}
    with pytest.raises(UsageError, match=rf"host_orch.py:\d+: .*{cause}"):
        check(built(files, under="next_levels/fill_rows/"), assume=assume)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "write a manifest"),
        ({META: meta(4)}, "compiled_meta.json: it has schema 4"),
        ({META: meta()[:60]}, "compiled_meta.json:1: .*cut short"),
        ({META: meta(params=[{"name": "out"}])}, "compiled_meta.json:1: .*`shape`"),
        ({META: meta().replace("fp32", "fp3")}, "compiled_meta.json: 'fp3' is not"),
        ({META: meta(params=PARAMS[:4])}, "tensor count, .* not in compiled_meta.json, .*stale"),
        ({RUN: REPLAY[:120]}, r"debug/run.py:\d: it is damaged"),
        ({RUN: REPLAY, "kernel_config.py": CONFIG[:-9]}, r"kernel_config.py:\d: it is damaged"),
        ({RUN: REPLAY, "kernel_config.py": ""}, "kernel_config.py: 'ORCHESTRATION' is missing"),
        ({RUN: REPLAY, "kernel_config.py": None}, "kernel_config.py is missing"),
        (
            {RUN: REPLAY, "orchestration/fill_rows.cpp": None},
            "orchestration/fill_rows.cpp, which is missing",
        ),
        (UNASSEMBLED | {"orchestration/old.cpp": ""}, "holds fill_rows.cpp and old.cpp"),
        (UNASSEMBLED | {"next_levels/old/kernel_config.py": ""}, "or next_levels/ is stale"),
        ({"golden.py": "1 / 0"}, "golden.py:1: ZeroDivisionError"),
        ({RUN: REPLAY, "data/in/out.npy": "junk"}, "out.npy cannot be read"),
        ({"kernel_config.py": None, DISTRIBUTED: TWO_RANKS}, "host_orch.py: No such file"),
    ],
    ids=range(16),
)
def test_a_damaged_folder_is_refused_with_the_file_and_the_cause(built, files, cause):
    with pytest.raises(UsageError, match=cause):
        check(built(files), assume=GOOD)


def test_a_finding_names_the_users_function_and_its_line(built):
    def origin(files):
        (finding,) = check(built({META: meta(2)}, files), assume=RACY).findings
        assert finding.second.origin in str(finding)
        return finding.second.origin

    pto = "".join(f'pto.tstore ins(%t) loc("model.py":{line}:4)\n' for line in (30, 31))
    assert origin({}) == "PyPTO function fill_rows"
    assert origin({DUMP: FRONT_END}) == f"PyPTO function fill at {DUMP}:6, called by fill_rows"
    assert origin({"ptoas/fill.pto": pto}) == "PyPTO function fill_rows at model.py:31"


def test_it_says_where_our_graph_first_differs_from_the_devices(built, tmp_path, tmr):
    chained = ORCHESTRATION.replace("add_output", "add_inout")
    folder, graph = (
        built({META: meta(), "orchestration/fill_rows.cpp": chained}),
        "dfx_outputs/deps.json",
    )
    rows = [{"task_id": str(n), "kernel_ids": [-1, 0, -1]} for n in range(3)]
    edges = [{"pred": "0", "succ": "1"}, {"pred": "1", "succ": "2"}]

    def compared(tasks=rows, edges=edges, text=None):
        written(folder, {graph: text or json.dumps({"tasks": tasks, "edges": edges})})
        result = check(folder, assume=GOOD | {"count": 3})
        assert (result.ok, result.device_graph.message in result.summary) == (True, True)
        return result.to_json()["device_graph"].values()

    for (matches, message), expected in [
        (compared(), (True, "3 tasks and 2 edges")),
        (compared(edges=edges[:1]), (False, "(r0t2) at fill_rows.cpp:16 waits for r0t1 only here")),
        (compared(edges=[*edges, {"pred": "0", "succ": "2"}]), (False, "r0t0 only on the device")),
        (compared(tasks=[*rows, {"task_id": "3"}]), (False, "the device goes on with r0t3")),
        (compared(tasks=[rows[0] | {"kernel_ids": [7, -1, -1]}]), (False, "[7] on the device")),
        (compared(text="{"), (None, "deps.json:1")),
    ]:
        assert (matches, expected[1] in message) == (expected[0], True), message


PIPES = """// Orchestration Function: fill_rows
#include "pto_orchestration_api.h"
extern "C" void aicpu_orchestration_entry(const ChipTaskArgs &orch_args) {
    uint32_t shape[] = {2 * 32 * RINGS};
    TensorCreateInfo NAME_ci(shape, 1, DataType::FLOAT32, true);
    for (int twice = 0; twice < 2; ++twice) {
        CoreTaskArgs params;
        params.add_output(NAME_ci);
        params.launch_spec.set_block_num(2);
        rt_submit_task({1, 0, INVALID_KERNEL_ID}, params);
    }
}"""
BOTH_WAYS = """#include "tensor.h"
#include "intrinsic.h"
using namespace pto;
extern "C" void kernel_entry(int64_t *args) {
    auto *all = reinterpret_cast<Tensor *>(args[0]);
    using Pipe = TPipe<0, DIR_BOTH, 64, 2, 2, true>;
    Pipe pipe((float *)all->buffer.addr + all->shapes[0] / 2 * get_block_idx(args), 0, 0);
    Tile<TileType::Vec, float, 1, 16> tile;
#ifdef __DAV_VEC__
    TPOP<Pipe, decltype(tile), TILE_NO_SPLIT>(pipe, tile);
#endif
    TASSIGN(tile, 1024), TRANDOM(tile), pipe_barrier(PIPE_ALL);
    TPUSH<Pipe, decltype(tile), TILE_NO_SPLIT>(pipe, tile);
#ifdef __DAV_CUBE__
    TPOP<Pipe, decltype(tile), TILE_NO_SPLIT>(pipe, tile);
#endif
}"""


@pytest.mark.parametrize(
    ("name", "rings", "kinds"),
    [
        ("gm_pipe_buffer_0", 1, {"short_pipe_buffer"}),
        ("gm_pipe_buffer_0", 2, set()),
        ("by_hand", 1, {"block_conflict", "out_of_bounds"}),
    ],
)
def test_a_two_way_pipe_has_one_ring_in_a_buffer_of_the_older_size(built, name, rings, kinds):
    source = PIPES.replace("NAME", name).replace("RINGS", str(rings))
    cube = 'KERNELS.append(KERNELS[0] | {"func_id": 1, "core_type": "aic"})'
    files = {"orchestration/fill_rows.cpp": source, "kernels/aiv/fill.cpp": BOTH_WAYS}
    result = check(built(files, {"golden.py": GOLDEN, "kernel_config.py": CONFIG + cube}))
    assert {finding.kind for finding in result.findings} == kinds
    assert result.ok == (name != "by_hand")
    assert not result.ok or sum(finding.count for finding in result.findings) == len(kinds)
