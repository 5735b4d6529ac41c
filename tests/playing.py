"""Runs the rows of a program on the actors."""

import trio

from tests.support import Checked, bind
from tmr_actors.emulator import Settings, execute
from tmr_actors.programs.recorded import RecordedProgram
from tmr_actors.schedules import plan_for


def play(*rows, schedule=None, log=None, **settings):
    calls, config = bind(*rows, **settings)
    settings = Settings(config, plan_for(schedule, True), check=True, log=log and log.logger)
    result = trio.run(execute, RecordedProgram("test", "test", calls), settings)
    code = result.error and result.error.code
    return Checked(result.recording, result.report, code, result.stats)
