"""A call made inside a helper is told from the others by its callers and its scalars."""

from tests.support import fill, here, read_events, zeros
from tmr_actors import emulate, run
from tmr_runtime import Arg, ScopeMode, export


async def orchestration(rt, x):
    async def submit(value):
        await rt.submit_aiv_task(fill, Arg().add_inout(x).add_scalar(value))

    async with rt.scope(ScopeMode.MANUAL):
        await submit(7)
        await submit(float("inf"))


FIRST, SECOND = f"tests/exports/{here(-4)}", f"tests/exports/{here(-3)}"


async def test_a_finding_and_the_log_show_them(tmp_path):
    log = tmp_path / "log"
    (finding,) = (await emulate(orchestration, zeros(), log=log)).findings
    assert f"called from {FIRST}; scalars 7\n" in str(finding)
    assert f"called from {SECOND}; scalars inf\n" in str(finding)
    events = read_events(log)
    (logged,) = (event for event in events if event["event"] == "finding")
    assert (logged["first"]["callers"], logged["second"]["scalars"]) == ([FIRST], ["inf"])
    # An older reader refuses the field, so a call that has no callers must not mention them.
    assert [event["event"] for event in events if "callers" in event.get("call", ())] == [
        "task.submit"
    ] * 2


def test_a_program_file_keeps_them(tmr, tmp_path):
    log, program = tmp_path / "log", tmp_path / "program.jsonl"
    (finding,) = run(orchestration, zeros(), log=log).findings
    export(log, "program", program)
    assert tmr("check", program).out.splitlines()[:5] == str(finding).splitlines()[:5]
    second = tmr("check", program, "--json").json["findings"][0]["second"]
    assert (second["callers"], second["scalars"]) == ([SECOND], ["inf"])
