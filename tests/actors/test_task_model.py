"""Lanes, blocks, sync-start, priority and predicates."""

import collections

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.playing import play
from tests.programs import WILD, random_rows
from tests.support import Log, fill, increment, nothing, task, zeros
from tmr_actors import emulate, explore
from tmr_runtime import (
    Arg,
    Config,
    ErrorCode,
    FatalError,
    MixedKernels,
    ScopeMode,
    TensorCreateInfo,
    kernel,
)

ALL_LANES = dict.fromkeys(["aic", "aiv0", "aiv1"], "k")


def cluster_of(core):
    return int(core[3:]) // (2 if core.startswith("aiv") else 1)


@given(st.integers(), st.sampled_from(["timed", "seeded", "live"]), st.integers(2, 3))
def test_cores_run_one_kernel_at_a_time_and_a_mix_block_stays_in_its_cluster(seed, kind, clusters):
    log, rows = Log(), random_rows(seed, **WILD)
    played = play(rows, schedule=seed if kind == "seeded" else kind, clusters=clusters, log=log)
    busy, where, steps = set(), collections.defaultdict(set), collections.defaultdict(list)
    for event in log.events:
        if event["event"] in ("task.start", "task.finish"):
            assert (event["actor"] in busy) == (event["event"] == "task.finish")
            assert event["actor"][:3] == event["lane"][:3]
            busy ^= {event["actor"]}
            where[event["task"], event["block"]].add(cluster_of(event["actor"]))
            steps[event["task"]].append(event["event"])
    assert all(len(used) == 1 and max(used) < clusters for used in where.values())
    for call in (call for call in played.recording.calls if getattr(call, "op", "") == "task"):
        assert len(steps[str(call.id)]) == 2 * call.units
        if call.sync_start and kind != "live":
            assert steps[str(call.id)][: call.units] == ["task.start"] * call.units


async def test_blocks_run_in_waves_and_know_their_place():
    seen = []

    def note(*, block):
        seen.append((block.index, block.count, block.lane))

    async def orchestration(rt):
        await rt.submit_task(MixedKernels(aic=note, aiv1=note), Arg(block_num=5))

    log = Log()
    await emulate(orchestration, config=Config(clusters=2), log=log.logger)
    assert sorted(seen) == [(index, 5, lane) for index in range(5) for lane in ("aic", "aiv1")]
    assert list(collections.Counter(e["t"] for e in log.all("task.start")).values()) == [4, 4, 2]
    assert len(log.all("task.complete")) == 1


@pytest.mark.parametrize(("lanes", "most"), [({"aiv0": "k"}, 6), ({"aic": "k"}, 3), (ALL_LANES, 3)])
def test_sync_start_cannot_be_wider_than_the_machine(lanes, most):
    def code(blocks):
        return play(
            task("T", block_num=blocks, sync_start=True) | {"kernels": lanes}, clusters=3
        ).code

    assert (code(most), code(most + 1)) == (None, ErrorCode.REQUIRE_SYNC_START_INVALID)


async def test_a_sync_start_task_is_not_starved_by_a_stream_of_small_ones():
    small = kernel(cost=2500)(nothing)

    async def orchestration(rt):
        for number in range(200):
            await rt.submit_aiv_task(
                small, Arg(block_num=4, sync_start=True) if number == 10 else Arg()
            )

    log = Log()
    await emulate(orchestration, config=Config(clusters=2), log=log.logger)
    assert len({event["t"] for event in log.all("task.start", task="r0t10")}) == 1
    assert log.place("task.start", task="r0t10") < log.place("task.start", task="r0t11")


def test_sync_start_goes_first_then_mix_then_the_rest():
    log = Log()
    gate = task("gate", block_num=9) | {"kernels": ALL_LANES}
    waiting = [
        task("aic", deps=["gate"]) | {"kernels": {"aic": "aic"}},
        task("mix", deps=["gate"]) | {"kernels": dict.fromkeys(ALL_LANES, "mix")},
        task("sync", deps=["gate"], sync_start=True) | {"kernels": {"aic": "sync"}},
    ]
    play(gate, *waiting, clusters=1, log=log)
    assert list(dict.fromkeys(e["kernel"] for e in log.all("task.start"))) == [
        "k",
        "sync",
        "mix",
        "aic",
    ]


@pytest.mark.parametrize(
    ("dtype", "element", "op", "value", "runs"),
    [
        ("int32", 3, "==", 3, True),
        ("int32", 3, "!=", 3, False),
        ("int64", 3, "<", 3, False),
        ("int16", 3, "<=", 3, True),
        ("int32", 3, ">", 3, False),
        ("int32", 3, ">=", 3, True),
        ("uint8", 255, "==", -1, True),
    ],
)
async def test_a_predicate_is_read_when_the_task_becomes_ready(dtype, element, op, value, runs):
    async def orchestration(rt, flag):
        setter = await rt.submit_aiv_task(fill, Arg().add_inout(flag).add_scalar(element))
        args = Arg().add_output(TensorCreateInfo([1])).add_scalar(1).add_dep(setter.task_id)
        done = await rt.submit_aiv_task(fill, args.set_predicate(flag, [2], op, value))
        return await rt.get_tensor_data(done.outputs[0], [0])

    log = Log()
    result = await emulate(orchestration, zeros(dtype=dtype), log=log.logger)
    assert (result.value == 1, not log.all("task.skip")) == (runs, runs)
    assert [finding.kind for finding in result.findings] == ([] if runs else ["uninitialized_read"])


def own_element(x, *, block):
    x[block.index] += 1


def by_block(x, *, block):
    return {0: x[block.index]}


@pytest.mark.parametrize(
    ("function", "kinds"),
    [
        (own_element, []),
        (increment, ["block_conflict"]),
        (kernel(atomic=[0])(increment), []),
        (kernel(footprint=by_block)(own_element), []),
        (kernel(footprint=lambda x: {0: x[:3]})(own_element), []),
        (kernel(footprint=lambda x: {0: x[:2]})(own_element), ["footprint_violation"]),
        (
            kernel(footprint=lambda x, *, block: {0: x[block.index + 1]})(own_element),
            ["footprint_violation"],
        ),
        (
            kernel(footprint=lambda x, *, block: {0: x[block.index :]})(own_element),
            ["block_conflict"],
        ),
    ],
)
async def test_blocks_are_checked_against_each_other_and_their_footprints(function, kinds):
    async def orchestration(rt, x):
        await rt.submit_aiv_task(function, Arg(block_num=3).add_inout(x))

    assert [finding.kind for finding in (await emulate(orchestration, zeros())).findings] == kinds


async def test_lanes_that_write_one_element_replay_as_a_lost_update():
    async def orchestration(rt, x):
        await rt.submit_task(MixedKernels(aic=increment, aiv0=increment), Arg().add_inout(x))

    (finding,) = (await explore(orchestration, zeros(), runs=0)).findings
    assert (finding.kind, finding.confirmed) == ("block_conflict", True)
    assert "2.0 in submit order, 1.0 under" in finding.seen


@pytest.mark.parametrize("schedule", [None, 1, 2, 3, "live"])
async def test_atomic_updates_are_never_lost(schedule):
    async def orchestration(rt, x):
        async with rt.scope(ScopeMode.MANUAL):
            for _ in range(4):
                await rt.submit_aiv_task(
                    kernel(atomic=[0])(increment), Arg(block_num=5).add_inout(x)
                )

    result = await emulate(orchestration, x := zeros(), schedule=schedule)
    assert (x[0], result.findings) == (20, [])


async def test_a_footprint_must_lie_within_its_argument():
    async def orchestration(rt, x):
        stray = kernel(footprint=lambda part: {0: x})(nothing)
        await rt.submit_aiv_task(stray, Arg().add_inout(x[:2]))

    with pytest.raises(FatalError, match="outside argument 0"):
        await emulate(orchestration, np.zeros(8))


async def test_lanes_may_share_a_footprint_that_ignores_the_block():
    @kernel(footprint=lambda x: {0: x[:2]})
    def by_lane(x, *, block):
        x[int(block.lane == "aic")] = 1

    async def orchestration(rt, x):
        await rt.submit_task(MixedKernels(aic=by_lane, aiv0=by_lane), Arg().add_inout(x))

    result = await emulate(orchestration, zeros())
    assert result.findings == []
    assert "writes of an unchanged value" in result.verdict


async def test_a_write_through_an_aliased_argument_breaks_no_footprint():
    async def orchestration(rt, whole, tail):
        writer = kernel(footprint=lambda a, b: {0: a[:2]})(lambda a, b: increment(b))
        await rt.submit_aiv_task(writer, Arg().add_inout(whole, tail))

    base = zeros()
    assert (await emulate(orchestration, base, base[4:])).findings == []
