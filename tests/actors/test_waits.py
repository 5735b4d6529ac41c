"""Async kernels: signals, barriers and pipes, and the waits that can never end."""

import asyncio
import itertools
import json
import threading

import numpy as np
import pytest
import trio

from tests.support import Log, here
from tmr_actors import emulate, explore
from tmr_orchestrations import Scenario, check, why
from tmr_runtime import (
    Arg,
    Config,
    FatalError,
    KernelError,
    MixedKernels,
    ScopeMode,
    TensorCreateInfo,
    export,
    kernel,
)
from tmr_runtime.base.ids import TaskId
from tmr_runtime.record.token import Hold, Token, Work

SENDER_LAST = str(Token("order", (Hold(Work(TaskId(1, 1)), "start", Work(TaskId(1, 0))),)))
each_schedule = pytest.mark.parametrize("schedule", [None, str(Token("order")), *range(6), "live"])


def arrays():
    return np.zeros(4, np.int32), np.zeros(4, np.int32), np.zeros(4, np.int32)


async def receive(flag, data, out, *, block):
    await block.wait(flag, 0, 1)
    out[...] = data


async def send(flag, data, *, block):
    data[...] = 7
    block.notify(flag, 0, 1)


async def send_early(flag, data, *, block):
    block.notify(flag, 0, 1)
    data[...] = 7


def pair(sender=send, receiver=receive, order=(0, 1), between=None, blocks=1):
    async def orchestration(rt, flag, data, out):
        tasks = [
            (receiver, Arg(block_num=blocks).add_input(flag, data).add_output(out)),
            (sender, Arg().add_inout(flag, data)),
        ]
        async with rt.scope(ScopeMode.MANUAL):
            first = await rt.submit_aiv_task(*tasks[order[0]])
            if between:
                await between(rt, first, tasks[order[1]][1], out)
            await rt.submit_aiv_task(*tasks[order[1]])

    return orchestration


async def fatal(orchestration, *args, **options):
    with pytest.raises(FatalError) as raised:
        await emulate(orchestration, *args or arrays(), **options)
    assert (raised.value.code, raised.value.findings) == (100, [])
    return raised.value.message


@each_schedule
@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
@pytest.mark.parametrize("checked", [True, False])
async def test_a_signal_hands_data_to_another_task(schedule, order, checked):
    flag, data, out = arrays()
    result = await emulate(pair(order=order), flag, data, out, schedule=schedule, check=checked)
    assert (out.tolist(), flag.tolist()) == ([7] * 4, [1, 0, 0, 0])
    assert not checked or result.findings == []
    assert not checked or "reads count from the last wait in 2 async tasks" in result.verdict


@each_schedule
@pytest.mark.parametrize(("order", "kind"), [((0, 1), "war"), ((1, 0), "raw")])
async def test_a_write_after_the_notify_races_with_the_read(schedule, order, kind):
    (finding,) = (
        await emulate(pair(send_early, order=order), *arrays(), schedule=schedule)
    ).findings
    assert (finding.kind, finding.tensor, finding.cause) == (kind, "data", "outside_handover")
    assert "to before that notify" in finding.fix


async def test_and_its_witness_shows_that():
    (finding,) = (await explore(pair(send_early, order=(1, 0)), *arrays(), runs=0)).findings
    assert finding.confirmed


async def test_a_write_before_the_wait_is_not_ordered_either():
    async def hasty(flag, data, out, *, block):
        out[0] = 1
        await block.wait(flag, 0, 1)

    async def orchestration(rt, flag, data, out):
        async with rt.scope(ScopeMode.MANUAL):
            await rt.submit_aiv_task(send, Arg().add_inout(flag, data))
            await rt.submit_aiv_task(hasty, Arg().add_input(flag, out).add_output(data))

    findings = {f.kind: f for f in (await emulate(orchestration, *arrays())).findings}
    assert "to after that wait" in findings["waw"].fix


async def test_a_sender_that_only_stores_is_told_to_notify():
    async def store(flag, data, *, block):
        flag[0] = 1

    (finding,) = (await emulate(pair(store), *arrays())).findings
    assert (finding.cause, "use block.notify" in finding.fix) == ("not_a_notify", True)


@pytest.mark.parametrize("is_early", [False, True])
async def test_unseen_reads_last_from_the_last_wait_to_the_last_write(is_early):
    async def reuse(flag, data, *, block):
        await send(flag, data, block=block)
        await block.wait(flag, 1)
        data[...] = 8

    async def release(flag, data, out, *, block):
        await block.wait(flag, 0)
        block.notify(flag, 1, int(is_early))
        out[...] = data
        block.notify(flag, 1, int(not is_early))
        block.notify(flag, 2)

    async def orchestration(rt, flag, data, out):
        async with rt.scope(ScopeMode.MANUAL):
            await rt.submit_aiv_task(reuse, Arg().add_inout(flag).add_output(data))
            await rt.submit_aiv_task(release, Arg().add_inout(flag).add_input(data).add_output(out))

    findings = (await emulate(orchestration, *arrays())).findings
    assert ["cannot be seen" in finding.why for finding in findings] == [True] * is_early


@each_schedule
async def test_an_atomic_update_after_a_notify_is_not_lost(schedule):
    @kernel(atomic=[1])
    async def count(flag, total, *, block):
        before = flag[block.index]
        block.notify(flag, block.index, 2)
        total += flag[block.index] - before

    async def orchestration(rt, flag, total, _):
        await rt.submit_aiv_task(count, Arg(block_num=4).add_inout(flag, total))

    flag, total, _ = data = arrays()
    result = await emulate(orchestration, *data, schedule=schedule)
    assert (result.findings, flag.tolist(), total.tolist()) == ([], [2] * 4, [8] * 4)


def polling(sets):
    async def answer(flag, out, *, block):
        await block.wait(flag, 0)
        out[0] = 1

    async def orchestration(rt, flag, _, out):
        async with rt.scope(ScopeMode.MANUAL):
            await rt.submit_aiv_task(answer, Arg().add_no_dep(flag, out))
        for turn in itertools.count():
            if await rt.get_tensor_data(out, [0]):
                break
            if turn == 150 and sets:
                await rt.set_tensor_data(flag, [0], 1)

    return orchestration


@pytest.mark.parametrize("schedule", [None, 1, "live"])
async def test_a_set_wakes_a_waiter_while_the_orchestration_polls(schedule):
    result = await emulate(polling(sets=True), *arrays(), schedule=schedule)
    (finding,) = (finding for finding in result.findings if finding.tensor == "flag")
    assert "let a kernel notify it" in finding.fix


async def test_and_polling_for_a_waiter_that_nothing_wakes_is_code_100(monkeypatch):
    monkeypatch.setattr("tmr_actors.orchestrator.MOST_GETS", 300)
    with pytest.raises(FatalError, match=r"(?s)code 100.*for flag\[0\] >= 1"):
        await emulate(polling(sets=False), *arrays())


async def test_clearing_a_signal_is_an_ordinary_write():
    def clear(flag):
        flag[0] = 0

    async def orchestration(rt, flag, data, out):
        await pair(order=(1, 0))(rt, flag, data, out)
        await rt.submit_aiv_task(kernel(cost=10**6)(clear), Arg().add_output(flag))

    result = await emulate(orchestration, *arrays(), schedule=str(Token("order")))
    assert {finding.tensor for finding in result.findings} == {"flag"}


@each_schedule
async def test_a_signal_can_be_cleared_and_used_again(schedule):
    def clear(flag):
        flag[0] = 0

    async def orchestration(rt, flag, data, out):
        before = []
        async with rt.scope(ScopeMode.MANUAL):
            for _ in range(3):
                waits = Arg().add_input(flag, data).add_output(out).add_dep(*before)
                both = [await rt.submit_aiv_task(receive, waits)]
                sends = Arg().add_inout(flag, data).add_dep(*before)
                both += [await rt.submit_aiv_task(send, sends)]
                args = Arg().add_output(flag).add_output(data).add_dep(*(t.task_id for t in both))
                before = [
                    (await rt.submit_aiv_task(lambda f, d: (clear(f), d.fill(0)), args)).task_id
                ]

    assert (await emulate(orchestration, *arrays(), schedule=schedule)).findings == []


@pytest.mark.parametrize("sender", [send, send_early])
async def test_an_output_that_a_later_task_hands_over_has_been_written(sender):
    async def orchestration(rt, flag, _, out):
        (data,) = (await rt.alloc_tensors(TensorCreateInfo([4], np.int32))).outputs
        await pair(sender)(rt, flag, data, out)

    kinds = {finding.kind for finding in (await emulate(orchestration, *arrays())).findings}
    assert kinds == (set() if sender is send else {"war", "uninitialized_read"})


async def test_a_signal_may_be_anywhere_in_a_view():
    async def poke(flags, *, block):
        block.notify(flags, (1, -1), 5)
        block.notify(flags.T[0], 2)
        await block.wait(flags[1], [2], 5)

    async def orchestration(rt, flags):
        await rt.submit_aiv_task(poke, Arg().add_inout(flags[1:, ::2]))

    flags = np.zeros((4, 6), np.uint8)
    await emulate(orchestration, flags)
    assert (flags[2, 4], flags[3, 0], flags.sum()) == (5, 1, 6)


def rounds(count, blocks, meet, sync_start=True):
    @kernel(footprint=lambda ring, counter, *, block: {0: ring})
    async def rotate(ring, counter, *, block):
        for turn in range(1, count + 1):
            ring[turn, block.index] = ring[turn - 1, block.index - 1] + 1
            await meet(block, counter, turn)

    async def orchestration(rt, ring, counter):
        args = Arg(block_num=blocks, sync_start=sync_start).add_inout(ring, counter)
        await rt.submit_aiv_task(rotate, args)

    return orchestration, np.zeros((count + 1, blocks), np.int32), np.zeros(1, np.int32)


async def hard(block, counter, turn):
    await block.barrier()


async def soft(block, counter, turn):
    block.notify(counter, 0)
    await block.wait(counter, 0, turn * block.count)


async def one_short(block, counter, turn):
    block.notify(counter, 0)
    await block.wait(counter, 0, turn * block.count - 1)


@each_schedule
@pytest.mark.parametrize("meet", [hard, soft])
async def test_a_barrier_orders_every_round(schedule, meet):
    orchestration, ring, counter = rounds(3, 4, meet)
    result = await emulate(orchestration, ring, counter, schedule=schedule)
    assert (result.findings, ring[-1].tolist()) == ([], [3] * 4)


async def test_a_barrier_that_lets_blocks_through_early_does_not():
    (finding,) = (await emulate(*rounds(1, 4, one_short))).findings
    assert (finding.kind, "cannot be told" in finding.why) == ("block_conflict", True)
    assert "wait for the sum of what all senders add" in finding.fix


@pytest.mark.parametrize("meet", [hard, soft])
async def test_blocks_that_meet_without_sync_start_draw_a_warning(meet):
    (finding,) = (await emulate(*rounds(1, 4, meet, sync_start=False))).findings
    assert (finding.kind, finding.severity) == ("needs_sync_start", "warning")


async def test_so_do_blocks_that_wait_for_a_quorum():
    findings = (await emulate(*rounds(1, 4, one_short, sync_start=False))).findings
    assert "needs_sync_start" in {finding.kind for finding in findings}


async def test_and_the_fix_for_more_blocks_than_cores_is_fewer_blocks():
    async def in_pairs(flags, *, block):
        block.notify(flags, block.index // 2)
        await block.wait(flags, block.index // 2, 2)

    async def orchestration(rt, flags):
        await rt.submit_aiv_task(in_pairs, Arg(block_num=100).add_inout(flags))

    (finding,) = (await emulate(orchestration, np.zeros(50, np.int32))).findings
    assert finding.fix.startswith("launch at most 48 blocks")


@each_schedule
@pytest.mark.parametrize("meet", [hard, soft])
async def test_a_barrier_of_four_blocks_on_two_cores_is_code_100(schedule, meet):
    program = rounds(1, 4, meet, sync_start=False)
    message = await fatal(*program, config=Config(clusters=1), schedule=schedule)
    assert "2 blocks of its 4 could send it, but no core is free" in message


def piping(pushes, pops, slots=2):
    async def cube(x, out, *, block):
        for row in range(pushes):
            await block.push("aiv0", x[row] * 2 + block.index, slots)

    async def vector(x, out, *, block):
        for row in range(pops):
            out[block.index, row] = await block.pop("aic")

    async def orchestration(rt, x, out):
        args = Arg(block_num=3).add_input(x).add_output(out)
        await rt.submit_task(MixedKernels(aic=cube, aiv0=vector), args)

    return orchestration, np.arange(1, 6), np.zeros((3, 5), np.int64)


@each_schedule
async def test_a_pipe_keeps_its_order_and_needs_no_sync_start(schedule):
    orchestration, x, out = piping(5, 5)
    result = await emulate(orchestration, x, out, schedule=schedule, config=Config(clusters=2))
    assert (result.findings, out.tolist()) == ([], [(2 * x + n).tolist() for n in range(3)])


@pytest.mark.parametrize(("pushes", "pops", "what"), [(2, 3, "a tile"), (5, 2, "room")])
async def test_a_pipe_blocks_when_it_is_empty_or_full(pushes, pops, what):
    message = await fatal(*piping(pushes, pops))
    assert f"for {what} in the pipe from aic to aiv0; its block 0 on " in message
    assert "has ended without sending it" in message


async def test_and_holds_as_many_as_it_has_slots():
    assert (await emulate(*piping(5, 2, slots=3))).findings == []


async def depend(rt, first, args, out):
    args.add_dep(first.task_id)


async def fill_the_ring(rt, first, args, out):
    await rt.get_tensor_data(out, [0], deps=[first.task_id])


@each_schedule
async def test_a_sender_behind_an_edge(schedule):
    message = await fatal(pair(between=depend), schedule=schedule)
    _, waiter, sender, cycle, fix = message.splitlines()
    assert cycle.endswith("receive (r1t0) waits for send (r1t1), which waits for receive (r1t0)")
    assert "test_waits.py:" in waiter
    assert waiter.endswith("for flag[0] >= 1, and flag[0] is 0; send (r1t1) could send it")
    assert sender.endswith("it needs its producer, receive (r1t0)")
    assert "remove the dependency of send (r1t1)" in fix


async def test_a_sender_behind_an_accessor():
    message = await fatal(pair(between=fill_the_ring))
    assert message.endswith("submit the sender before that get_tensor_data")


async def test_a_sender_behind_a_full_ring():
    async def orchestration(rt, flag, data, out):
        tasks = [(receive, Arg().add_no_dep(flag, data).add_output(out))]
        tasks += [(print, Arg())] * 2 + [(send, Arg().add_inout(flag, data))]
        for task in tasks:
            async with rt.scope():
                await rt.submit_aiv_task(*task)

    message = await fatal(orchestration, config=Config(task_window=4))
    assert "send (r1t3) could send it, but is not submitted: ring 1 is full" in message
    assert (await emulate(orchestration, *arrays(), config=Config(task_window=8))).findings == []


async def only_wait(flag, *_, block):
    await block.wait(flag, 0, 1)


async def test_a_sender_with_no_core():
    message = await fatal(pair(receiver=only_wait, blocks=2), config=Config(clusters=1))
    assert "it needs a core that is taken" in message
    assert "make only_wait (r1t0) depend on send (r1t1)" in message


async def test_two_that_each_wait_for_the_other():
    async def after_you(flags, own, *, block):
        await block.wait(flags, own, 1)
        block.notify(flags, 1 - own)

    async def orchestration(rt, flags):
        async with rt.scope(ScopeMode.MANUAL):
            for own in 0, 1:
                await rt.submit_aiv_task(after_you, Arg().add_inout(flags).add_scalar(own))

    _, one, other, _, fix = (await fatal(orchestration, np.zeros(2, np.int8))).splitlines()
    assert (one.split("; ")[1], other.split("; ")[1]) == (
        "after_you (r1t1) could send it",
        "after_you (r1t0) could send it",
    )
    assert "let one of them send first" in fix


async def test_a_hold_that_would_deadlock_is_unkept():
    result = await emulate(pair(), *arrays(), schedule=SENDER_LAST)
    assert len(result.unkept_holds) == 1


async def test_exploring_finds_waiters_that_take_every_core():
    program = pair(receiver=only_wait, order=(1, 0), blocks=2), *arrays()
    assert (await emulate(program[0], *arrays(), config=Config(clusters=1))).findings == []
    (failure,) = (await explore(*program, config=Config(clusters=1), runs=30)).failures
    assert "it needs a core that is taken" in await fatal(
        *program, config=Config(clusters=1), schedule=failure.schedule
    )


@pytest.mark.parametrize("schedule", [None, 5])
async def test_waits_and_wakes_are_logged_and_replay(schedule):
    logs = Log(), Log()
    for log in logs:
        await emulate(*piping(5, 5), log=log.logger, schedule=schedule)
    assert logs[0].events == logs[1].events
    assert len(logs[0].all("task.wait")) == len(logs[0].all("task.wake")) > 0


@pytest.mark.parametrize("sender", [send, send_early])
@pytest.mark.parametrize("between", [None, depend])
def test_an_exported_program_checks_the_same(tmp_path, sender, between):
    def gist(result):
        return result.error and result.error.code, [(f.kind, f.tensor) for f in result.findings]

    first = check(Scenario(pair(sender, between=between), arrays), log=tmp_path / "log")
    export(tmp_path / "log", "program", tmp_path / "program")
    assert gist(check(tmp_path / "program")) == gist(first)
    assert first.ok == (sender is send and not between)


def test_perfetto_shows_a_wait_inside_its_kernel(tmp_path):
    check(Scenario(pair(), arrays), log=tmp_path / "log")
    export(tmp_path / "log", "perfetto", tmp_path / "trace")
    events = json.loads((tmp_path / "trace").read_text())["traceEvents"]
    (wait,), (run,) = (
        [e for e in events if e["name"] == n] for n in ("wait for flag[0] >= 1", "receive")
    )
    assert wait["tid"] == run["tid"]
    assert run["ts"] < wait["ts"] < wait["ts"] + wait["dur"] < run["ts"] + run["dur"]


@pytest.mark.parametrize(("sender", "races"), [(send, False), (send_early, True)])
def test_why_knows_of_signals(sender, races):
    answer = why(Scenario(pair(sender), arrays), "r1t0", "r1t1")
    assert (bool(answer.race), "signals order each access" in answer.summary) == (races, not races)


@pytest.mark.parametrize(
    ("costs", "warns"), [([6e8], True), ([4e8], False), ([3e8] * 2, False), ([None], False)]
)
async def test_a_stall_past_the_devices_time_out_is_a_warning(costs, warns):
    async def orchestration(rt, x):
        for cost in (costs * 8)[:8]:
            async with rt.scope():
                await rt.submit_aiv_task(kernel(cost=cost)(lambda x: None), Arg().add_inout(x))

    result = await emulate(orchestration, np.zeros(1), config=Config(task_window=4))
    assert [finding.kind for finding in result.findings] == ["long_stall"] * warns


async def failure_of(body, **options):
    async def orchestration(rt, flag, data, out):
        async with rt.scope(ScopeMode.MANUAL):
            await rt.submit_aiv_task(only_wait, Arg().add_input(data))
            await rt.submit_aiv_task(body, Arg().add_inout(flag).add_input(data))

    threads = threading.enumerate()
    with pytest.raises(KernelError) as raised:
        await emulate(orchestration, *arrays(), **options)
    assert threading.enumerate() == threads
    return str(raised.value)


@pytest.mark.parametrize("schedule", [None, "live"])
async def test_a_kernel_that_polls_is_stopped(schedule):
    def poll(flag, data):
        while not flag[0]: pass  # fmt: skip  # noqa: E701

    line = here(-2)
    message = await failure_of(poll, time_limit=0.05, schedule=schedule)
    assert message.startswith("poll (r1t1), submitted at")
    assert f"(at {line}) after 0.05 s" in message
    assert "block.wait" in message


async def test_so_is_an_async_one():
    async def poll(flag, data):
        for _ in itertools.count():
            pass

    assert "still running" in await failure_of(poll, time_limit=0.05)


async def test_and_one_that_hands_over_for_ever(monkeypatch):
    async def restless(flag, data, *, block):
        while True:
            await block.barrier()

    monkeypatch.setattr("tmr_actors.worker.MOST_HANDOVERS", 50)
    assert "seems never to end" in await failure_of(restless)


async def waits_in_a_nursery(block, flag, data):
    async with trio.open_nursery():
        await block.wait(flag, 0)


async def starts_a_trio_task(block, flag, data):
    async with trio.open_nursery() as nursery:
        nursery.start_soon(trio.sleep_forever)


async def waits_with_a_time_out(block, flag, data):
    with trio.move_on_after(1000):
        await block.wait(flag, 0)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda *_: trio.sleep(1), "can await only block.wait"),
        (lambda *_: trio.lowlevel.checkpoint(), "can await only block.wait"),
        (lambda *_: asyncio.sleep(0), "can await only block.wait"),
        (lambda *_: asyncio.sleep(1), "can await only block.wait"),
        (waits_in_a_nursery, "cannot use Trio's nurseries"),
        (starts_a_trio_task, "cannot use Trio's nurseries"),
        (waits_with_a_time_out, "cannot use Trio's nurseries or time-outs"),
        (lambda b, flag, data: b.notify(flag, 0), "block.notify takes no `await`"),
        (lambda b, flag, data: b.notify(flag, 0, 2**40), "int32, so it cannot change by"),
        (lambda b, flag, data: b.wait(flag, 0, 2**40), "int32, so it cannot hold"),
        (lambda b, flag, data: b.notify(data, 0), "use add_inout"),
        (lambda b, flag, data: b.wait(flag.copy(), 0), "this array is none"),
        (lambda b, flag, data: b.wait(flag.view(np.float32), 0), "array of integers"),
        (lambda b, flag, data: b.wait(flag, 4), "out of bounds"),
        (lambda b, flag, data: b.wait(flag.reshape(2, 2), 0), "takes 2 indices"),
        (lambda b, flag, data: b.wait(flag, 0, 1.5), "float"),
        (lambda b, flag, data: b.pop("aiv0"), "is 'aic' or 'aiv1'"),
        (lambda b, flag, data: b.push("aic", 1, slots=0), "at least 1 slot"),
        (lambda b, flag, data: b.barrier() and b.barrier(), "needs an `await`"),
    ],
)
async def test_a_misuse_is_a_clear_error(call, cause):
    async def body(flag, data, *, block):
        await call(block, flag, data)

    assert cause in await failure_of(body)


async def test_so_is_a_last_wait_with_no_await_and_one_in_a_plain_kernel():
    def plain(flag, data, *, block):
        block.wait(flag, 0)

    async def forgetful(flag, data, *, block):
        plain(flag, data, block=block)

    assert "`async def`" in await failure_of(plain)
    assert "needs an `await`" in await failure_of(forgetful)
