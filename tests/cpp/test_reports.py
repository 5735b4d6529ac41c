"""Reports speak of the C++: its lines, its variables and its API."""

import json

import pytest

from tests.cpp.support import ONE_TASK, SAMPLES, line_of, manifest, orchestration, sample
from tmr_orchestrations import check

SOURCE = SAMPLES / "reports.cpp"


def finding_of(folder, case, **options):
    (finding,) = check(sample(folder, "reports.cpp", case), assume={"y": 0}, **options).findings
    return finding


@pytest.mark.usefixtures("each_compiler")
def test_a_race_between_tasks(tmp_path):
    finding, producer = finding_of(tmp_path, "tasks"), line_of(SOURCE, "producer")
    assert (finding.first.site, finding.second.site) == (producer, line_of(SOURCE, "tasks"))
    assert (finding.tensor, line_of(SOURCE, "scope") in finding.why) == ("hidden", True)
    assert finding.fix.startswith("give produced.task_id() (r1t0) to set_dependencies or add_dep")


def test_a_race_with_an_accessor(tmp_path):
    site = line_of(SOURCE, "accessor")
    fix = f"pass produced.task_id() (r1t0) in the accessor's deps and dep_count at {site}"
    assert finding_of(tmp_path, "accessor", profile="default").fix == fix
    on_the_device = finding_of(tmp_path, "accessor").fix
    assert f"at {site}, call rt_submit_dummy_task with produced.task_id() (r1t0)" in on_the_device


@pytest.mark.usefixtures("each_compiler")
def test_a_read_of_what_nothing_wrote(tmp_path):
    finding = finding_of(tmp_path, "unwritten")
    assert (finding.tensor, finding.first.site) == ("second", line_of(SOURCE, "alloc"))
    assert "submit a kernel that clears second" in finding.fix
    assert finding.fix.endswith("call set_initial_value on the create-info of second")


@pytest.mark.usefixtures("each_compiler")
def test_a_call_in_a_helper_has_its_callers_and_its_scalars(tmp_path):
    def sites(*markers):
        return tuple(line_of(SOURCE, marker) for marker in markers)

    found = check(sample(tmp_path, "reports.cpp", "helpers"), assume={"x": 0}).findings
    sides = [side for finding in found for side in (finding.first, finding.second)]
    assert {((side.site, *side.callers), side.scalars) for side in sides} == {
        (sites("put", "seven", "twice"), (7,)),
        (sites("put", "eight", "twice"), (-8,)),
        (sites("peek", "peeking"), ()),
    }
    assert finding_of(tmp_path, "unwritten").first.callers == ()  # our own frames are left out


def test_an_output_with_no_variable_is_named_after_its_create_info(tmp_path):
    assert finding_of(tmp_path, "unnamed").tensor == "scratch"


def test_a_call_in_an_included_file_is_at_its_own_line(tmp_path):
    (tmp_path / "common").mkdir()
    helper = "inline void put(const ChipTensor &t) {\nCoreTaskArgs a; a.add_output(t);\n"
    (tmp_path / "common/put.h").write_text(helper + "rt_submit_aiv_task(5, a); }")
    orchestration(tmp_path, "put(y); put(y);", '#include "put.h"')
    (finding,) = check(manifest(tmp_path, "orch.cpp", include=["common"])).findings
    assert (finding.second.site, finding.second.kernel) == ("common/put.h:3", "kernel5")


def test_what_the_orchestration_prints_stays_out_of_the_json(tmr, tmp_path, capfd):
    source = orchestration(tmp_path, f'printf("noise"); {ONE_TASK}')
    ran = tmr("check", manifest(tmp_path, source), "--json")
    assert (ran.json["ok"], capfd.readouterr()) == (True, ("", "noise"))


def test_the_corpus(corpus, tmr):
    expected = json.loads((corpus / "cpp/expected.json").read_text())
    assert len(expected) == 14
    for name, case in expected.items():
        fixed = tmr("check", corpus / f"cpp/{name}/fixed.toml", "--json").json
        assert (fixed["ok"], fixed["tasks"]) == (True, case["fixed"]["tasks"]), name
        if not (bug := case["buggy"]):
            continue
        answer = tmr("check", corpus / f"cpp/{name}/buggy.toml", "--json").json
        code, tasks = answer["error"] and answer["error"]["code"], bug["tasks"] or answer["tasks"]
        assert (answer["ok"], code, answer["tasks"]) == (False, bug["error"], tasks), name
        found = [
            {"kind": f["kind"], "site": f["second"]["site"]} | {"first": first, "second": second}
            for f in answer["findings"]
            for first in f["first"]["kernel"].split("+")
            for second in f["second"]["kernel"].split("+")
        ]
        for wanted in bug["findings"]:
            known = {key: value for key, value in wanted.items() if value}
            assert any(known.items() <= finding.items() for finding in found), name
        assert {f["kind"] for f in found} <= {*bug["also"], *(f["kind"] for f in bug["findings"])}


def in_a_loop(folder, keeps, gives, after=""):
    body = f"""PTO2TaskId kept = PTO2TaskId::invalid();
    PTO2_SCOPE(PTO2ScopeMode::MANUAL) {{
        for (int pass = 0; pass < 2; ++pass) {{
            CoreTaskArgsWithDeps<> task; task.add_inout(x); {gives}
            TaskOutputTensors step = rt_submit_aiv_task(0, task);
            {keeps}
        }}
        {after}
    }}"""
    return check(manifest(folder, orchestration(folder, body))).findings


def test_a_fix_in_a_loop_says_to_keep_an_id_that_its_variable_has_lost(tmp_path):
    (finding,) = in_a_loop(tmp_path, "", "")
    assert ("step" in finding.fix, "keep the previous pass's id" in finding.fix) == (False, True)
    last = "CoreTaskArgs last; last.add_input(x); rt_submit_aiv_task(1, last);"
    (finding,) = in_a_loop(
        tmp_path, "kept = step.task_id();", "if (pass) task.add_dep(kept);", last
    )
    assert ("step" in finding.fix, "declared outside its block" in finding.fix) == (False, True)
