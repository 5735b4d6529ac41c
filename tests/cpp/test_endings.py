"""However a C++ orchestration ends, the user gets their line and the findings so far."""

import os
import select
import signal
import subprocess
import sys

import numpy as np
import pytest

from tests.cpp.support import SAMPLES, cases_of, line_of, manifest, orchestration, sample
from tests.support import read_events, zeros
from tmr_actors import CppOrchestration, run
from tmr_orchestrations import check
from tmr_runtime import CrashError, FatalError, IncompleteError

SOURCE = SAMPLES / "endings.cpp"
CRASHES = {
    "wild_pointer": "Segmentation fault",
    "recursion": "Segmentation fault",
    "always_assert": "x.ndims == 2 is false",
    "c_assert": "aborted",
    "exception": "uncaught std::out_of_range: vector",
    "number_thrown": "uncaught int",
    "exit": "called exit()",
    "bad_view": "inside the tensor: axis 0 has 8 elements, and the view takes 9 from offset 0",
    "no_such_output": "no output of this index",
    "no_such_tensor": "no tensor of this index, 2: they have 2",
    "past_the_end": "bytes 32 to 35 of x, which has 32",
}
ENDLESS = {
    "silent_loop": "raise --time-limit",
    "sleep": "raise --time-limit",
    "submit_loop": "made 300 calls",
    "log_loop": "made 300 calls",
    "poll": "read one element 100 times",
    "raw_poll": "read one element 100 times",
}
MISUSES = {
    "scalar_first": "all tensors come first",
    "twice": "called twice",
    "too_many_deps": "more tasks than",
    "invalid_dep": "invalid",
    "unbalanced": "no scope to end",
    "outside": "out of bounds for x",
    "forged_owner": "r0t17, which has not been submitted",
    "unset_tensor": "never given a value",
    "bad_index": "out of range",
}


def ending_of(folder, case, **options):
    result = check(sample(folder, "endings.cpp", case), **options)
    assert (result.ok, [finding.kind for finding in result.findings]) == (False, ["waw"])
    return result


@pytest.mark.usefixtures("each_compiler")
@pytest.mark.parametrize("case", CRASHES)
def test_a_crash_names_the_users_line(tmp_path, case):
    error = ending_of(tmp_path, case).error
    assert type(error) is CrashError
    assert str(error).startswith(f"{line_of(SOURCE, case)}: ")
    assert CRASHES[case] in str(error)


@pytest.mark.usefixtures("each_compiler")
def test_a_library_function_that_touches_a_tensor_stops_the_run_at_its_line(tmp_path):
    (gap,) = ending_of(tmp_path, "through_libc").incomplete
    assert (gap.cause, gap.line) == ("unseen_access", line_of(SOURCE, "through_libc"))


def test_a_crash_in_a_helper_names_its_caller(tmr, tmp_path):
    ran = tmr("check", sample(tmp_path, "endings.cpp", "exception"))
    assert (ran.status, "Traceback" in ran.out + ran.err) == (1, False)
    assert f"from   {line_of(SOURCE, 'caller')}" in ran.out
    assert "1 race group under device before the run failed" in ran.out


@pytest.mark.parametrize(
    ("case", "cause"), [("quick_exit", "status 0"), ("killed", "Killed"), ("division", "point")]
)
def test_an_end_with_no_warning_is_no_success(tmp_path, case, cause):
    assert cause in str(ending_of(tmp_path, case).error)


@pytest.mark.parametrize("case", ENDLESS)
def test_an_endless_loop_meets_a_limit(tmp_path, case):
    limit = {"time_limit": 0.5} if "--time-limit" in ENDLESS[case] else {"max_calls": 300}
    schedule = "1:o:ejgp"  # under which the first two tasks are done before a poll begins
    result = ending_of(tmp_path, case, schedule=schedule, **limit)
    assert type(result.error) is IncompleteError
    assert str(result.error).startswith(f"{line_of(SOURCE, case)}: ")
    assert ENDLESS[case] in str(result.error)
    assert result.verdict.endswith("before the run stopped; incomplete")


def test_an_option_raises_the_limit(tmr, tmp_path):
    source = orchestration(tmp_path, "for (int n = 0; n < 50; ++n) PTO2_SCOPE() {}")
    statuses = [tmr("run", manifest(tmp_path, source), "--max-calls", n).status for n in (99, 100)]
    assert statuses == [1, 0]


@pytest.mark.parametrize("case", MISUSES)
def test_a_misuse_is_code_5_at_its_line(tmp_path, case):
    error = ending_of(tmp_path, case).error
    assert (type(error), error.code, error.site) == (FatalError, 5, line_of(SOURCE, case))
    assert MISUSES[case] in error.message


def test_a_reported_error_ends_the_run(tmp_path):
    result = ending_of(tmp_path, "fatal", log=tmp_path / "log")
    assert (result.error.code, result.tasks) == (9, 2)
    assert (
        read_events(tmp_path / "log")[-1]["message"] == f"{line_of(SOURCE, 'fatal')}: out of pages"
    )


def test_an_assertion_can_be_caught_and_closes_its_scope(tmp_path):
    assert ending_of(tmp_path, "caught").error is None


def test_from_python_a_crash_is_raised_with_the_findings():
    arrays = zeros(dtype=np.int32), zeros(dtype=np.int32)
    with pytest.raises(CrashError) as raised:
        run(CppOrchestration(SOURCE), *arrays, cases_of(SOURCE)["wild_pointer"])
    assert [finding.kind for finding in raised.value.findings] == ["waw"]


STUCK_COMPILER = """#!/bin/sh
case "$*" in *--version* | *-dumpmachine*) echo stuck 1.0; exit;; esac
cat "$0.never" 3> "$0.alive"
exit 1
"""


def interrupt(words, is_running, ending, **variables):
    """Stop the command once it is running. Returns only when all that hold its stderr have gone."""
    with subprocess.Popen(
        [sys.executable, "-m", "tmr_orchestrations", *words],
        stderr=subprocess.PIPE,
        env=os.environ | variables,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        is_running(process)
        os.killpg(process.pid, ending)
        return process.communicate(timeout=60)[1], process.returncode


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_no_child_outlives_the_command(tmp_path, ending):
    source = orchestration(tmp_path, 'puts("running"); for (volatile int spin = 1; spin;) {}')
    words = "check", manifest(tmp_path, source), "--time-limit", "600"
    said, status = interrupt(words, lambda process: process.stderr.readline(), ending)
    assert (said, status) == (
        (b"tmr: interrupted\n", 130) if ending == signal.SIGINT else (b"", -9)
    )


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_no_compiler_outlives_the_command(tmp_path, ending):
    compiler = tmp_path / "cxx"
    compiler.write_text(STUCK_COMPILER)
    compiler.chmod(0o755)
    for name in "alive", "never":
        os.mkfifo(f"{compiler}.{name}")
    opened = []

    def is_running(_):
        opened.append((tmp_path / "cxx.alive").open("rb"))  # which waits for the compiler's child

    interrupt(["check", manifest(tmp_path, SOURCE)], is_running, ending, CXX=str(compiler))
    with opened[0] as alive:
        assert select.select([alive], [], [], 60)[0]
        assert alive.read() == b""
