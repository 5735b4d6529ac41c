"""Back-pressure, and the deadlocks in which it never ends."""

import re

import pytest

from tests.support import Log, nothing, zeros
from tmr_actors import emulate
from tmr_runtime import Arg, Config, ErrorCode, FatalError, TensorCreateInfo, kernel

slow = kernel(name="slow", cost=1_000_000)(nothing)


async def work(rt, x, y):
    """Takes a slot, a block, a dependency entry and two map entries."""
    await rt.submit_aiv_task(
        slow, Arg().add_input(x).add_inout(y).add_output(TensorCreateInfo([8]))
    )


async def scope_each(rt, x, y):
    for _ in range(12):
        async with rt.scope():
            await work(rt, x, y)


async def one_scope(rt, x, y):
    async with rt.scope():
        for _ in range(12):
            await work(rt, x, y)


async def nested_on_one_ring(rt, x, y):
    async with rt.scope(), rt.scope(), rt.scope():
        await work(rt, x, y)
        await scope_each(rt, x, y)


@pytest.mark.parametrize(
    "setting", [{"task_window": 4}, {"heap": 3072}, {"dep_pool": 4}, {"tensormap_pool": 4}]
)
async def test_tasks_retire_while_the_orchestrator_is_stalled(setting):
    log = Log()
    stats = (
        await emulate(scope_each, zeros(), zeros(), config=Config(**setting), log=log.logger)
    ).stats
    (resource,) = setting
    stalled = log.events[log.place("ring.stall", resource=resource) : log.place("ring.resume")]
    assert {"task.finish", "task.retire"} <= {event["event"] for event in stalled}
    assert "task.submit" not in {event["event"] for event in stalled}
    assert stats.rings[1].stalls == len(log.all("ring.stall"))
    assert stats.stalled_by_cause == {resource: stats.rings[1].stalled_time}


async def test_only_tracked_readers_count_against_the_pool():
    config = Config(tensormap_pool=1, track_readers=False)
    assert (
        await emulate(one_scope, zeros(), zeros(), config=config)
    ).stats.tensormap.peak_entries == 1


DEADLOCKS = [
    (one_scope, {"task_window": 8}, ErrorCode.SCOPE_DEADLOCK),
    (one_scope, {"heap": 4096}, ErrorCode.HEAP_RING_DEADLOCK),
    (nested_on_one_ring, {"task_window": 8}, ErrorCode.FLOW_CONTROL_DEADLOCK),
    (one_scope, {"dep_pool": 4}, ErrorCode.DEP_POOL_OVERFLOW),
    (one_scope, {"tensormap_pool": 6}, ErrorCode.TENSORMAP_OVERFLOW),
]


@pytest.mark.parametrize(("orchestration", "setting", "code"), DEADLOCKS)
@pytest.mark.parametrize("schedule", [None, "live"])
async def test_a_deadlock_says_what_to_change(orchestration, setting, code, schedule):
    if schedule == "live" and "dep_pool" in setting:
        schedule = None  # in wall time a producer may finish first, and take no entry
    with pytest.raises(FatalError) as raised:
        await emulate(orchestration, zeros(), zeros(), config=Config(**setting), schedule=schedule)
    message, ring = str(raised.value), 1 if orchestration is one_scope else 3
    submit, opened = work.__code__.co_firstlineno + 2, orchestration.__code__.co_firstlineno + 1
    assert raised.value.code == code
    assert f"test_rings.py:{submit}: slow" in message
    assert f"oldest   slow (r{ring}t0) on ring {ring}" in message
    assert (
        f"the scope opened at tests/actors/test_rings.py:{opened}, which is still open" in message
    )
    assert re.search(r"needs +\d+ .*\n +has +\d+", message)


@pytest.mark.parametrize(("orchestration", "setting", "_"), DEADLOCKS)
async def test_following_the_advice_ends_the_deadlock(orchestration, setting, _):
    for _attempt in range(12):
        try:
            await emulate(orchestration, zeros(), zeros(), config=Config(**setting))
            return
        except FatalError as error:
            name, size = re.search(r"raise (\w+).* at least (\d+)", str(error)).groups()
            assert int(size) > setting[name]
            setting = {name: int(size)}
    pytest.fail("the advice led nowhere")


async def test_a_window_holds_one_task_less_than_its_size():
    async def orchestration(rt, count):
        for _ in range(count):
            await rt.submit_dummy_task(Arg())

    config = Config(task_window=(8, 4, 4, 4))
    assert (await emulate(orchestration, 7, config=config)).stats.rings[0].peak_slots == 7
    with pytest.raises(FatalError, match="root scope already owns 7"):
        await emulate(orchestration, 8, config=config)


async def test_fan_in_past_64_spills_even_from_finished_producers():
    async def orchestration(rt, count):
        ids = [(await rt.alloc_tensors(TensorCreateInfo([1]))).task_id for _ in range(count)]
        await rt.submit_dummy_task(Arg().set_dependencies(ids))

    ring = (await emulate(orchestration, 68, config=Config(dep_pool=4))).stats.rings[0]
    assert (ring.peak_dep_pool, ring.peak_spill_pool) == (0, 4)
    with pytest.raises(FatalError, match="5 spill pool entries"):
        await emulate(orchestration, 69, config=Config(dep_pool=4))


@pytest.mark.parametrize(
    ("setting", "code"), [({"task_window": 8}, 3), ({"heap": 4096}, 2), ({"tensormap_pool": 6}, 11)]
)
async def test_host_build_graph_fails_at_once_when_the_graph_does_not_fit(setting, code):
    log, config = Log(), Config(runtime="host_build_graph", **setting)
    with pytest.raises(FatalError, match="reclaims nothing") as raised:
        await emulate(scope_each, zeros(), zeros(), config=config, log=log.logger)
    assert raised.value.code == code
    assert log.all("task.start") == log.all("ring.stall") == []
