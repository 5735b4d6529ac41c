import gzip
import subprocess
import sys

import numpy as np
import pytest

from tests.exports.runs import RUNS, load, own_events, python
from tests.support import increment, nothing, read_events, zeros
from tmr_runtime import Arg, ScopeMode, TaskId, TensorCreateInfo, export


def findings(log):
    return [
        (f["kind"], f["first"]["task"], f["second"]["task"], f["count"])
        for f in own_events(log, "finding")
    ]


@pytest.mark.parametrize("name", sorted(set(RUNS) - {"unchecked", "failing"}))
def test_a_replay_has_the_same_graph_findings_and_failure(name, exported, log_of, tmr, tmp_path):
    again = tmp_path / "again.jsonl"
    assert tmr("check", exported(name, "program"), "--log", again).status in (0, 1)
    assert load(exported(again, "deps"))["edges"] == load(exported(name, "deps"))["edges"]
    assert sorted(findings(again)) == sorted(findings(log_of(name)))
    messages = [[e["message"] for e in own_events(log, "fatal")] for log in (again, log_of(name))]
    assert messages[0] == messages[1]


def test_a_skipped_task_has_passed_false(exported):
    tests = [row["predicate"] for row in read_events(exported("predicated", "program"))[-3:-1]]
    assert [test.get("passed", True) for test in tests] == [False, True]


def test_a_predicate_that_a_failure_forestalled_does_not_race(exported, tmr, tmp_path):
    async def orchestration(rt, flag, x):
        async with rt.scope(ScopeMode.MANUAL):
            await rt.submit_aiv_task(increment, Arg().add_inout(x))
            slow = await rt.submit_aiv_task(nothing, Arg())
            args = Arg().add_inout(x).add_dep(slow.task_id).set_predicate(flag, (0,), "==", 1)
            await rt.submit_aiv_task(increment, args)
            rt.report_fatal("stop")

    python(orchestration, zeros(1, dtype=np.int32), zeros())(tmp_path / "log")
    assert tmr("check", exported(tmp_path / "log", "program"), "--json").json["findings"] == []


@pytest.mark.parametrize(
    ("args", "status"),
    [
        (lambda: Arg(block_num=0), 1),
        (lambda: Arg(block_num=10**6), 0),
        (lambda: Arg().add_dep(TaskId(0, 5)), 0),
        (lambda: Arg().add_dep(TaskId.invalid()), 0),
    ],
)
def test_a_rejected_call_never_makes_a_broken_file(args, status, exported, tmr, tmp_path):
    async def orchestration(rt):
        await rt.submit_aiv_task(nothing, args())

    python(orchestration)(tmp_path / "log")
    assert own_events(tmp_path / "log", "fatal")
    assert tmr("run", exported(tmp_path / "log", "program")).status == status


def test_a_name_that_ends_in_gz_is_packed(exported, log_of, tmp_path):
    export(log_of("racy"), "program", tmp_path / "racy.jsonl.gz")
    packed = (tmp_path / "racy.jsonl.gz").read_bytes()
    assert gzip.decompress(packed) == exported("racy", "program").read_bytes()


# In a process of its own, where no table that earlier tests have filled can happen to grow.
PEAK_OF_EXPORT = """import sys, tracemalloc
from tmr_runtime import export
export(*sys.argv[1:])  # which imports the exporter
tracemalloc.start()
export(*sys.argv[1:])
print(tracemalloc.get_traced_memory()[1])"""


@pytest.mark.parametrize("format", ["program", "perfetto"])
def test_streaming_keeps_next_to_nothing_for_each_task(format, tmp_path):
    async def chain(rt, x, count):
        for _ in range(count):
            async with rt.scope():
                args = Arg().add_output(TensorCreateInfo((4,))).set_predicate(x, (0,), "==", 0)
                await rt.submit_aiv_task(nothing, args)

    def peak(count):
        python(chain, zeros(dtype=np.int32), count, check=False)(tmp_path / "log")
        command = [sys.executable, "-c", PEAK_OF_EXPORT, tmp_path / "log", format, tmp_path / "out"]
        return int(subprocess.run(command, capture_output=True, check=True).stdout)

    assert peak(1400) - peak(400) < 1000 * 100
