"""Instruments, loggers of every kind, and the sites that calls are given."""

import asyncio
import json
import logging

import pytest
import structlog
from hypothesis import given
from hypothesis import strategies as st

from tests.programs import WILD, arrays, as_orchestration, random_rows
from tests.support import Log, here, increment, read_events, zeros
from tmr_actors import emulate, explore, run
from tmr_actors.emulator import Settings, execute
from tmr_actors.instruments.protocol import Instrument
from tmr_actors.programs.python import PythonProgram
from tmr_actors.schedules import plan_for
from tmr_runtime import Arg, Config, ScopeMode


async def logs_a_failure(rt, x):
    await rt.submit_aiv_task(increment, Arg().add_inout(x))
    try:
        {}["page"]
    except KeyError:
        rt.log.exception("no page", name="mine")


async def test_instruments_hear_of_each_step_in_turn():
    heard = []

    class Spy(Instrument):
        def task_completed(self, task):
            heard.append((self, "completed"))

        def unit_finished(self, task, unit, core, seen):
            heard.append((self, "finished"))

    a, b = Spy(), Spy()
    settings = Settings(Config(), plan_for(None, False), instruments=[a, b])
    await execute(PythonProgram(logs_a_failure, [zeros()]), settings)
    assert heard == [(a, "finished"), (b, "finished"), (a, "completed"), (b, "completed")]


@given(st.integers(), st.sampled_from([2, 24]))
def test_watching_a_timed_run_does_not_change_it(seed, clusters):
    def outcome(log):
        data, orchestration = arrays(), as_orchestration(random_rows(seed, **WILD))
        result = run(orchestration, *data, config=Config(clusters=clusters), check=False, log=log)
        return result.value, result.stats, [array.tolist() for array in data]

    assert outcome(None) == outcome(Log().logger)


async def test_a_file_and_a_logger_get_the_same_plain_events(tmp_path):
    log = Log()
    for target in log.logger, tmp_path / "log":
        await emulate(as_orchestration(random_rows(3, **WILD)), *arrays(), log=target)
    logged = [{k: v for k, v in event.items() if k != "log_level"} for event in log.events]
    assert json.loads(json.dumps(logged)) == read_events(tmp_path / "log")
    assert type(log.all("task.submit")[0]["site"]) is str


@pytest.mark.parametrize("wrap", [lambda logger: logger, logging.LoggerAdapter])
async def test_a_standard_logger_gets_each_event_as_a_line_of_json(wrap, caplog, tmp_path):
    with caplog.at_level(logging.INFO):
        await emulate(logs_a_failure, zeros(), log=wrap(logging.getLogger("mine")))
    await emulate(logs_a_failure, zeros(), log=tmp_path / "log")
    assert caplog.messages == (tmp_path / "log").read_text().splitlines()
    assert [record.levelname for record in caplog.records].count("ERROR") == 1


async def test_a_logger_that_cannot_take_the_fields_is_refused_before_anything_runs(caplog):
    steps = [structlog.stdlib.render_to_log_kwargs]
    logger = structlog.wrap_logger(logging.getLogger("mine"), steps)
    with caplog.at_level(logging.INFO), pytest.raises(TypeError, match="wrap_for_formatter"):
        await emulate(logs_a_failure, x := zeros(), log=logger)
    assert not x.any()


async def test_the_remedy_for_that_works(caplog):
    steps = [structlog.stdlib.ProcessorFormatter.wrap_for_formatter]
    logger = structlog.wrap_logger(logging.getLogger("mine"), steps)
    with caplog.at_level(logging.INFO):
        await emulate(logs_a_failure, zeros(), log=logger)
    assert caplog.records[-1].msg["event"] == "run.end"


async def test_an_exception_that_the_orchestration_logs_keeps_its_traceback(tmp_path):
    log = Log()
    for target in log.logger, tmp_path / "log":
        await emulate(logs_a_failure, zeros(), log=target)
    for events in log.events, read_events(tmp_path / "log"):
        (text,) = (event["exception"] for event in events if event.get("user"))
        assert text.startswith("Traceback")
        assert text.endswith("KeyError: 'page'")


@pytest.mark.parametrize(("entry", "plain"), [(emulate, "run"), (explore, "run_explore")])
def test_under_asyncio_the_error_names_the_function_that_works(entry, plain):
    async def cell():
        with pytest.raises(RuntimeError, match=rf"use {plain}\(\)"):
            await entry(logs_a_failure, zeros())
        return run(logs_a_failure, zeros()).stats.tasks

    assert asyncio.run(cell()) == 1


async def test_a_site_knows_its_callers_and_still_groups_by_its_own_line():
    async def helper(rt, x):
        await rt.submit_aiv_task(increment, Arg().add_inout(x))

    async def orchestration(rt, x):
        async with rt.scope(ScopeMode.MANUAL):
            await helper(rt, x)
            await helper(rt, x)
            await helper(rt, x)

    own, *calls = (f"tests/actors/{s}" for s in (here(-8), here(-4), here(-3)))
    (finding,) = (await emulate(orchestration, zeros())).findings
    first, second = finding.first.site, finding.second.site
    assert (first, second, finding.count) == (own, own, 3)
    assert [*first.callers, *second.callers] == calls
    assert f"{first.path}:{first.line}" == own
