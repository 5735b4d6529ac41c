"""Faults that a run can pass through, and that a check must find all the same."""

import sys
import threading

import numpy as np
import pytest

from tests.support import fill, increment, nothing, zeros
from tmr_actors import run
from tmr_actors.kernels.numpy import failures
from tmr_orchestrations import Scenario, check, size
from tmr_runtime import Arg, Config, FatalError, Gap, ScopeMode, TensorCreateInfo
from tmr_runtime.base.errors import briefs


async def send(cell, *, block):
    block.notify(cell, 0)


async def receive(cell, *, block):
    await block.wait(cell, 0)


async def late_sender(rt, cell, x):
    """The first scope cannot retire until the second has been submitted in full."""
    async with rt.scope(ScopeMode.MANUAL):
        await rt.submit_aiv_task(receive, Arg().add_input(cell))
    for _ in range(10):
        async with rt.scope():
            await rt.submit_aiv_task(increment, Arg().add_inout(x))
    async with rt.scope(ScopeMode.MANUAL):
        await rt.submit_aiv_task(send, Arg().add_inout(cell))


def test_sizes_allow_for_a_task_that_waits_for_a_later_one():
    scenario = Scenario(late_sender, lambda: (zeros(1, dtype=np.int32), zeros()))
    sized = size(scenario)
    assert (sized.confirmed, sized.minimum.task_window[1]) == (True, 16)
    assert check(scenario, task_window=8).error


async def chain(rt, x):
    for _ in range(100):
        async with rt.scope():
            await rt.submit_aiv_task(increment, Arg().add_inout(x))


def test_a_pool_that_overflows_only_on_the_device_fails_by_the_rule_of_size():
    scenario, options = Scenario(chain, lambda: [zeros()]), {"profile": "device", "task_window": 4}
    enough = size(scenario, **options).minimum.dep_pool[1]
    assert check(scenario, dep_pool=enough, **options).ok
    (finding,) = check(scenario, dep_pool=enough - 1, **options).findings
    assert finding.kind == "dep_pool_overflow"
    assert check(scenario, dep_pool=enough - 1, task_window=4).ok


@pytest.mark.parametrize(("ends_in_an_alloc", "is_ok"), [(False, True), (True, False)])
def test_an_alloc_spoils_reclaim_only_if_it_is_the_last_to_retire(ends_in_an_alloc, is_ok):
    async def orchestration(rt, x):
        for _ in range(300):
            async with rt.scope():
                await rt.alloc_tensors(TensorCreateInfo([1]))
                await rt.submit_aiv_task(increment, Arg().add_inout(x))
                if ends_in_an_alloc:
                    await rt.alloc_tensors(TensorCreateInfo([1]))

    scenario = Scenario(orchestration, lambda: [zeros()])
    assert check(scenario, profile="device", dep_pool=200).ok == is_ok


def test_producers_that_must_have_finished_take_no_entries():
    async def orchestration(rt, x, y):
        for part in range(8):
            await rt.submit_aiv_task(increment, Arg().add_inout(x[part : part + 1]))
        await rt.submit_aiv_task(nothing, Arg().add_input(x).add_inout(y))
        for _ in range(2):  # the pool cannot hold the first chain, so all before it has finished
            await chain(rt, y)
        for _ in range(100):
            async with rt.scope():
                await rt.submit_aiv_task(nothing, Arg().add_input(x))

    scenario = Scenario(orchestration, lambda: [zeros(), zeros()])
    assert size(scenario, profile="device").minimum.dep_pool[1] > 100
    assert check(scenario, profile="device", dep_pool=100).ok


@pytest.mark.parametrize(
    ("verdict", "is_ok"),
    [([True, True], True), ([True, False], False), ([[False]], False), (None, True)],
)
def test_a_verify_that_returns_an_array_needs_every_element_true(verdict, is_ok):
    scenario = Scenario(chain, lambda: [zeros()], verify=lambda _: verdict and np.array(verdict))
    assert check(scenario).ok == is_ok


@pytest.mark.parametrize(("halves", "is_suspected"), [((0, 0), True), ((0, 0, 4), False)])
def test_two_writes_of_one_part_suggest_an_offset_if_another_is_unwritten(halves, is_suspected):
    async def orchestration(rt, x):
        for start in halves:
            await rt.submit_aiv_task(fill, Arg().add_output(x[start : start + 4]).add_scalar(1))

    (finding,) = run(orchestration, zeros()).findings
    assert finding.fix.startswith("suspect an offset first") == is_suspected


def test_a_slow_kernel_is_named_and_left_to_finish(monkeypatch):
    said, noticed = [], threading.Event()
    monkeypatch.setattr(failures, "NOTICE_AFTER", 0.01)
    monkeypatch.setattr(sys.stderr, "write", lambda text: said.append(text) or noticed.set())

    def slow():
        assert noticed.wait(60)

    async def orchestration(rt):
        await rt.submit_aiv_task(slow, Arg())

    run(orchestration).assert_clean()
    assert all(words in said[0] for words in ("slow (r0t0)", "still running", "at 600 s"))


def test_only_the_device_refuses_to_reshape_a_part_of_a_row():
    async def orchestration(rt, x):
        await rt.submit_aiv_task(nothing, Arg().add_input(x[:1, :2].reshape([2])))

    run(orchestration, zeros(2, 4)).assert_clean()
    with pytest.raises(FatalError, match="contiguous"):
        run(orchestration, zeros(2, 4), config=Config.profile("device"))


def test_many_gaps_are_told_by_cause_with_what_can_be_supplied_first():
    def gap(cause, kernel):
        return Gap(cause=cause, what=f"what {kernel} does", why="", fix="", kernel=kernel)

    gaps = [gap("undecided_wait", "w"), *(gap("unknown_value", f"k{n}") for n in range(60))]
    *supplied, rest, last = briefs(gaps)
    assert supplied == [gap.brief for gap in gaps[1:4]]
    assert ("57 more places" in rest, last) == (True, gaps[0].brief)
