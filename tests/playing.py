"""Runs the rows of a program on the actors, or sizes its rings."""

import attrs
import trio

from tests.support import Checked, bind
from tmr_actors.analyses.sizing import size_rings
from tmr_actors.emulator import Settings, execute
from tmr_actors.programs.recorded import RecordedProgram
from tmr_actors.schedules import plan_for
from tmr_runtime.rings.sizing import of_each


def play(*rows, schedule=None, log=None, instruments=(), **settings):
    calls, config = bind(*rows, **settings)
    plan, logger = plan_for(schedule, True), log and log.logger
    settings = Settings(config, plan, check=True, log=logger, instruments=instruments)
    result = trio.run(execute, RecordedProgram("test", "test", calls), settings)
    code = result.error and result.error.code
    return Checked(result.recording, result.report, code, result.stats, result.error)


def sizing_of(rows, **overrides):
    calls, config = bind(rows, **overrides)
    program = RecordedProgram("test", "test", calls)
    return trio.run(size_rings, program, Settings(config, "live"))[1]


def sizes_in(sizing, name="minimum"):
    return attrs.asdict(of_each(sizing.needs[name], lambda need: need.size))


def with_one(sizes, setting, ring, value):
    return sizes | {setting: [value if n == ring else old for n, old in enumerate(sizes[setting])]}
