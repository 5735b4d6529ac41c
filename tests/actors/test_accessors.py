import subprocess
import sys

import pytest

from tests.support import Log, copy, fill, increment, nothing, zeros
from tmr_actors import HostOrchestrator, emulate
from tmr_runtime import (
    Arg,
    Config,
    ErrorCode,
    FatalError,
    ScopeMode,
    TaskId,
    TensorCreateInfo,
    kernel,
)

HOST = Config(runtime="host_build_graph")
slow_copy = kernel(cost=100_000)(copy)


async def manually(rt, function, args):
    async with rt.scope(ScopeMode.MANUAL):
        return (await rt.submit_aiv_task(function, args)).task_id


@pytest.mark.parametrize("schedule", [None, 1, 2, "live"])
async def test_a_get_resumes_only_after_its_producers_complete(schedule):
    async def orchestration(rt, x):
        args = Arg().add_output(TensorCreateInfo([1])).add_scalar(3)
        (made,) = (await rt.submit_aiv_task(fill, args)).outputs
        created = await rt.get_tensor_data(made, [0])
        await rt.submit_aiv_task(increment, Arg().add_inout(x))
        return created, await rt.get_tensor_data(x.with_manual_dep(), [0])

    log = Log()
    assert (await emulate(orchestration, zeros(), schedule=schedule, log=log.logger)).value == (
        3,
        1,
    )
    for number in 0, 1:
        assert log.place("task.complete", task=f"r0t{number}") < log.place(
            "host.read", accessor=f"h{number}"
        )


async def test_an_accessor_looks_up_its_whole_view_and_no_more():
    async def orchestration(rt, x):
        await rt.submit_aiv_task(increment, Arg().add_inout(x[4:]))
        await rt.get_tensor_data(x[:4], [0])
        await rt.get_tensor_data(x, [0])

    log = Log()
    await emulate(orchestration, zeros(), log=log.logger)
    assert [event["accessor"] for event in log.all("host.wait")] == ["h1"]


@pytest.mark.parametrize(("tracking", "seen"), [(True, 0), (False, 5)])
async def test_a_set_waits_for_a_pure_reader_and_a_get_does_not(tracking, seen):
    async def orchestration(rt, x, out):
        await rt.submit_aiv_task(copy, Arg().add_input(x).add_output(out))
        await rt.get_tensor_data(x, [0])
        await rt.set_tensor_data(x, [0], 5)

    log, config = Log(), Config(track_readers=tracking)
    await emulate(orchestration, zeros(), out := zeros(), config=config, log=log.logger)
    assert log.place("host.read") < log.place("task.start")
    assert out[0] == seen


@pytest.mark.parametrize("declared", [True, False])
@pytest.mark.parametrize("hidden_by", ["scope", "flag"])
async def test_without_deps_the_stale_read_and_the_lost_write_really_happen(hidden_by, declared):
    async def orchestration(rt, x):
        async def write(value):
            if hidden_by == "scope":
                return await manually(rt, fill, Arg().add_inout(x).add_scalar(value))
            args = Arg().add_inout(x.with_manual_dep()).add_scalar(value)
            return (await rt.submit_aiv_task(fill, args)).task_id

        read = await rt.get_tensor_data(x, [0], deps=[await write(1)] * declared)
        await rt.set_tensor_data(x, [0], 9, deps=[await write(2)] * declared)
        return read

    result = await emulate(orchestration, x := zeros())
    assert (result.value, x[0], bool(result.findings)) == (
        (1, 9, False) if declared else (0, 2, True)
    )


@pytest.mark.parametrize(
    ("declare", "retains", "seen"),
    [("reader", False, 1), ("writer", True, 1), ("writer", False, 9)],
)
async def test_a_set_and_a_reader_that_no_entry_holds(declare, retains, seen):
    async def orchestration(rt, x, out):
        async with rt.scope(ScopeMode.MANUAL):  # still open when the set comes
            writer = (await rt.submit_aiv_task(increment, Arg().add_inout(x))).task_id
            args = Arg().add_input(x).add_output(out)
            args.add_dep(writer) if retains else args.add_dep_wait(writer)
            reader = (await rt.submit_aiv_task(copy, args)).task_id
            await rt.set_tensor_data(x, [0], 9, deps=[reader if declare == "reader" else writer])

    await emulate(orchestration, zeros(), out := zeros())
    assert out[0] == seen


async def test_declared_and_discovered_together_with_duplicates():
    async def orchestration(rt, x, y, z):
        found = (await rt.submit_aiv_task(increment, Arg().add_inout(x))).task_id
        hidden = await manually(rt, slow_copy, Arg().add_input(y).add_output(z))
        await rt.get_tensor_data(x, [0], deps=(task for task in [hidden, hidden]))
        return await rt.get_tensor_data(x, [0], deps=[found, found])

    log = Log()
    assert (await emulate(orchestration, zeros(), zeros(), zeros(), log=log.logger)).value == 1
    assert {(w["task"], w["role"]) for w in log.all("host.wait")[0]["waits"]} == {
        ("r0t0", "writer"),
        ("r1t0", "declared"),
    }
    assert log.place("task.complete", task="r1t0") < log.place("host.read")


async def test_a_task_long_retired_is_satisfied_though_its_slot_is_reused():
    async def orchestration(rt, x, y):
        old = await manually(rt, increment, Arg().add_inout(x))
        for _ in range(11):
            await manually(rt, nothing, Arg())
        await manually(rt, slow_copy, Arg().add_input(y).add_output(TensorCreateInfo([8])))
        await rt.set_tensor_data(x, [1], 5, deps=[old])

    log = Log()
    await emulate(
        orchestration, x := zeros(), zeros(), config=Config(task_window=4), log=log.logger
    )
    assert (x[:2].tolist(), log.all("host.wait")) == ([1, 5], [])


@pytest.mark.parametrize(
    "bad",
    [
        TaskId.invalid(),
        TaskId(4, 0),
        TaskId(-1, 0),
        TaskId(0, 1),
        TaskId(0, -1),
        TaskId(2, 0),
        0,
        None,
    ],
)
async def test_an_invalid_id_is_refused_before_any_wait_with_memory_untouched(bad):
    async def orchestration(rt, x):
        good = await rt.submit_aiv_task(nothing, Arg())
        await rt.set_tensor_data(x, [0], 9, deps=[good.task_id, bad])

    log, x = Log(), zeros()
    with pytest.raises(FatalError) as raised:
        await emulate(orchestration, x, log=log.logger)
    assert (raised.value.code, x[0], log.all("host.wait")) == (ErrorCode.INVALID_ARGS, 0, [])


@pytest.mark.parametrize("schedule", [None, 0, 1, 2, 3, "live"])
async def test_spinning_on_a_flag_ends(schedule):
    async def orchestration(rt, x):
        await manually(rt, increment, Arg().add_inout(x))
        while not await rt.get_tensor_data(x, [0]):
            pass

    assert (await emulate(orchestration, zeros(), schedule=schedule)).findings[0].kind == "raw"


async def test_under_host_build_graph_every_task_sees_the_last_value_set():
    async def orchestration(rt, x, out):
        assert isinstance(rt, HostOrchestrator)
        async with rt.scope():
            await rt.submit_aiv_task(copy, Arg().add_input(x).add_output(out))
        await rt.set_tensor_data(x, [0], 4)
        return await rt.get_tensor_data(x, [0])

    log = Log()
    result = await emulate(orchestration, zeros(), out := zeros(), config=HOST, log=log.logger)
    assert result.value == out[0] == 4
    assert log.place("host.read") < log.place("task.ready", task="r0t0")
    assert [(f.severity, f.cause) for f in result.findings] == [("warning", "graph_built_first")]


@pytest.mark.parametrize("mistake", ["producer", "output", "initial value", "deps"])
async def test_what_host_build_graph_refuses(mistake):
    async def orchestration(rt, x):
        info = TensorCreateInfo([1], initial_value=0 if mistake == "initial value" else None)
        (made,) = (await rt.alloc_tensors(info)).outputs
        if mistake == "producer":
            await rt.submit_aiv_task(increment, Arg().add_inout(x))
        keywords = {"deps": []} if mistake == "deps" else {}
        await rt.get_tensor_data(made if mistake == "output" else x, [0], **keywords)

    with pytest.raises(TypeError if mistake == "deps" else FatalError):
        await emulate(orchestration, zeros(), config=HOST)


def test_the_type_checker_knows_that_host_accessors_have_no_deps(tmp_path):
    pytest.importorskip("mypy", reason="mypy comes with `make lint`")
    (tmp_path / "user.py").write_text(
        "from tmr_actors import HostOrchestrator, Orchestrator\n"
        "from tmr_runtime import Tensor\n"
        "async def f(rt: Orchestrator, host: HostOrchestrator, x: Tensor) -> None:\n"
        "    await rt.get_tensor_data(x, [0], deps=[])\n"
        "    await host.get_tensor_data(x, [0], deps=[])\n"
    )
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", "user.py"]
    errors = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert 'user.py:5: error: Unexpected keyword argument "deps"' in errors
    assert "user.py:4" not in errors
