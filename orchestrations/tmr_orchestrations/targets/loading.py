"""Turns a target and its options into something to run."""

import difflib
import functools
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import attrs

from tmr_actors.emulator import Settings
from tmr_actors.programs.python import CallScript, PythonScript, Script, ScriptMaker
from tmr_actors.schedules import plan_for
from tmr_orchestrations.cli.options import Options, UsageError
from tmr_orchestrations.examples import EXAMPLES
from tmr_orchestrations.scenario import args_of, cases_of, config_of
from tmr_orchestrations.targets.scenarios import blaming, file_of, find_scenario, names_scenario
from tmr_orchestrations.verification import expected_for, verifiers_of
from tmr_runtime.base.config import PROFILES, Config
from tmr_runtime.findings.suppression import Suppression
from tmr_runtime.formats.atomic import same_file
from tmr_runtime.formats.program import read_program
from tmr_runtime.formats.suppressions import read_suppressions
from tmr_runtime.formats.text import read_start
from tmr_runtime.memory.externals import Snapshot


@attrs.frozen
class Target:
    title: str
    new_script: ScriptMaker
    settings: Settings
    has_reference: bool


def load_target(options: Options, *, check: bool, reruns: bool, verifies: bool = True) -> Target:
    """Raises ``UsageError`` or ``FormatError``, before anything has run or been written."""
    plan, suppressions = plan_for(options.schedule, check), suppressions_of(options)
    for source in file_of(options.target), options.suppress:
        if options.log and source and same_file(options.log, source):
            raise UsageError(f"--log {options.log} would overwrite an input")
    settings = functools.partial(
        Settings, plan=plan, check=check, suppressions=suppressions, log=options.log
    )
    if names_scenario(options.target):
        return _from_scenario(options, settings, reruns, verifies)
    return _from_program(options, settings)


def suppressions_of(options: Options) -> Sequence[Suppression]:
    return read_suppressions(options.suppress) if options.suppress else ()


def is_deps_file(target: str) -> bool:
    if names_scenario(target) or not Path(target).is_file():
        return False
    start = read_start(target)
    first_line = start.partition("\n")[0]
    if re.match(r'\{\s*"event"\s*:', first_line):
        raise UsageError(f"{target} is a log: `tmr export --format program` makes a target of it")
    if re.search(r'"op"\s*:', first_line[:4096]) and '"tasks"' not in first_line:
        return False
    return (
        ".json" in Path(target).suffixes
        or re.search(r'"(tasks|edges)"\s*:\s*\[', start) is not None
    )


def _from_scenario(
    options: Options, settings: Callable[[Config], Settings], reruns: bool, verifies: bool
) -> Target:
    scenario = find_scenario(options.target)
    cases = cases_of(scenario)
    case = options.case or next(iter(cases))
    if case not in cases:
        raise UsageError(f"{options.target} has no case {case!r}: choose from {', '.join(cases)}")
    config = _configure(config_of(scenario, case), options)
    with blaming(f"make_args failed for the case {case}"):
        args = args_of(scenario, case)
        source = Snapshot(args) if reruns else args
    with blaming("the reference failed"):
        expected = expected_for(scenario, args) if verifies else None
    title = f"{options.target} ({case})" if scenario.cases else options.target
    has_reference = bool(scenario.reference or scenario.verify)
    new_script = functools.partial(_scenario_script, options.target, source, expected)
    return Target(title, new_script, settings(config), has_reference)


def _scenario_script(
    target: str, args: Snapshot | tuple[Any, ...], expected: tuple[Any, ...] | None
) -> Script:
    """Goes by the scenario's name, so that another process can load it, lambdas and all."""
    scenario = find_scenario(target)
    fresh = args.fresh() if isinstance(args, Snapshot) else args  # bare ones serve for one run
    return PythonScript(scenario.orchestration, fresh, verifiers_of(scenario, expected))


def _from_program(options: Options, settings: Callable[[Config], Settings]) -> Target:
    path = Path(options.target)
    if not path.exists():
        similar = difflib.get_close_matches(options.target, EXAMPLES, n=1)
        hint = f"did you mean {similar[0]}?" if similar else "`tmr list` names the examples"
        raise UsageError(f"{options.target}: there is no such file or example; {hint}")
    if is_deps_file(options.target):
        raise UsageError(f"{path} records no scopes or outputs, so it serves only check and why")
    if options.case:
        raise UsageError(f"{path} is a program file, which has no cases")
    program = read_program(path, lambda config: _configure(config, options))
    new_script = functools.partial(CallScript, program.name or path.name, program.calls)
    title = f"{path} ({program.note})" if program.note else str(path)
    return Target(title, new_script, settings(program.config), has_reference=False)


def _configure(config: Config, options: Options) -> Config:
    rules = PROFILES[options.profile] if options.profile else {}
    try:
        return attrs.evolve(config, **rules | options.overrides())
    except ValueError as error:
        raise UsageError(f"{error} (set by an option, or by a PTO2_RING_* variable)") from None
