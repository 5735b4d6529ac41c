"""Unknown and unwritten values, as they go through tiles and scalar code."""

import platform

import pytest

from tests.cpp.support import SAMPLES, cases_of, line_of, manifest, orchestration
from tmr_orchestrations import check
from tmr_runtime import export

KERNEL = SAMPLES / "values.cpp"
CASES = cases_of(KERNEL)
# Each scalar is a task's case. One that is negative has no kernel.
BODY = """
uint32_t size[] = {64};
TensorCreateInfo info(size, 1);
TaskOutputTensors outputs = alloc_tensors(info);
const ChipTensor &made = outputs.get_ref(0);
for (int number = 0; number < args.scalar_count(); ++number) {
    const int64_t which = args.scalar(number);
    CoreTaskArgs task;
    task.add_input(x);
    task.add_inout(y, made);
    task.add_scalar(which, 2);
    rt_submit_aiv_task(which < 0, task);
}
"""
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="only there do loads carry")


@pytest.fixture
def target(sources, tmp_path):
    def of(*cases):
        tensors = [
            {"name": "x", "shape": [64], "dtype": "float32", "values": "unknown"},
            {"name": "y", "shape": [64], "dtype": "float32", "values": 2},
        ]
        kernels = [{"id": 0, "name": "work", "source": str(KERNEL)}, {"id": 1, "name": "blind"}]
        source, scalars = (
            orchestration(sources, BODY, name="values_orch.cpp"),
            [CASES.get(c, -1) for c in cases],
        )
        return manifest(tmp_path, source, tensors=tensors, kernels=kernels, scalars=scalars)

    return of


@pytest.mark.parametrize("case", ["drops", "pads", "selects", "multiplies_rows", "passes_on"])
def test_unwritten_values_that_reach_nothing_are_not_reported(target, case):
    result = check(target("fills_half", case))
    assert (result.status, result.findings) == ("passed", [])


@pytest.mark.parametrize(
    ("cases", "reader", "where"),
    [
        (["copies_out"], "copies out", "the argument y, by a store of work (r0t2)"),
        (["sums"], None, "the argument y"),
        (["passes_on", "copies_out"], "passes on", "the argument y, by a store of work (r0t3)"),
        (["passes_on", "no kernel"], "passes on", "blind (r0t3), which is not observed"),
        (["branches"], "branches", "a branch or an address in work (r0t2)"),
        (["indexes"], "indexes", "a branch or an address in work (r0t2)"),
    ],
)
def test_those_that_escape_are_errors_of_their_first_reader(target, cases, reader, where):
    (finding,) = check(target("fills_half", *cases)).findings
    assert (finding.kind, finding.severity) == ("uninitialized_read", "error")
    assert (finding.second.name, finding.second.region) == ("r0t2", "made[32:64]")
    assert not reader or finding.second.line.endswith(line_of(KERNEL, reader))
    assert f"the value reaches {where}" in finding.why


@pytest.mark.parametrize(("first", "severity"), [("fills_half", "warning"), ("nothing", "error")])
def test_a_kernel_that_stops_may_not_have_used_the_padding(target, first, severity):
    result = check(target(first, "passes_on", "is_greater"))
    assert [(f.kind, f.severity) for f in result.findings] == [("uninitialized_read", severity)]
    assert not result.ok


@pytest.mark.parametrize("case", ["drops", "copies_out"])
def test_a_program_file_keeps_what_escaped(target, tmp_path, case):
    result = check(target("fills_half", case), log=tmp_path / "log")
    export(tmp_path / "log", "program", tmp_path / "program")
    again = check(tmp_path / "program")
    assert [f.why for f in again.findings] == [f.why for f in result.findings]


@on_x86
@pytest.mark.usefixtures("each_compiler")
def test_an_unknown_float_may_scale_or_be_copied_but_never_steer(target):
    names = list(CASES)[CASES["scales"] :]
    carried = names[: names.index("is_greater")]
    result = check(target(*carried))
    assert (result.status, result.tasks_checked["declared"]) == ("passed", 0), result.summary
    result = check(target(*names[len(carried) :]))
    assert result.tasks_checked == {"observed": 0, "declared": len(names) - len(carried)}
    assert {gap.cause for gap in result.incomplete} == {"unknown_value"}


@on_x86
@pytest.mark.parametrize(
    "case", ["scales", "scales_by_inverse", "scales_by_short", "copies_one", "copies_some"]
)
def test_what_comes_of_it_is_unknown(target, case):
    assert any("no kernel computed" in line for line in check(target(case)).not_checked)
    assert not any("no kernel computed" in line for line in check(target("nothing")).not_checked)
