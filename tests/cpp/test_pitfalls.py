"""Ordinary C++ never gets a silent 0, a wrong name or a false "clean"."""

import numpy as np
import pytest

from tests.cpp.support import SAMPLES, cases_of, manifest, sample
from tests.support import Log, zeros
from tmr_actors import CppOrchestration, run
from tmr_orchestrations import UsageError, check
from tmr_runtime import BuildError, CrashError, FormatError, IncompleteError, export

SOURCE = SAMPLES / "pitfalls.cpp"


def checked(folder, case, **options):
    return check(sample(folder, "pitfalls.cpp", case), **options)


@pytest.mark.usefixtures("each_compiler")
def test_a_library_function_finds_no_page_that_a_load_left_mapped(tmp_path):
    assert [gap.cause for gap in checked(tmp_path, "library_call").incomplete] == ["unseen_access"]


@pytest.mark.usefixtures("each_compiler")
def test_a_struct_that_is_copied_onto_itself_keeps_its_values(tmp_path):
    log = Log()
    checked(tmp_path, "self_copy", log=log.logger)
    assert [event["event"] for event in log.events if event.get("user")] == ["2"]


@pytest.mark.parametrize("case", ["own_grows", "own_inside"])
def test_views_of_its_own_memory_that_overlap_race(tmp_path, case):
    result = checked(tmp_path, case)
    assert [finding.kind for finding in result.findings] == ["waw"]
    assert {gap.cause for gap in result.incomplete} == {"unseen_access"}


def test_no_kernel_runs_on_its_own_memory():
    cpp = CppOrchestration(SOURCE, kernels=[lambda source, y: y.fill(source[0])])
    with pytest.raises(IncompleteError):
        run(cpp, zeros(dtype=np.int32), zeros(dtype=np.int32), cases_of(SOURCE)["own_input"])


def test_a_store_just_before_a_crash_is_checked(tmp_path):
    result = checked(tmp_path, "store_then_crash")
    assert (type(result.error), [finding.kind for finding in result.findings]) == (
        CrashError,
        ["waw"],
    )


def test_a_poll_that_sleeps_meets_the_time_limit(tmp_path):
    assert "read one element for 0.5 s" in str(
        checked(tmp_path, "sleepy_poll", time_limit=0.5).error
    )


@pytest.mark.parametrize("case", ["bare_submit", "pushed_id"])
def test_a_fix_names_no_variable_where_there_is_none(tmp_path, case):
    assert checked(tmp_path, case).findings[0].fix.startswith("give the task_id() of first (r1t0)")


@pytest.mark.parametrize(("case", "name"), [("two_infos", "r0t0.0"), ("two_names", "keys")])
def test_a_tensor_gets_its_own_name_or_none(tmp_path, case, name):
    assert checked(tmp_path, case).findings[0].tensor == name


def test_an_export_keeps_what_qualifies_the_verdict(tmp_path):
    verdicts = []
    for options in {}, {"assume": {"y": 4}}:
        first = checked(tmp_path, "own_input", log=tmp_path / "log", **options)
        export(tmp_path / "log", "program", tmp_path / "program")
        again = check(tmp_path / "program")
        assert (again.ok, again.verdict) == (first.ok, first.verdict)
        verdicts.append(again.verdict)
    assert (verdicts[0][:10], verdicts[1][-14:]) == ("incomplete", "assuming y = 4")


def test_a_log_does_not_replace_what_a_target_may_read(tmp_path):
    (tmp_path / "common.h").write_text("kept")
    with pytest.raises(UsageError, match="would overwrite an input"):
        checked(tmp_path, "self_copy", log=tmp_path / "common.h")
    assert (tmp_path / "common.h").read_text() == "kept"


def test_a_config_entry_that_is_named_must_exist(tmp_path):
    with pytest.raises(BuildError, match="named typo"):
        check(manifest(tmp_path, SOURCE, config_entry="typo"))


def test_a_damaged_npy_header_is_named(tmp_path):
    np.save(tmp_path / "x.npy", np.zeros(4))
    (tmp_path / "x.npy").write_bytes((tmp_path / "x.npy").read_bytes().replace(b"}", b"("))
    with pytest.raises(FormatError, match=r"not a NumPy .npy file.*tensors\[0\]"):
        check(manifest(tmp_path, SOURCE, tensors=[{"name": "x", "file": "x.npy"}]))
