"""The second slot of each core, and early dispatch, under the device's profile."""

import numpy as np
import pytest

from tests.support import Log, nothing, notify, wait, zeros
from tmr_actors import run, run_explore
from tmr_runtime import Arg, Config, FatalError, ScopeMode
from tmr_runtime.record.token import Token

TWO_AIVS = Config.profile("device", clusters=1)


def flag():
    return zeros(1, dtype=np.int32)


async def crowded(rt, cell, is_ordered=False):
    """One core is enough for all but the waiter, which can have the sender behind it."""
    async with rt.scope(ScopeMode.MANUAL):
        await rt.submit_aiv_task(nothing, Arg())
        for kernel in (notify, wait) if is_ordered else (wait, notify):
            await rt.submit_aiv_task(kernel, Arg().add_inout(cell))


def test_a_sender_can_be_stuck_behind_its_waiter_while_another_core_is_idle():
    (warning,) = run(crowded, flag(), config=TWO_AIVS).findings
    assert (warning.kind, warning.cause) == ("queued_behind_waiter", "second_slot")
    with pytest.raises(FatalError, match=r"(?s)code 100.*second slot of aiv") as caught:
        run(crowded, flag(), config=TWO_AIVS, schedule=warning.witnesses[0])
    assert "wait (r1t1)" in str(caught.value)


@pytest.mark.parametrize(
    ("config", "is_ordered", "hangs"),
    [(TWO_AIVS, False, True), (TWO_AIVS, True, False), (Config(clusters=1), False, False)],
)
def test_explore_finds_that_only_where_it_can_happen(config, is_ordered, hangs):
    done = run_explore(crowded, flag(), is_ordered, config=config, runs=20)
    assert bool(done.failures) == hangs


async def staged(rt, cell, is_early):
    async with rt.scope(ScopeMode.MANUAL):
        args = Arg().add_input(cell).set_allow_early_resolve(is_early)
        waiter = await rt.submit_aiv_task(wait, args)
        await rt.submit_aiv_task(nothing, Arg().add_dep(waiter.task_id).set_block_num(2))
        await rt.submit_aiv_task(notify, Arg().add_inout(cell))


def test_staged_consumers_can_hold_the_cores_that_their_producers_sender_needs():
    with pytest.raises(FatalError, match=r"(?s)code 100.*nothing \(r1t1\).*staged"):
        run(staged, flag(), True, config=TWO_AIVS)
    run(staged, flag(), False, config=TWO_AIVS, log=(log := Log()).logger)
    assert not log.all("task.queue", staged=True)


@pytest.mark.parametrize("schedule", [None, 1, 2, 3])
def test_a_staged_block_never_starts_before_its_producer_has_ended(schedule):
    async def chain(rt, x):
        for _ in range(6):
            args = Arg().add_inout(x).set_allow_early_resolve(True)
            await rt.submit_aiv_task(lambda x: x.__iadd__(1), args)

    run(chain, x := zeros(), config=TWO_AIVS, schedule=schedule, log=(log := Log()).logger)
    assert x[0] == 6
    for number in range(5):
        end = log.place("task.finish", task=f"r0t{number}")
        assert end < log.place("task.start", task=f"r0t{number + 1}")
    assert schedule or log.all("task.queue", staged=True)


def test_a_token_of_version_1_replays_with_one_slot_for_each_core():
    stored = "1:t:vaut"
    assert not Token.parse(stored).has_slots
    run(staged, flag(), True, config=TWO_AIVS, schedule=stored, log=(log := Log()).logger)
    assert not log.all("task.queue")
