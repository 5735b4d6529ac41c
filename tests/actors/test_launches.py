"""The host gives launches to chips, and one check covers them all."""

import numpy as np
import pytest

from tests.support import Log
from tmr_actors.emulator import Settings, execute
from tmr_actors.messages import Launch
from tmr_actors.programs.protocol import Program
from tmr_actors.schedules import plan_for
from tmr_runtime import Arg, Config
from tmr_runtime.calls.args import CallBuilder
from tmr_runtime.memory.externals import external_tensors
from tmr_runtime.memory.memory import Memory


def double(x):
    x *= 2


class SetThenDouble(Program):
    """Launch 0 sets an element, and each later one doubles it."""

    name = title = "launches"
    has_data = True

    def __init__(self, *launches):
        self.launches, self.x = launches, np.zeros(1)
        ((self._tensor, self._bytes),) = external_tensors({"x": self.x}, None, None).values()

    def new_memory(self, config, reuses_heap):
        (memory := Memory()).attach(self._tensor.buffer, self._bytes)
        return memory

    async def play(self, actor, arguments):
        calls = CallBuilder(actor.scopes, None)
        if actor.scopes.current.launch:
            args = Arg().add_inout(self._tensor)
            await actor.perform(calls.task("task", calls.lane("aiv0", double), args, None))
        else:
            await actor.perform(calls.accessor("set", self._tensor, [0], 3, (), None))


async def checked(program, schedule=None, log=None):
    return await execute(program, Settings(Config(), plan_for(schedule, True), True, log=log))


@pytest.mark.parametrize("schedule", [None, 1, 2, "live"])
async def test_a_launch_begins_once_those_that_it_follows_have_ended(schedule):
    program = SetThenDouble(Launch(2, 0, (1,)), Launch(1, 1, (0,)), Launch(0, 0))
    result = await checked(program, schedule, (log := Log()).logger)
    assert (result.error, result.findings, program.x[0]) == (None, [], 12)
    assert [event["task"] for event in log.all("task.submit")] == ["l1r0t0", "l2r0t0"]


@pytest.mark.parametrize("chip", [0, 1])
async def test_an_accessor_does_not_precede_the_calls_of_another_launch(chip):
    (race,) = (await checked(SetThenDouble(Launch(0, 0), Launch(1, chip)))).findings
    assert (race.kind, race.first.name, race.second.name) == ("waw", "h0", "l1r0t0")
    assert race.cause == "launches_unordered"
