"""Witnesses, tokens, seeded schedules and executors."""

import functools
import gc
import itertools
import multiprocessing
import os
import pickle
import weakref
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.benchmarks.workloads import hidden_edge
from tests.programs import WILD, arrays, as_orchestration, random_rows
from tests.support import Log, copy, fill, here, increment, nothing, zeros
from tmr_actors import emulate, explore, run, run_explore
from tmr_actors.analyses import runner
from tmr_actors.schedules import held
from tmr_actors.schedules.protocol import may_be_spinning
from tmr_runtime import Arg, Config, FindingWarning, ScopeMode, TaskId, TensorCreateInfo, kernel
from tmr_runtime.memory.externals import Snapshot
from tmr_runtime.record.token import Token


async def two_updates(rt, x, ordered=False):
    async with rt.scope(ScopeMode.MANUAL):
        first = await rt.submit_aiv_task(increment, Arg().add_inout(x))
        await rt.submit_aiv_task(increment, Arg().add_inout(x).add_dep(*[first.task_id] * ordered))


def is_two(x, *_):
    assert x[0] == 2


async def test_a_report_names_both_sides_the_cause_and_the_fix():
    async def orchestration(rt, total):
        async with rt.scope(ScopeMode.MANUAL):
            await rt.submit_aiv_task(increment, Arg().add_inout(total))
        return await rt.get_tensor_data(total, [0])

    opened, write, read = (f"tests/actors/{site}" for site in (here(-4), here(-3), here(-2)))
    exploration = await explore(orchestration, zeros(), runs=0)
    (finding,) = exploration.findings
    assert (finding.first.task_id, finding.second.task_id) == (TaskId(1, 0), None)
    assert [" ".join(line.split()) for line in str(finding).splitlines()] == [
        "error[raw]: the orchestration reads total[0] while increment (r1t0) may still write it",
        f"write increment r1t0 total[0:8] {write}",
        f"read get_tensor_data h0 total[0] {read}",
        f"why r1t0 was submitted in the manual scope opened at {opened}, "
        "so it left no TensorMap entry",
        f"fix pass r1t0 in deps= at {read}",
        f"seen it returns 1.0 in submit order, 0.0 under --schedule {finding.witness}",
    ]
    with pytest.raises(AssertionError, match="1 race group under default"):
        exploration.assert_clean()


async def test_two_unordered_updates_replay_as_a_lost_update():
    (finding,) = (await emulate(two_updates, zeros())).findings
    assert finding.confirmed is None
    await emulate(two_updates, x := zeros(), schedule=finding.witness, check=False)
    assert x[0] == 1


async def test_a_token_still_runs_after_the_fix_and_says_what_it_could_not_keep():
    witness = (await emulate(two_updates, zeros())).findings[0].witness
    result = await emulate(two_updates, x := zeros(), True, schedule=witness)
    assert (x[0], result.unkept_holds) == (
        2,
        ["keep the finish of r1t0 back until r1t1 has finished"],
    )


async def test_a_token_from_another_program_runs():
    async def other(rt):
        await rt.submit_aiv_task(nothing, Arg())

    witness = (await emulate(two_updates, zeros())).findings[0].witness
    assert len((await emulate(other, schedule=witness)).unkept_holds) == 1


async def test_an_edge_hidden_behind_200_tasks_is_found_in_one_run_and_confirmed():
    orchestration, *data = hidden_edge()
    (finding,) = (await explore(orchestration, *data, runs=0)).findings
    assert (finding.confirmed, len(finding.witness) < 30) == (True, True)
    assert not any(array.any() for array in data)
    await emulate(orchestration, *data)
    assert data[2][0] == 1  # by luck


async def test_seeds_reach_an_edge_that_jitter_would_not():
    assert len((await explore(*hidden_edge(), runs=30)).outcomes) == 2


async def test_a_finding_stands_where_the_rings_are_too_small_to_flip_it():
    async def orchestration(rt, x):
        for number in range(8):
            async with rt.scope(ScopeMode.MANUAL):
                await rt.submit_aiv_task(
                    nothing if number % 7 else increment, Arg().add_inout(x[number % 7])
                )

    (finding,) = (
        await explore(orchestration, zeros(), config=Config(task_window=4), runs=0)
    ).findings
    assert finding.confirmed is False
    assert "too small" in finding.seen


async def test_a_lifetime_witness_is_confirmed_even_where_submit_order_is_wrong_too():
    async def orchestration(rt, out):
        made = []
        for value in 1, 2:
            async with rt.scope():
                made += (
                    await rt.submit_aiv_task(
                        fill, Arg().add_output(TensorCreateInfo([8])).add_scalar(value)
                    )
                ).outputs
        await rt.submit_aiv_task(copy, Arg().add_input(made[0]).add_output(out))

    (finding,) = (await explore(orchestration, zeros(), config=Config(heap=1024), runs=0)).findings
    assert "1.0 if memory is never reused, 2.0 under" in finding.seen


@pytest.mark.parametrize(("touched", "kinds"), [(0, ["raw"]), (7, []), (None, [])])
async def test_no_dep_counts_as_a_write_of_just_what_it_changes(touched, kinds):
    def poke(x):
        if touched is not None:
            x[touched] = 1

    async def orchestration(rt, x):
        await rt.submit_aiv_task(poke, Arg().add_no_dep(x))
        await rt.submit_aiv_task(nothing, Arg().add_input(x[:4]))

    assert [finding.kind for finding in (await emulate(orchestration, zeros())).findings] == kinds


async def test_arrays_that_share_memory_race_in_every_copy():
    async def orchestration(rt, a, b, out):
        await rt.submit_aiv_task(increment, Arg().add_inout(a))
        await rt.submit_aiv_task(copy, Arg().add_input(b).add_output(out))

    base = zeros()
    (finding,) = (await explore(orchestration, base[:5], base[4:], zeros(4), runs=0)).findings
    assert (finding.cause, finding.confirmed) == ("aliased_arrays", True)
    assert (await emulate(orchestration, base[::2], base[1::2], zeros(4))).findings == []
    assert (await emulate(orchestration, base, base, zeros())).findings == []


@settings(max_examples=30)
@given(st.integers(), st.booleans(), st.booleans(), st.booleans())
def test_any_run_replays_from_its_token(seed, timed, check, check_again):
    orchestration, runs = as_orchestration(random_rows(seed, **WILD)), []
    schedule = None if timed else seed
    for checked in check, check_again:
        log, data = Log(), arrays()
        result = run(orchestration, *data, schedule=schedule, check=checked, log=log.logger)
        steps = [event for event in log.events[1:-1] if event["event"] != "finding"]
        runs.append((steps, result.value, np.array(data).tolist()))
        schedule = result.schedule
    assert runs[0] == runs[1]


async def test_outcomes_and_failures():
    exploration = await explore(two_updates, zeros(), runs=40, verify=is_two)
    assert (exploration.ok, exploration.runs, len(exploration.outcomes)) == (False, 40, 2)
    assert sum(outcome.count for outcome in exploration.outcomes) == 40
    (failure,) = exploration.failures
    assert isinstance(failure.error, AssertionError)
    await emulate(two_updates, x := zeros(), schedule=failure.schedule)
    assert x[0] == 1
    assert (await explore(two_updates, zeros(), True, runs=10, verify=is_two)).ok


async def test_a_failure_that_needs_two_flips_is_shrunk_to_two_holds():
    async def orchestration(rt, x, out):
        async with rt.scope(ScopeMode.MANUAL):
            for number in range(8):
                await rt.submit_aiv_task(increment, Arg().add_inout(x[number]))
                await rt.submit_aiv_task(copy, Arg().add_input(x[number]).add_output(out[number]))

    def verify(x, out):
        assert out[2] or out[5]

    (failure,) = (await explore(orchestration, zeros(), zeros(), runs=40, verify=verify)).failures
    assert {str(hold.work) for hold in Token.parse(failure.schedule).holds} == {"r1t4", "r1t10"}
    assert len(Token.parse(failure.schedule).holds) == 2
    await emulate(orchestration, zeros(), out := zeros(), schedule=failure.schedule)
    assert out[2] == out[5] == 0


async def test_a_deadlock_is_a_failure_and_not_an_exception():
    async def orchestration(rt):
        for _ in range(4):
            await rt.submit_dummy_task(Arg())

    (failure,) = (await explore(orchestration, config=Config(task_window=4), runs=3)).failures
    assert failure.error.code == 1


async def test_floating_point_atomics_are_order_dependent(tmp_path):
    @kernel(atomic=[0])
    def add(total, value):
        total += np.float32(value)

    async def orchestration(rt, total):
        async with rt.scope(ScopeMode.MANUAL):
            for value in 1e8, 1.0, -1e8:
                await rt.submit_aiv_task(add, Arg().add_inout(total).add_scalar(value))

    exploration = await explore(orchestration, zeros(), runs=30)
    assert (exploration.ok, [f.kind for f in exploration.findings]) == (True, ["order_dependent"])
    with pytest.warns(FindingWarning, match="order_dependent"):
        exploration.assert_clean()
    with pytest.raises(AssertionError):
        exploration.assert_clean(strict=True)
    (tmp_path / "s").write_text('version = 1\n[[suppress]]\nkind = "order_dependent"\nreason = "r"')
    (await explore(orchestration, zeros(), runs=30, suppress=tmp_path / "s")).assert_clean(
        strict=True
    )


async def test_an_orchestration_that_is_not_deterministic_is_told_so():
    clock = itertools.count()

    async def orchestration(rt, x):
        await rt.submit_aiv_task(fill, Arg().add_inout(x).add_scalar(next(clock)))

    exploration = await explore(orchestration, zeros(), runs=5)
    assert "not deterministic" in str(exploration.failures[0].error)
    assert exploration.findings == []


async def racing_get(rt, x, extra):
    async with rt.scope(ScopeMode.MANUAL):
        await rt.submit_aiv_task(fill, Arg().add_inout(x).add_scalar(1 + extra()))
    return await rt.get_tensor_data(x, (0,))


async def harmless_get(rt, x, extra):
    await racing_get(rt, x, lambda: -1)
    return extra()


async def racing_updates(rt, x, extra):
    await two_updates(rt, x)
    return extra()


@pytest.mark.parametrize("program", [(racing_get, zeros(), lambda: 0), (two_updates, zeros())])
async def test_submit_order_is_run_once_if_a_rerun_agrees_with_the_check(program, monkeypatch):
    monkeypatch.setattr(runner, "execute", execute := mock.AsyncMock(wraps=runner.execute))
    [finding] = (await explore(*program, runs=0)).findings
    plans = [str(call.args[1].plan) for call in execute.call_args_list]
    assert (finding.confirmed, plans) == (True, [str(Token("order")), finding.witness])


@pytest.mark.parametrize("orchestration", [racing_get, harmless_get, racing_updates])
async def test_no_witness_is_believed_if_tensors_or_the_returned_value_drift(orchestration):
    clock = itertools.count()
    exploration = await explore(orchestration, zeros(), lambda: next(clock), runs=0)
    assert "not deterministic" in str(exploration.failures[0].error)
    assert [finding.confirmed for finding in exploration.findings] == [None]


def summary(executor):
    done = run_explore(two_updates, zeros(), runs=12, verify=is_two, executor=executor)
    return (
        done.findings,
        done.outcomes,
        [(f.schedule, f.count, type(f.error)) for f in done.failures],
    )


def processes(method="spawn"):
    return ProcessPoolExecutor(2, multiprocessing.get_context(method))


@pytest.fixture
def in_batches(monkeypatch):
    """As in a long exploration."""
    monkeypatch.setattr(runner, "_IN_FLIGHT", 2)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("executor", [ThreadPoolExecutor, processes, lambda: processes("fork")])
def test_the_result_does_not_depend_on_the_executor(executor, in_batches):
    with executor() as pool:
        assert summary(pool) == summary(None)


@pytest.mark.filterwarnings("ignore")
def test_on_a_dask_cluster(dask_executor):
    assert summary(dask_executor) == summary(None)


async def test_an_orchestration_that_cannot_be_sent_is_told_the_remedy():
    async def local(rt):
        pass

    with processes() as pool, pytest.raises(TypeError, match="top level of an importable module"):
        await explore(local, runs=2, executor=pool)


async def dies_in_time(rt, x, tally):
    with open(tally, "ab", buffering=0) as file:  # noqa: PTH123
        file.write(b".")
        if file.tell() > 12:
            os._exit(1)
    await two_updates(rt, x)


def test_a_worker_that_dies_loses_no_finished_result(tmp_path, runs=10):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        done = run_explore(dies_in_time, zeros(), tmp_path / "tally", runs=runs, executor=pool)
    assert done.runs == 12 - 4  # after the check, submit order twice, and a witness
    assert done.findings[0].confirmed
    lost = done.failures[-1]
    assert "a worker process died" in str(lost.error)
    assert lost.schedule == str(Token(done.runs))
    assert lost.count == runs - done.runs + 1  # and the replay of the odd outcome
    assert not done.ok


async def test_a_witness_does_not_starve_a_spin(monkeypatch):
    impatient = functools.partial(may_be_spinning, every=50)
    monkeypatch.setattr(held, "may_be_spinning", lambda message, every: impatient(message))

    async def orchestration(rt, flag):
        async with rt.scope(ScopeMode.MANUAL):
            await rt.submit_aiv_task(increment, Arg().add_inout(flag))
        while not await rt.get_tensor_data(flag, [0]):
            pass
        await rt.submit_aiv_task(nothing, Arg().add_input(flag))

    assert [f.confirmed for f in (await explore(orchestration, zeros(), runs=2)).findings] == [
        False
    ] * 2


async def test_an_empty_array_hides_no_sharing():
    async def orchestration(rt, *arrays):
        for array in arrays:
            await rt.submit_aiv_task(increment, Arg().add_inout(array))

    base = zeros()
    (finding,) = (await emulate(orchestration, base, base[4:], base[4:][:0])).findings
    assert finding.cause == "aliased_arrays"


async def never_awaited(x, _):
    pass


@pytest.mark.parametrize("verify", [lambda x, _: x[0] == 99, lambda x, _: False, never_awaited])
async def test_a_verify_that_does_not_raise_cannot_pass_unheard(verify):
    assert not (await explore(two_updates, zeros(), True, runs=0, verify=verify)).ok


def test_a_kernels_exception_survives_pickling():
    async def orchestration(rt):
        await rt.submit_aiv_task(increment, Arg())

    (failure,) = run_explore(orchestration, runs=0).failures
    assert isinstance(pickle.loads(pickle.dumps(failure.error)).__cause__, TypeError)


async def test_a_witness_under_which_a_loop_never_ends_confirms_its_race():
    async def orchestration(rt, x):
        for value in 1, 2:
            await rt.submit_aiv_task(fill, Arg().add_output(x).add_scalar(value))
        while await rt.get_tensor_data(x, [0]) != 2:
            pass

    (finding,) = (await explore(orchestration, zeros(), runs=0)).findings
    assert "it finishes in submit order, it never ends under" in finding.seen


async def test_exploration_finds_a_conflict_whose_write_changed_nothing_at_first():
    def mark(x, *, block):
        x[0] = block.index

    async def orchestration(rt, x):
        await rt.submit_aiv_task(mark, Arg(block_num=2).add_inout(x))

    assert (await emulate(orchestration, zeros())).findings == []
    done = await explore(orchestration, zeros(), runs=30)
    assert (done.ok, [(f.kind, f.confirmed) for f in done.findings]) == (
        False,
        [("block_conflict", True)],
    )


@pytest.mark.parametrize("atomic_first", [True, False])
async def test_an_atomic_and_a_plain_update_replay_as_a_lost_update(atomic_first):
    async def orchestration(rt, x):
        async with rt.scope(ScopeMode.MANUAL):
            for atomic in atomic_first, not atomic_first:
                await rt.submit_aiv_task(kernel(atomic=[0] * atomic)(increment), Arg().add_inout(x))

    (finding,) = (await explore(orchestration, zeros(), runs=0)).findings
    assert "2.0 in submit order, 1.0 under" in finding.seen


@pytest.mark.parametrize("dtype", [np.longdouble, np.clongdouble])
async def test_the_spare_bytes_of_a_long_double_are_no_outcome(dtype):
    async def orchestration(rt, x):
        await rt.submit_aiv_task(increment, Arg().add_inout(x))
        await rt.set_tensor_data(x, [0], 3)

    (await explore(orchestration, zeros(dtype=dtype), runs=10)).assert_clean(strict=True)


@pytest.mark.parametrize("fails_in", ["nothing", "verify", "kernel", "orchestration"])
def test_an_exploration_keeps_the_arrays_of_few_runs_however_many_fail(fails_in):
    blocks, most_alive = [], 0

    def fail_if(place):
        assert place != fails_in

    def note(x):
        nonlocal most_alive
        most_alive = max(most_alive, sum(block() is not None for block in blocks))
        fail_if("kernel")

    async def orchestration(rt, x):
        await rt.submit_aiv_task(note, Arg().add_input(x))
        await rt.get_tensor_data(x, [0], deps=[TaskId(0, 0)])
        fail_if("orchestration")

    def fresh(snapshot, fresh=Snapshot.fresh):
        args = fresh(snapshot)
        blocks.append(weakref.ref(args[0].base))
        return args

    gc.disable()  # which would come too seldom for large arrays
    try:
        with mock.patch.object(Snapshot, "fresh", fresh):
            done = run_explore(orchestration, zeros(), runs=30, verify=lambda _: fail_if("verify"))
    finally:
        gc.enable()
    assert [failure.count for failure in done.failures] == [32] * (fails_in != "nothing")
    assert 1 <= most_alive <= 5
