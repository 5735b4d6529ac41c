"""The functions under the command, with public names only."""

import functools
import json
import threading

import numpy as np
import pytest

import tmr_orchestrations as functions
from tests.support import HEADER, arg, increment, manual, task, tensor, write_rows
from tmr_orchestrations import Scenario, UsageError, check, explore, size, why
from tmr_runtime import Arg, FatalError, FormatError, ScopeMode, Side, TaskId

EDITED = """
import numpy as np
from tmr_orchestrations import Scenario
from tmr_runtime import Arg

async def twice(rt, x):
    async with rt.scope({mode!r:10}):
        for _ in range(2):
            await rt.submit_aiv_task(len, Arg().add_inout(x))

scenario = Scenario(twice, lambda: [np.zeros(2)])
"""


async def twice(rt, x):
    async with rt.scope(ScopeMode.MANUAL):
        for _ in range(2):
            await rt.submit_aiv_task(increment, Arg().add_inout(x))


def one_array():
    return [np.zeros(2)]


RACY = Scenario(twice, one_array)


def agrees(attribute, value):
    """Whether each part of the JSON is the attribute or the item of that name."""
    if isinstance(value, list):
        return len(attribute) == len(value) and all(map(agrees, attribute, value))
    if isinstance(attribute, Exception):
        return value["message"].removeprefix(f"{value['name']}: ") in str(attribute)
    if isinstance(value, dict):
        part = (
            attribute.get if isinstance(attribute, dict) else functools.partial(getattr, attribute)
        )
        own_names = {"task": "name"} if isinstance(attribute, Side) else {}
        return all(agrees(part(own_names.get(key, key)), value[key]) for key in value)
    return value in (attribute, str(attribute))


@pytest.mark.parametrize("target", ["stale_read", "ring_deadlock", "scope_escape", "spmd"])
@pytest.mark.parametrize("command", ["run", "check", "explore", "size", "why"])
def test_a_result_has_the_commands_json_as_attributes(tmr, command, target):
    names = ["r1t0", "h0" if target == "stale_read" else "r1t1"] if command == "why" else []
    options = {"runs": 3} if command == "explore" else {}
    flags = [word for name, value in options.items() for word in (f"--{name}", value)]
    if (ran := tmr(command, target, *names, *flags, "--json")).status == 2:
        with pytest.raises(UsageError) as raised:
            getattr(functions, command)(target, *names, **options)
        assert str(raised.value) == ran.json["error"]["message"]
        return
    result = getattr(functions, command)(target, *names, **options)
    assert json.loads(json.dumps(result.to_json())) == ran.json
    assert result.ok == (ran.status == 0)
    for field, value in ran.json.items():
        assert agrees(getattr(result, field), value), field
    assert result.summary in tmr(command, target, *names, *flags).out


def test_a_scenario_is_a_target_and_its_witnesses_run():
    result = check(RACY, profile="device")
    (finding,) = result.findings
    assert (result.ok, result.profile, finding.confirmed) == (False, "device", True)
    assert str(result).startswith(str(finding))
    assert size(RACY).minimum.task_window == [4, 4, 4, 4]
    told = why(RACY, TaskId(1, 1), "r1t0")
    assert (told.first, told.ordered, told.race.kind) == ("r1t0", False, "waw")


def test_a_path_is_a_target_and_options_override_it(tmp_path):
    rows = [HEADER, tensor("x"), *manual(*(task(name, arg("inout", "x")) for name in "ABCD"))]
    path = write_rows(tmp_path / "p.jsonl", rows)
    assert check(path).error is None
    for window in 4, "4", [8, 4, 8, 8], "8,4,8,8":
        error = check(path, task_window=window).error
        assert (type(error), error.code) == (FatalError, 1)


def test_strict_and_suppression_files(tmp_path):
    assert (check("loop_carried_war").ok, check("loop_carried_war", strict=True).ok) == (
        True,
        False,
    )
    assert not check(RACY, write_suppressions=tmp_path / "s.toml").ok
    quiet = check(RACY, suppress=tmp_path / "s.toml")
    assert (quiet.ok, quiet.findings, len(quiet.silenced)) == (True, [], 1)


def test_a_file_that_was_edited_is_read_again(tmp_path):
    for mode, ok in ("auto", True), ("manual", False), ("auto", True):
        (tmp_path / "edited.py").write_text(EDITED.format(mode=mode))
        assert check(tmp_path / "edited.py").ok == ok


async def test_the_functions_work_inside_trio_too():
    assert check(RACY).findings[0].confirmed


def test_processes_may_be_started_from_any_thread():
    results = []
    thread = threading.Thread(target=lambda: results.append(explore(RACY, runs=6, jobs=2)))
    thread.start()
    thread.join()
    assert results == [explore(RACY, runs=6)]


def test_progress_is_told_of_each_task_or_schedule():
    steps = []
    check(RACY, progress=lambda: steps.append("task"))
    explore(RACY, runs=3, progress=lambda: steps.append("run"))
    assert steps == ["task"] * 2 + ["run"] * 3


@pytest.mark.parametrize(
    ("target", "options", "error", "message"),
    [
        ("stale_raed", {}, UsageError, "did you mean stale_read"),
        (RACY, {"case": "big"}, UsageError, "twice has no case 'big'"),
        (RACY, {"profile": "devise"}, UsageError, "choose from default"),
        (RACY, {"heap": 5}, UsageError, "heap must be"),
        (RACY, {"heep": 5}, TypeError, "no option 'heep'"),
        (RACY, {"schedule": "1:o:zzzz"}, FormatError, "damaged"),
        (twice, {}, UsageError, "Scenario"),
    ],
)
def test_what_cannot_start_raises(target, options, error, message):
    with pytest.raises(error, match=message):
        check(target, **options)


def test_a_whole_language_model_gives_the_commands_answers(corpus, tmr):
    model = corpus / "models/qwen3-14b-decode.jsonl.gz"
    result = check(model, profile="device")
    assert result.to_json() == tmr("check", model, "--profile", "device", "--json").json
    assert len(result.findings) == 128
