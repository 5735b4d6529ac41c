"""Actors at work: concurrency, memory, the log and determinism."""

import subprocess
import sys
import threading

import ml_dtypes
import numpy as np
import pytest
import structlog
import trio
from hypothesis import given
from hypothesis import strategies as st

from tests.programs import PLAIN, WILD, arrays, as_orchestration, one_by_one, random_rows
from tests.support import Log, copy, fill, increment, nothing, pairs, read_events, zeros
from tmr_actors import emulate, run
from tmr_runtime import Arg, Config, FatalError, ScopeMode, TensorCreateInfo, kernel

slow = kernel(name="slow", cost=50_000)(nothing)


async def test_an_aic_and_an_aiv_task_overlap_and_so_do_readers():
    async def orchestration(rt, x):
        await rt.submit_aic_task(slow, Arg().add_input(x))
        await rt.submit_aiv_task(slow, Arg().add_input(x))

    log = Log()
    await emulate(orchestration, zeros(), log=log.logger)
    assert log.time("task.start", actor="aiv0") < log.time("task.finish", actor="aic0")


async def test_each_actor_is_a_trio_task_of_its_own():
    seen = {}

    def note(x):
        current = trio.lowlevel.current_task()
        seen[current.name] = {task.name for task in current.parent_nursery.child_tasks}

    async def orchestration(rt, x):
        await rt.submit_aic_task(note, Arg().add_inout(x))
        await rt.submit_aiv_task(note, Arg().add_inout(x))

    await emulate(orchestration, zeros())
    assert seen["aiv0"] == {"host", "chip 0", "orchestrator", "scheduler", "aic0", "aiv0"}


async def test_the_cost_model():
    async def orchestration(rt, x):
        await rt.submit_aiv_task(nothing, Arg().add_input(x))
        costed = kernel(cost=lambda x, n: n * x.shape[0])(nothing)
        await rt.submit_aiv_task(costed, Arg().add_inout(x).add_scalar(2))

    log = Log()
    stats = (await emulate(orchestration, zeros(1000), log=log.logger)).stats
    steps = [log.time(f"task.{step}") for step in ("dispatch", "start", "finish", "complete")]
    assert steps == [900, 1400, 2440, 3040]
    assert (stats.critical_path, stats.makespan) == (1040 + 2000, 3040 + 500 + 2000 + 600)
    assert stats.core_use == {"aic": 0, "aiv": 3040 / (48 * 6140)}


async def test_a_task_can_finish_before_its_manual_scope_closes():
    async def orchestration(rt):
        async with rt.scope(ScopeMode.MANUAL):
            for _ in range(8):
                await rt.submit_aiv_task(nothing, Arg())

    log = Log()
    await emulate(orchestration, log=log.logger)
    assert log.place("task.complete") < log.place("scope.end") < log.place("task.consume")


@pytest.mark.parametrize(("add", "pins"), [(Arg.add_dep, True), (Arg.add_dep_wait, False)])
async def test_only_a_retaining_consumer_holds_retirement_back(add, pins):
    async def orchestration(rt):
        async with rt.scope():
            first = await rt.submit_aiv_task(nothing, Arg())
            await rt.submit_aiv_task(nothing, Arg())
            async with rt.scope():
                await rt.submit_aiv_task(slow, add(Arg(), first.task_id))

    log = Log()
    await emulate(orchestration, log=log.logger)
    done = log.place("task.complete", task="r2t0")
    assert log.place("task.consume", task="r1t1") < done
    assert (log.place("task.retire", task="r1t1") > done) == pins


async def test_a_retired_reader_holds_nobody_back_and_rings_may_differ():
    async def orchestration(rt, x):
        for number in range(12):
            async with rt.scope():
                await rt.submit_aiv_task(nothing, Arg().add_input(x) if number == 0 else Arg())
        async with rt.scope():
            await rt.submit_aiv_task(slow, Arg().add_input(x))
        await rt.submit_aiv_task(increment, Arg().add_inout(x))

    log = Log()
    result = await emulate(orchestration, zeros(), config=Config(task_window=4), log=log.logger)
    assert pairs(result) == {("r1t0", "r0t0"), ("r1t12", "r0t0")}
    assert [event["pred"] for event in log.all("task.edge")] == ["r1t12"]


@pytest.mark.parametrize(
    "dtype",
    [
        "float32",
        "bfloat16",
        "float8_e4m3fn",
        "float8_e5m2fnuz",
        "float16",
        "complex128",
        "int8",
        "uint64",
        "bool",
    ],
)
async def test_fresh_outputs_hold_poison_or_their_initial_value(dtype):
    async def orchestration(rt):
        infos = TensorCreateInfo([2], dtype), TensorCreateInfo([2], dtype, initial_value=0)
        outputs = (await rt.alloc_tensors(*infos)).outputs
        await rt.submit_aiv_task(fill, Arg().add_inout(outputs[1][0]).add_scalar(1))
        return [await rt.get_tensor_data(output, [i]) for output in outputs for i in (0, 1)]

    poison, _, written, initial = (await emulate(orchestration)).value
    assert (poison != 0, written, initial) == (True, 1, 0)
    assert np.isnan(poison) == ("float" in dtype or "complex" in dtype)


async def test_a_use_after_reclaim_reads_another_tasks_bytes():
    async def orchestration(rt, out):
        made = []
        for value in 1, 2:
            async with rt.scope():
                args = Arg().add_output(TensorCreateInfo([8])).add_scalar(value)
                made += (await rt.submit_aiv_task(fill, args)).outputs
        await rt.get_tensor_data(made[1], [0])
        await rt.submit_aiv_task(copy, Arg().add_input(made[0]).add_output(out))

    for heap, expected in (1024, 2), (4096, 1):
        await emulate(orchestration, out := zeros(), config=Config(heap=heap))
        assert out[0] == expected


@pytest.mark.parametrize("check", [True, False])
async def test_strided_arrays_are_written_in_place(check):
    async def orchestration(rt, x, note):
        await rt.submit_aiv_task(increment, Arg().add_inout(x[1:, :1]))
        return x.strides, note

    base = np.zeros((4, 6), ml_dtypes.bfloat16)
    result = await emulate(orchestration, base[:, ::2].T, "as it is", check=check)
    assert result.value == ((2, 6), "as it is")
    assert np.argwhere(base != 0).tolist() == [[0, 2], [0, 4]]


@pytest.mark.parametrize("schedule", [None, 1, "live"])
async def test_overlapping_arguments_of_one_task_share_memory(schedule):
    def chain(low, high, whole, out):
        low[...] = 1
        high += 1
        out[...] = whole

    async def orchestration(rt, x, out):
        args = Arg().add_inout(x[:3], x[2:]).add_input(x).add_output(out)
        await rt.submit_aiv_task(chain, args)

    await emulate(orchestration, x := zeros(4), out := zeros(4), schedule=schedule)
    assert x.tolist() == out.tolist() == [1, 1, 2, 1]


async def test_a_submit_takes_a_snapshot_of_its_arg():
    async def orchestration(rt, x, y):
        args = Arg().add_inout(x).add_scalar(1)
        await rt.submit_aiv_task(fill, args)
        await rt.submit_aiv_task(fill, args.reset().add_inout(y).add_scalar(2))

    await emulate(orchestration, x := zeros(), y := zeros())
    assert (x[0], y[0]) == (1, 2)


async def test_live_kernels_run_in_threads_at_the_same_time():
    barrier = threading.Barrier(2, timeout=30)

    async def orchestration(rt):
        for _ in range(2):
            await rt.submit_aiv_task(barrier.wait, Arg())

    assert (await emulate(orchestration, schedule="live")).schedule == "live"


async def test_without_the_checker_nothing_claims_to_be_clean():
    async def orchestration(rt):
        pass

    result = await emulate(orchestration, check=False)
    for read in (lambda: result.findings), (lambda: result.edges), result.assert_clean:
        with pytest.raises(RuntimeError, match="nothing was checked"):
            read()


async def test_two_emulations_in_one_trio_run_do_not_disturb_each_other():
    orchestration = as_orchestration(random_rows(3, **WILD))
    logs = [Log() for _ in range(3)]

    async def one(log):
        await emulate(orchestration, *arrays(), schedule=5, log=log.logger)

    await one(logs[0])
    async with trio.open_nursery() as nursery:
        nursery.start_soon(one, logs[1])
        nursery.start_soon(one, logs[2])
    assert logs[0].events == logs[1].events == logs[2].events


async def test_the_users_events_join_the_log_and_nothing_is_printed(tmp_path, capsys):
    async def orchestration(rt, x):
        done = await rt.submit_aiv_task(nothing, Arg())
        rt.log.bind(layer=np.int32(3)).warning(
            "mine", task=done.task_id, x=x, odd={(1, 2): nothing}, tags={"b", "a"}
        )

    await emulate(orchestration, zeros())
    await emulate(orchestration, zeros(), log=tmp_path / "log")
    events = read_events(tmp_path / "log")
    (mine,) = (event for event in events if event.get("user"))
    assert [mine[key] for key in ("event", "t", "layer", "task", "x")] == [
        "mine",
        900,
        3,
        "r0t0",
        "x[0:8]",
    ]
    assert (mine["tags"], "0x" in mine["odd"]) == (["a", "b"], False)
    assert all({"event", "t", "actor"} <= event.keys() for event in events)
    assert capsys.readouterr() == ("", "")
    assert not structlog.is_configured()


@pytest.mark.parametrize("schedule", [[], ["--schedule", "7"]])
def test_the_same_schedule_gives_the_same_bytes_in_any_process(tmp_path, schedule):
    logs = [tmp_path / "one" / "log", tmp_path / "two" / "log"]
    for hash_seed, log in enumerate(logs, 1):
        log.parent.mkdir()
        command = (
            "check",
            "paged_attention",
            "--case",
            "ragged",
            "--task-window",
            "16",
            "--log",
            log,
        )
        subprocess.run(
            [sys.executable, "-m", "tmr_orchestrations", *command, *schedule],
            env={"PYTHONHASHSEED": str(hash_seed)},
            cwd=log.parent,
            capture_output=True,
            check=True,
        )
    assert logs[0].read_bytes() == logs[1].read_bytes()
    assert b'"/' not in logs[0].read_bytes()


@given(
    st.integers(),
    st.sampled_from([4, 8, 64]),
    st.integers(1, 6),
    st.sampled_from([4, 64]),
    st.sampled_from([9, 200]),
)
def test_auto_scopes_give_the_result_of_running_one_by_one(seed, window, blocks, pool, entries):
    rows = random_rows(seed, **PLAIN)
    tiny = Config(task_window=window, heap=1024 * blocks, dep_pool=pool, tensormap_pool=entries)
    for config in tiny, Config():
        data = arrays()
        try:
            run(as_orchestration(rows), *data, config=config, schedule=seed)
        except FatalError as error:
            assert config is tiny and error.code in (1, 2, 3, 4, 11)
        else:
            assert np.array_equal(data, one_by_one(rows))


@given(st.integers(), st.booleans())
def test_live_edges_are_the_graphs_but_for_consumed_tasks(seed, timed):
    log = Log()
    orchestration = as_orchestration(random_rows(seed, **WILD))
    result = run(orchestration, *arrays(), schedule=None if timed else seed, log=log.logger)
    live = {(event["pred"], event["succ"]) for event in log.all("task.edge")}
    assert live <= pairs(result)
    assert len(live) == result.stats.edges
    for pred, succ in pairs(result):
        assert log.place("task.complete", task=pred) < log.place("task.ready", task=succ)
        if (pred, succ) not in live:
            assert log.place("task.consume", task=pred) < log.place("task.submit", task=succ)


@given(st.integers())
def test_the_critical_path_follows_the_logged_edges(seed):
    log = Log()
    stats = run(as_orchestration(random_rows(seed, **PLAIN)), *arrays(), log=log.logger).stats
    chain = {}
    for task in (event["task"] for event in log.all("task.submit")):
        times = [e["t"] for step in ("start", "finish") for e in log.all(f"task.{step}", task=task)]
        before = [chain[edge["pred"]] for edge in log.all("task.edge", succ=task)]
        chain[task] = max(before, default=0) + (times[1] - times[0] if times else 0)
    assert stats.critical_path == max(chain.values(), default=0)


@pytest.mark.parametrize(
    "key", [np.s_[:, :, :2], np.s_[:, :2], np.s_[::2], np.s_[:, :, ::2], np.s_[1]]
)
@pytest.mark.parametrize("shape", [(-1,), (-1, 2)])
async def test_a_kernel_that_reshapes_its_view_does_the_same_when_staged(key, shape):
    def flatten(x):
        x.reshape(shape)[...] = 1

    async def orchestration(rt, x):
        await rt.submit_aiv_task(flatten, Arg().add_inout(x[key]))

    await emulate(orchestration, direct := zeros(4, 4, 4), check=False)
    await emulate(orchestration, staged := zeros(4, 4, 4))
    assert (direct == staged).all()
