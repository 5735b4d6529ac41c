"""The host gives launches to chips, and one check covers them all."""

import numpy as np
import pytest

from tests.support import Log, copy, fill, here, increment, notify, wait, zeros
from tmr_actors import System, emulate, run, run_explore
from tmr_runtime import Arg, FatalError


async def incrementing(rt, x):
    await rt.submit_aiv_task(increment, Arg().add_inout(x))


async def copying(rt, source, target):
    await rt.submit_aiv_task(copy, Arg().add_input(source).add_output(target))


async def filling(rt, x, place):
    await rt.submit_aiv_task(fill, Arg().add_output(x.view([1], [place])).add_scalar(7))


async def notifying(rt, *_, cell):
    await rt.submit_aiv_task(notify, Arg().add_inout(cell))


async def waiting(rt, *_, cell):
    await rt.submit_aiv_task(wait, Arg().add_input(cell))


def hang_of(host, *args, **options):
    with pytest.raises(FatalError) as caught:
        run(System(host), *args, **options)
    assert caught.value.code == 100
    return str(caught.value)


@pytest.mark.parametrize("schedule", [None, 1, 2, "live"])
async def test_a_launch_begins_once_the_writers_of_its_inputs_have_ended(schedule):
    def host(host, x, y):
        for chip in 0, 1:
            host.launch(incrementing, Arg().add_inout(x), chip=chip)
        host.launch(copying, Arg().add_input(x).add_output(y), chip=2)

    log, y = Log(), zeros()
    result = await emulate(System(host), zeros(), y, schedule=schedule, log=log.logger)
    assert (result.findings, y.tolist()) == ([], [2] * 8)
    submits = [(event["task"], event["chip"]) for event in log.all("task.submit")]
    assert submits == [("r0t0", 0), ("l1r0t0", 1), ("l2r0t0", 2)]


@pytest.mark.parametrize("chip", [0, 1])
def test_the_host_does_not_track_readers_and_a_queue_is_no_order(chip):
    def host(host, x, y):
        host.launch(copying, Arg().add_input(x).add_output(y), chip=0)
        host.launch(incrementing, Arg().add_inout(x), chip=chip)

    (race,) = run(System(host), zeros(), zeros()).findings
    assert (race.kind, race.cause) == ("war", "launches_unordered")
    run(System(host), zeros(), y := zeros(), schedule=race.witnesses[0])
    assert y[0] == 1


@pytest.mark.parametrize("is_split", [False, True])
def test_a_copy_back_undoes_the_write_of_another_launch_unless_each_has_its_own_part(is_split):
    def host(host, x):
        for chip in 0, 1:
            part, place = (x.view([1], [chip]), 0) if is_split else (x, chip)
            host.launch(filling, Arg().add_no_dep(part).add_scalar(place), chip=chip)

    findings = run(System(host), x := zeros(2)).findings
    assert [f.cause for f in findings] == ([] if is_split else ["lost_copy_back"])
    assert (x.tolist() == [7, 7]) == is_split


def test_an_input_is_not_copied_back():
    def host(host, x):
        host.launch(incrementing, Arg().add_input(x), chip=0)

    run(System(host), x := zeros())
    assert not x.any()


def test_a_window_starts_as_zeros_and_lasts_from_launch_to_launch():
    def host(host, y):
        (window,) = host.window("w", [8], chips=[1])
        for _ in range(3):
            host.launch(incrementing, Arg().add_inout(window), chip=1)
        host.launch(copying, Arg().add_input(window).add_output(y), chip=1)

    assert (run(System(host), y := zeros()).findings, y[0]) == ([], 3)


def test_a_hang_is_followed_across_chips_and_through_the_hosts_rules():
    def host(host, x):
        (cell,) = host.window("flag", [1], np.int32, chips=[0])
        host.launch(waiting, Arg().add_inout(x), chip=0, cell=cell)
        host.launch(notifying, Arg().add_input(x), chip=1, cell=cell)

    message = hang_of(host, zeros())
    assert "waits at" in message
    assert "flag[0] on chip 0 >= 1" in message
    assert "notifying (launch 1 on chip 1)" in message


def test_a_sender_that_is_ahead_of_its_waiter_only_by_luck_is_warned_of_and_explored():
    def host(host, x, y):
        (cell,) = host.window("flag", [1], np.int32, chips=[0])
        for chip, tensor in enumerate([x, y, y], 1):
            host.launch(incrementing, Arg().add_inout(tensor), chip=chip)
        host.launch(notifying, Arg().add_input(x), chip=0, cell=cell)
        host.launch(waiting, Arg().add_input(y), chip=0, cell=cell)

    (warning,) = run(System(host), zeros(), zeros()).findings
    assert (warning.kind, warning.severity) == ("queued_behind_waiter", "warning")
    assert "queue" in hang_of(host, zeros(), zeros(), schedule=warning.witnesses[0])
    assert run_explore(System(host), zeros(), zeros(), runs=20).failures


def test_a_group_begins_together_once_all_its_chips_are_idle():
    def host(host, x, y, z):
        host.launch(incrementing, Arg().add_inout(x), chip=0)
        with host.group():
            host.launch(incrementing, Arg().add_inout(y), chip=0)
            host.launch(incrementing, Arg().add_inout(z), chip=1)

    run(System(host), zeros(), zeros(), zeros(), log=(log := Log()).logger)
    begins = [log.time("launch.begin", launch=number) for number in (1, 2)]
    assert begins[0] == begins[1] >= log.time("launch.end", launch=0) > 0


def launch_on(host, x, chip):
    host.launch(incrementing, Arg().add_inout(x), chip=chip)


def in_one_group(host, x):
    with host.group():
        launch_on(host, x, 0), launch_on(host, x, 0)


@pytest.mark.parametrize(
    ("calls", "problem"),
    [
        (lambda host, x: host.window("w", [1], chips=range(65)), "1 to 64 chips, not 65"),
        (lambda host, x: host.window("w", [1], chips=[0, 0]), "has chip 0 twice"),
        (lambda host, x: launch_on(host, x, -1), "there is no chip -1"),
        (lambda host, x: launch_on(host, host.window("w", [1], chips=[1])[0], 0), "lies on chip 1"),
        (lambda host, x: (launch_on(host, x, 0), host.window("w", [1], chips=[0])), "first submit"),
        (lambda host, x: host.launch(copying, Arg().add_inout(x, x), chip=0), "overlaps its"),
        (lambda host, x: host.launch(copying, [x], chip=0), "an async function and an Arg"),
        (in_one_group, "a group has chip 0 twice"),
    ],
)
def test_what_the_host_refuses_is_told_with_its_line(calls, problem):
    with pytest.raises(FatalError, match=problem) as caught:
        run(System(calls), zeros())
    assert here().partition(":")[0] in str(caught.value)
