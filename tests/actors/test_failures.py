"""Every way of failing names the user's line, ends the log, and leaves nothing behind."""

import contextlib
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
import trio

from tests.support import Log, here, increment, nothing, read_events, zeros
from tmr_actors import emulate, run
from tmr_runtime import Arg, ErrorCode, FatalError, KernelError, MixedKernels, TaskId, kernel


async def forgets_await_then_goes_on(rt, x):
    rt.submit_aiv_task(nothing, Arg())
    await rt.submit_aiv_task(nothing, Arg())


async def forgets_await_at_the_end(rt, x):
    rt.set_tensor_data(x, [0], 1)


async def forgets_await_and_uses_the_result(rt, x):
    first = rt.submit_aiv_task(nothing, Arg())
    return first.task_id


async def forgets_await_and_passes_the_result_on(rt, x):
    value = rt.get_tensor_data(x, [0])
    Arg().add_scalar(value)


async def forgets_async_with(rt, x):
    with rt.scope():
        pass


async def forgets_await_in_a_scope(rt, x):
    async with rt.scope():
        rt.submit_aiv_task(nothing, Arg())


@pytest.mark.parametrize(
    ("orchestration", "line", "advice"),
    [
        (forgets_await_then_goes_on, 1, "never awaited"),
        (forgets_await_at_the_end, 1, "never awaited"),
        (forgets_await_and_uses_the_result, 1, "never awaited"),
        (forgets_await_and_passes_the_result_on, 1, "never awaited"),
        (forgets_await_in_a_scope, 2, "never awaited"),
        (forgets_async_with, 1, "async with"),
    ],
)
async def test_a_forgotten_await(orchestration, line, advice):
    with pytest.raises(FatalError, match=advice) as raised:
        await emulate(orchestration, zeros())
    assert raised.value.site.endswith(f":{orchestration.__code__.co_firstlineno + line}")


def generator_kernel():
    yield


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda rt, x: rt.submit_aiv_task(nothing, Arg().add_input(zeros())), "NumPy array"),
        (lambda rt, x: rt.get_tensor_data(zeros(), [0]), "NumPy array"),
        (lambda rt, x: rt.submit_aiv_task(nothing, [x]), "takes an Arg"),
        (lambda rt, x: rt.submit_aiv_task("name", Arg()), "is a function"),
        (lambda rt, x: rt.submit_aiv_task(generator_kernel, Arg()), "plain function"),
        (lambda rt, x: rt.submit_task(nothing, Arg()), "takes MixedKernels"),
        (lambda rt, x: rt.submit_task(MixedKernels(), Arg()), "no kernel"),
        (lambda rt, x: rt.submit_dummy_task(Arg().add_dep(TaskId(0, 0))), "not been submitted"),
        (lambda rt, x: rt.submit_aiv_task(nothing, Arg(block_num=0)), "block_num"),
        (lambda rt, x: rt.submit_aiv_task(nothing, Arg(block_num=1.5)), "block_num"),
        (lambda rt, x: rt.submit_aiv_task(kernel(atomic=[0])(nothing), Arg()), "argument 0"),
        (lambda rt, x: rt.submit_aiv_task(nothing, Arg().set_predicate(x, [0], ">", 0)), "integer"),
        (lambda rt, x: rt.submit_aiv_task(nothing, Arg().set_predicate(x, [0], "=", 0)), "one of"),
        (lambda rt, x: rt.alloc_tensors(), "one or more"),
        (lambda rt, x: rt.alloc_tensors(x), "TensorCreateInfo"),
        (lambda rt, x: rt.get_tensor_data(x, [8]), "out of range"),
        (lambda rt, x: rt.get_tensor_data(x, [-1]), "out of range"),
        (lambda rt, x: rt.get_tensor_data(x, [0, 0]), "out of range"),
        (lambda rt, x: rt.set_tensor_data(x, [0], "1"), "not a number"),
        (lambda rt, x: rt.scope("sometimes"), "ScopeMode"),
        (lambda rt, x: rt.report_fatal("mine", code=77), "mine"),
    ],
)
async def test_misuse_names_the_line(call, message):
    async def orchestration(rt, x):
        await call(rt, x)

    with pytest.raises(FatalError, match=message) as raised:
        await emulate(orchestration, zeros())
    assert raised.value.code == ErrorCode.INVALID_ARGS
    assert raised.value.site == f"tests/actors/test_failures.py:{call.__code__.co_firstlineno}"


async def test_a_tensor_or_an_rt_from_another_run():
    async def leak(rt, x):
        return rt, x

    old_rt, old_x = (await emulate(leak, zeros())).value

    async def reuse(rt):
        await rt.submit_aiv_task(nothing, Arg().add_input(old_x[:2]))

    with pytest.raises(FatalError, match="another run"):
        await emulate(reuse)
    with pytest.raises(FatalError, match="has ended"):
        old_rt.submit_dummy_task(Arg())


async def test_an_orchestration_that_is_not_async():
    def plain(rt):
        return rt.submit_dummy_task(Arg()).task_id

    def passes_for_async(rt):
        return rt.submit_dummy_task(Arg())

    with pytest.raises(FatalError, match=f"{here(-6)}: .* `async def`"):
        await emulate(plain)
    assert (await emulate(passes_for_async)).stats.tasks == 1


@pytest.mark.parametrize(
    "array", [np.zeros(()), np.zeros(4)[::-1], np.array(["a"]), np.zeros(2, ">f4")]
)
async def test_an_array_that_cannot_be_a_tensor_is_named(array):
    async def orchestration(rt, weights):
        pass

    with pytest.raises(FatalError, match="the array weights"):
        await emulate(orchestration, array)


async def test_a_read_only_array_may_only_be_read():
    async def orchestration(rt, x):
        await rt.submit_aiv_task(nothing, Arg().add_input(x))
        await rt.submit_aiv_task(nothing, Arg().add_inout(x))

    with pytest.raises(FatalError, match=r"r0t1.*read-only"):
        await emulate(orchestration, np.frombuffer(bytes(8), np.float32))


async def test_a_fatal_error_ends_the_run_even_if_it_is_caught():
    async def orchestration(rt):
        with contextlib.suppress(FatalError):
            rt.report_fatal("out of pages")
        with contextlib.suppress(FatalError):
            await rt.submit_dummy_task(Arg())

    log = Log()
    with pytest.raises(FatalError, match="out of pages") as raised:
        await emulate(orchestration, schedule=3, log=log.logger)
    assert (raised.value.code, log.all("task.submit")) == (9, [])
    assert raised.value.schedule == log.events[0]["schedule"]


async def test_the_orchestration_may_catch_its_own_error_outside_a_scope():
    async def orchestration(rt):
        with contextlib.suppress(KeyError):
            async with rt.scope():
                await rt.submit_dummy_task(Arg())
                raise KeyError
        return (await rt.submit_dummy_task(Arg())).task_id

    assert (await emulate(orchestration)).value == TaskId(0, 0)


async def test_a_kernels_exception_names_its_task_and_submit_line():
    async def orchestration(rt, x):
        await rt.submit_aiv_task(increment, Arg().add_input(x))

    with pytest.raises(KernelError, match=rf"increment \(r0t0\).*{here(-2)}.*add_inout") as raised:
        await emulate(orchestration, zeros())
    assert isinstance(raised.value.__cause__, ValueError)


async def test_a_cancelled_call_ends_the_run():
    async def orchestration(rt):
        with trio.CancelScope() as scope:
            scope.cancel()
            await rt.submit_aiv_task(nothing, Arg())
            await rt.submit_aiv_task(nothing, Arg())

    with pytest.raises(FatalError, match="was cancelled"):
        await emulate(orchestration)


async def test_concurrent_calls_are_refused():
    async def orchestration(rt):
        async def submit():
            for _ in range(9):
                await rt.submit_aiv_task(nothing, Arg())

        async with trio.open_nursery() as nursery:
            nursery.start_soon(submit)
            nursery.start_soon(submit)

    with pytest.raises(FatalError, match="sequential"):
        await emulate(orchestration)


@pytest.mark.parametrize("schedule", [None, 4, "live"])
@pytest.mark.parametrize(
    ("how", "name"),
    [
        ("fatal", "EXPLICIT_ORCH_FATAL"),
        ("own", "KeyError"),
        ("kernel", "KernelError"),
        ("interrupt", "KeyboardInterrupt"),
        ("cancel", "Cancelled"),
    ],
)
async def test_after_any_failure_nothing_is_left_and_the_log_ends_with_the_cause(
    how, name, schedule, tmp_path
):
    def last(x):
        if how in ("kernel", "interrupt"):
            raise KeyError if how == "kernel" else KeyboardInterrupt

    async def orchestration(rt, x):
        await rt.submit_aiv_task(last, Arg().add_inout(x))
        for _ in range(20):
            await rt.submit_aic_task(nothing, Arg())
        await rt.get_tensor_data(x, [0])
        if how == "fatal":
            rt.report_fatal("stop")
        if how == "own":
            raise KeyError("mine")
        outside.cancel()
        await trio.lowlevel.checkpoint()

    threads, tasks = threading.enumerate(), trio.lowlevel.current_statistics().tasks_living
    expected = {
        "fatal": FatalError,
        "own": KeyError,
        "kernel": KernelError,
        "interrupt": KeyboardInterrupt,
    }
    with (
        pytest.raises(expected[how]) if how in expected else contextlib.nullcontext(),
        trio.CancelScope() as outside,
    ):
        await emulate(orchestration, zeros(), schedule=schedule, log=tmp_path / "log")
    assert threading.enumerate() == threads
    assert trio.lowlevel.current_statistics().tasks_living == tasks
    end = read_events(tmp_path / "log")[-1]
    assert (end["event"], end["name"]) == ("fatal", name)


ENDLESS = """
from tmr_orchestrations import Scenario
from tmr_runtime import Arg

def spin():
    print("running", flush=True)
    while True:
        pass

async def endless(rt):
    await rt.submit_aiv_task(spin, Arg())

scenario = Scenario(endless, tuple)
"""


@pytest.mark.parametrize("schedule", ["timed", "live"])
def test_ctrl_c_stops_even_a_kernel_that_never_returns(tmp_path, schedule):
    (tmp_path / "endless.py").write_text(ENDLESS)
    command = (
        "-m",
        "tmr_orchestrations",
        "run",
        "endless.py",
        "--schedule",
        schedule,
        "--log",
        "log",
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}

    def heed_ctrl_c():  # a job in the background inherits SIGINT as ignored
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(
        [sys.executable, *command], cwd=tmp_path, preexec_fn=heed_ctrl_c, **pipes
    ) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60)[1] == "tmr: interrupted\n"
    assert process.returncode == 130
    assert read_events(tmp_path / "log")[-1]["name"] == "KeyboardInterrupt"


async def test_run_inside_trio_says_what_to_use():
    with pytest.raises(RuntimeError, match="await emulate"):
        run(forgets_async_with)
