"""Turns a target, which is whatever a command is pointed at, into a program and its settings."""

import os

from tmr_actors.emulator import Settings
from tmr_actors.programs.protocol import Program
from tmr_orchestrations.scenario import Scenario
from tmr_orchestrations.targets import program_files, scenarios
from tmr_orchestrations.targets.options import Options, UsageError
from tmr_runtime.base.wording import kind_of
from tmr_runtime.formats.atomic import same_file
from tmr_runtime.formats.text import PathLike

Target = PathLike | Scenario


def load(
    target: Target, options: Options, *, check: bool, reruns: bool = True, verifies: bool = True
) -> tuple[Program, Settings]:
    """A program that will have no ``reruns`` need not copy its arguments.

    Raises ``UsageError`` or ``FormatError``, before anything has run or been written.
    """
    if not isinstance(target, Scenario | str | os.PathLike):
        raise UsageError(f"a target is a name, a path or a Scenario, not {kind_of(target)}")
    target = target if isinstance(target, Scenario) else os.fspath(target)
    file = scenarios.split(target)[0] if isinstance(target, str) else None
    for source in (file, options.suppress) if isinstance(options.log, str | os.PathLike) else ():
        if source and same_file(options.log, source):
            raise UsageError(f"--log {options.log} would overwrite an input")
    if isinstance(target, Scenario) or scenarios.claims(target):
        program, config = scenarios.load(target, options, reruns, verifies)
    else:
        program, config = program_files.load(target, options)
    return program, options.settings(config, check)
