"""The worker processes of ``tmr explore --jobs``."""

import os
import signal
import subprocess
import sys

import pytest

from tmr_actors.analyses import runner
from tmr_runtime.record.token import Token

SCENARIOS = """
import itertools, multiprocessing, os, threading
import numpy as np
from tmr_orchestrations import Scenario

def in_workers(action, make_args=tuple):
    async def orchestration(rt, *args):
        if multiprocessing.parent_process():
            return action()
    return Scenario(orchestration, make_args)

def stick():
    os.write(2, b"stuck\\n")
    threading.Event().wait()

def stick_or_die(runs=itertools.count(1)):
    # At its fourth run, the first worker to get there sticks, and the second dies.
    if next(runs) == 4:
        try:
            os.mkdir(__file__ + ".stuck")
        except FileExistsError:
            os._exit(3)
        threading.Event().wait()

one_stuck_one_dying = in_workers(stick_or_die)
dying = in_workers(lambda: os._exit(3))
stuck = in_workers(stick, lambda: [np.zeros(1 << 20)])
threads = in_workers(lambda: os.environ["OMP_NUM_THREADS"])
unsendable = in_workers(int, lambda: [threading.Lock()])
"""


@pytest.fixture
def mine(tmp_path):
    (tmp_path / "workers.py").write_text(SCENARIOS)
    return tmp_path / "workers.py"


def test_a_dying_worker_does_not_hang_the_command(tmr, mine):
    ran = tmr("explore", f"{mine}:dying", "--jobs", 2)
    assert (ran.status, "a worker process died" in ran.out) == (1, True)


def test_a_death_names_the_schedules_that_were_running(tmr, mine, monkeypatch):
    monkeypatch.setattr(runner, "_IN_FLIGHT", 2)  # so that there are batches, of 5
    ran = tmr("explore", f"{mine}:one_stuck_one_dying", "--runs", 10, "--jobs", 2, "--json")
    (failure,) = ran.json["failures"]
    named = failure["error"]["message"].partition("first schedules lost: ")[2].split(", ")
    assert [Token.parse(token).base for token in named] == list(range(10))
    assert (failure["schedule"], failure["count"], ran.json["runs"]) == (named[0], 10, 0)


def test_ctrl_c_while_workers_start_is_heard_afterwards():
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    started = False
    try:
        with pytest.raises(KeyboardInterrupt), runner._deferring_ctrl_c():
            signal.raise_signal(signal.SIGINT)
            started = True
    finally:
        signal.signal(signal.SIGINT, handler)
    assert started


def test_arguments_that_cannot_be_sent_are_told_the_remedy(tmr, mine):
    ran = tmr("explore", f"{mine}:unsendable", "--jobs", 2)
    assert (ran.status, "only arguments that can be pickled" in ran.err) == (2, True)


@pytest.mark.parametrize(("chosen", "expected"), [(None, "'4'"), ("7", "'7'")])
def test_workers_share_the_cores_unless_the_user_chose(tmr, mine, monkeypatch, chosen, expected):
    monkeypatch.setattr(os, "cpu_count", lambda: 8)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    if chosen:
        monkeypatch.setenv("OMP_NUM_THREADS", chosen)
    ran = tmr("explore", f"{mine}:threads", "--runs", 2, "--jobs", 2, "--json")
    assert [outcome["value"] for outcome in ran.json["outcomes"]] == [expected]
    assert os.environ.get("OMP_NUM_THREADS") == chosen


@pytest.mark.parametrize("ending", ["ctrl-c", "killed", "terminated"])
def test_no_worker_outlives_the_command(mine, ending):
    ctrl_c = signal.SIG_IGN if ending == "terminated" else signal.SIG_DFL  # as in a background job
    with subprocess.Popen(
        [sys.executable, "-m", "tmr_orchestrations", "explore", f"{mine}:stuck", "--jobs", "2"],
        stderr=subprocess.PIPE,
        env=os.environ | {"TMPDIR": str(mine.parent)},
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, ctrl_c),
    ) as process:
        try:
            assert process.stderr.readline() == b"stuck\n"
            if ending == "killed":
                process.kill()
            elif ending == "terminated":
                process.send_signal(signal.SIGINT)
                process.terminate()
            else:
                os.killpg(process.pid, signal.SIGINT)  # as a terminal does
            said = process.communicate(timeout=60)[1]  # once all that hold the pipe have ended
        except BaseException:
            os.killpg(process.pid, signal.SIGKILL)
            raise
    assert not list(mine.parent.glob("tmr-*"))
    if status := {"ctrl-c": 130, "terminated": 143}.get(ending):
        assert (process.returncode, said) == (status, b"tmr: interrupted\n")


def test_a_hangup_leaves_nothing_of_an_export(tmr, tmp_path):
    log, pipe, out = tmp_path / "log", tmp_path / "pipe", tmp_path / "out"
    tmr("run", "paged_attention", "--case", "ragged", "--log", log)
    os.mkfifo(pipe)
    out.mkdir()
    words = "-m", "tmr_orchestrations", "export", pipe, "--format", "deps", "-o", out / "deps.json"
    with (
        subprocess.Popen(
            [sys.executable, *words],
            preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
        ) as process,
        pipe.open("wb", buffering=0) as unfinished,
    ):
        unfinished.write(log.read_bytes()[:-9])  # more than a pipe holds, so the export has begun
        assert list(out.iterdir())
        process.send_signal(signal.SIGHUP)
        assert process.wait(60) == 129
    assert not list(out.iterdir())
