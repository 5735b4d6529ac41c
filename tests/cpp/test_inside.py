"""Faults inside one core: its pipes, flags, tiles and cache."""

import json
import re

import numpy as np
import pytest
import tomli_w

from tests.cpp.support import ENTRY, SAMPLES, cases_of, manifest, orchestration
from tmr_actors import CppOrchestration, run
from tmr_orchestrations import check
from tmr_runtime import FormatError, export

KERNEL = SAMPLES / "inside.cpp"
CASES = cases_of(KERNEL)
TENSORS = [
    {"name": "x", "shape": [64], "dtype": "float32", "values": 3},
    {"name": "y", "shape": [64], "dtype": "float32", "values": 0},
]
RACE, CONFLICT = ("pipe_race", "pipes_unordered"), ("block_conflict", "not_landed")
FOUND = {
    **dict.fromkeys(list(CASES)[: CASES["returns_early"]], RACE),
    "returns_early": ("pipe_race", "store_at_return"),
    "notifies_early": ("pipe_race", "store_at_notify"),
    "events": RACE,
    "wait_comes_first": ("flag_never_set", "never_set"),
    "set_twice": ("flag_left_set", "set_twice"),
    "left_set": ("flag_left_set", "left_set"),
    "past_the_end": ("tile_out_of_buffer", "past_end"),
    "misaligned": ("tile_out_of_buffer", "misaligned"),
    "no_address": ("tile_out_of_buffer", "no_address"),
    "never_written": ("uninitialized_tile", "unwritten_tile"),
    "dirty_line": ("stale_cache", "dirty_line"),
    "stale_line": ("stale_cache", "stale_line"),
    "left_dirty": ("stale_cache", "left_dirty"),
    **dict.fromkeys(["sends_a_scalar", "sends_a_tile", "sends_while_loading"], CONFLICT),
}
WARNINGS = "set_value", "never_written", "left_dirty"


def alone(folder, case, is_right=False, kernel=KERNEL, **keys):
    fields = {"version": 1, "kernel": str(kernel), "tensors": TENSORS}
    fields |= {"scalars": [CASES[case], is_right], "blocks": 1 + case.startswith("sends")}
    (folder / "alone.toml").write_text(tomli_w.dumps(fields | keys))
    return folder / "alone.toml"


def errors_in(result):
    return [finding for finding in result.findings if finding.kind != "needs_sync_start"]


@pytest.mark.parametrize("case", CASES)
def test_each_fault_is_one_finding_and_its_twin_has_none(tmp_path, case):
    (finding,) = errors_in(check(alone(tmp_path, case)))
    assert (finding.kind, finding.cause) == FOUND[case]
    assert finding.severity == ("warning" if case in WARNINGS else "error")
    right = check(alone(tmp_path, case, is_right=True))
    assert (right.status, errors_in(right)) == ("passed", [])


def test_with_either_compiler(tmp_path, each_compiler):
    assert [f.kind for f in check(alone(tmp_path, "get_value")).findings] == ["pipe_race"]


def test_the_printed_fixes_mend_the_kernel(tmp_path):
    cases = [*list(CASES)[: CASES["returns_early"]], "notifies_early", "dirty_line", "stale_line"]
    lines = KERNEL.read_text().splitlines()
    for case in cases:
        (finding,) = check(alone(tmp_path, case)).findings
        added, number = re.fullmatch(r"add `(.*)` before inside.cpp:(\d+)", finding.fix).groups()
        lines[int(number) - 1] = added + lines[int(number) - 1]
    (mended := tmp_path / "mended.cpp").write_text("\n".join(lines))
    for case in cases:
        assert check(alone(tmp_path, case, kernel=mended)).findings == [], case


def test_a_fix_takes_an_event_id_that_is_free(tmp_path):
    pending = "for (int id = 1; id < 8; ++id) {}_flag(PIPE_MTE2, PIPE_V, id);"
    text = KERNEL.read_text().replace("switch (", pending.format("set") + "switch (")
    text = text.replace("on\n    DRAIN;", f"on\n{pending.format('wait')} DRAIN;")
    (tmp_path / "busy.cpp").write_text(text)
    (finding,) = check(alone(tmp_path, "load_then_add", kernel=tmp_path / "busy.cpp")).findings
    assert "set_flag(PIPE_MTE2, PIPE_V, EVENT_ID0);" in finding.fix


def in_tasks(folder, *cases):
    """A task for each case, each from a line of its own."""
    submit = (
        "{{ CoreTaskArgs t; t.add_inout(x, y); t.add_scalar({}, {}); rt_submit_aiv_task(0, t); }}"
    )
    body = "\n".join(submit.format(CASES[case], int(is_right)) for case, is_right in cases)
    kernels = [{"id": 0, "source": str(KERNEL)}]
    return manifest(folder, orchestration(folder, body), tensors=TENSORS, kernels=kernels)


def test_one_bug_is_one_finding_however_many_tasks_have_it(tmp_path):
    (finding,) = check(in_tasks(tmp_path, *[("load_then_add", False)] * 3)).findings
    assert (finding.count, finding.second.name) == (3, "r0t0")
    assert "TADDS on V reads Vec[0x0:0x20] while TLOAD on MTE2 may still write" in finding.summary


def test_a_store_left_in_the_cache_is_an_error_once_a_later_task_reads_it(tmp_path):
    reader = tmp_path / "reader.cpp"
    reader.write_text(f"{ENTRY} {{ (*(float **)words[0])[0] = (*(float **)words[1])[words[2]]; }}")
    body = f"""CoreTaskArgs t, r; t.add_inout(x, y); t.add_scalar({CASES["left_dirty"]}, 0);
    r.add_inout(x, y); r.add_scalar(args.scalar(0));
    rt_submit_aiv_task(0, t); rt_submit_aiv_task(1, r);"""
    kernels = [{"id": 0, "source": str(KERNEL)}, {"id": 1, "source": str(reader)}]
    keys = {"source": orchestration(tmp_path, body), "tensors": TENSORS, "kernels": kernels}
    found = [check(manifest(tmp_path, scalars=[n], **keys)).findings for n in (0, 16)]
    assert [[f.severity for f in each] for each in found] == [["warning"], ["error"]]


def test_work_behind_a_wait_computes_when_the_flag_comes(tmp_path):
    body = f"""CoreTaskArgs t; t.add_inout(x, y); t.add_scalar({CASES["wait_comes_first"]}, 1);
    rt_submit_aiv_task(0, t);"""
    x, y = np.full(64, 3, np.float32), np.zeros(64, np.float32)
    run(CppOrchestration(orchestration(tmp_path, body), kernels=[KERNEL]), x, y)
    assert y[:9].tolist() == [3] * 8 + [0]


def test_an_a5_has_more_room(tmp_path):
    assert check(alone(tmp_path, "past_the_end", platform="a5")).ok


@pytest.mark.parametrize("case", ["load_then_add", "left_dirty", "sends_a_tile", "no_address"])
def test_logs_program_files_sarif_and_suppressions_have_them(tmp_path, tmr, case):
    path, log, known = alone(tmp_path, case), tmp_path / "log", tmp_path / "known.toml"
    found = errors_in(check(path, log=log))
    export(log, "program", tmp_path / "program")
    again = errors_in(check(tmp_path / "program"))
    assert [(f.summary, f.fix) for f in again] == [(f.summary, f.fix) for f in found]
    tmr("check", path, "--sarif", tmp_path / "sarif", "--write-suppressions", known)
    results = json.loads((tmp_path / "sarif").read_text())["runs"][0]["results"]
    (own,) = (result for result in results if result["ruleId"] == found[0].kind)
    assert own["locations"][0]["physicalLocation"]["artifactLocation"]["uri"].endswith("inside.cpp")
    assert tmr("check", path, "--suppress", known, "--strict").status == 0


@pytest.mark.parametrize(("core", "lanes"), [("aic", 1), ("mix", 3)])
def test_one_kernel_runs_on_the_core_that_is_named(tmp_path, core, lanes):
    kernel = tmp_path / "k.cpp"
    kernel.write_text(f"{ENTRY} {{\n#ifdef __DAV_VEC__\n(*(float **)words[1])[0] = 1;\n#endif\n"
                      "(*(float **)words[0])[0] = 1; }")  # fmt: skip
    result = check(alone(tmp_path, "scratch", kernel=kernel, core=core))
    assert {f.kind for f in result.findings} == ({"block_conflict"} if lanes > 1 else set())


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"core": "cube"}, "aiv, aic, mix"),
        ({"blocks": 0}, r"\$.blocks"),
        ({"source": "o.cpp"}, "has no `source`"),
        ({"kernel": "absent.cpp"}, r"no file .*absent.cpp.*\$.kernel"),
    ],
)
def test_a_mistake_in_such_a_manifest_is_named(tmp_path, keys, cause):
    with pytest.raises(FormatError, match=cause):
        check(alone(tmp_path, "scratch", **keys))


@pytest.mark.parametrize(("start", "kinds"), [(8, ["cache_line_conflict"]), (16, [])])
def test_a_scalar_store_conflicts_with_another_units_tile_in_its_line(tmp_path, start, kinds):
    (kernel := tmp_path / "k.cpp").write_text(f"""#include "intrinsic.h"
    using namespace pto;
    using Row = GlobalTensor<float, Shape<1, 1, 1, 1, 8>, Stride<8, 8, 8, 8, 1>>;
    {ENTRY} {{
        float *y = *(float **)words[1];
        Tile<TileType::Vec, float, 1, 8> tile;
        TASSIGN(tile, 0), TEXPANDS(tile, 1.0f), pipe_barrier(PIPE_ALL);
        if (get_block_idx(words)) TSTORE(Row(y + {start}), tile); else y[0] = 1;
    }}""")
    found = check(alone(tmp_path, "scratch", kernel=kernel, blocks=2)).findings
    assert [finding.kind for finding in found] == kinds


@pytest.mark.parametrize(("awaits_reply", "kinds"), [(1, []), (0, ["pipe_race"])])
def test_a_reply_shows_that_a_push_has_finished(tmp_path, sources, awaits_reply, kinds):
    (kernel := sources / "reply.cpp").write_text(f"""using namespace pto;
    {ENTRY} {{
        using Pipe = TPipe<0, DIR_BOTH, 32, 2, 2, true>;
        Pipe pipe(*(float **)words[1], 1024, 1024);
        Tile<TileType::Vec, float, 1, 8> own, other;
        TASSIGN(own, 0), TEXPANDS(own, 1.0f), pipe_barrier(PIPE_ALL);
    #ifdef __DAV_CUBE__
        TPUSH(pipe, own);
        if (words[3]) TPOP(pipe, other);
        TEXPANDS(own, 2.0f);
    #else
        TPOP(pipe, other);
        if (*(int32_t *)words[49] == 0) TPUSH(pipe, own);
    #endif
    }}""")
    found = check(alone(tmp_path, "scratch", awaits_reply, kernel=kernel, core="mix")).findings
    assert [finding.kind for finding in found] == kinds
