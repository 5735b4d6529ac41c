"""Loads a target for a command that takes just one program, and must run it."""

from tmr_actors.emulator import Settings
from tmr_actors.programs.protocol import Program
from tmr_orchestrations.targets import deps_files
from tmr_orchestrations.targets.loading import Target, load
from tmr_orchestrations.targets.options import Options, UsageError


def load_one(target: Target, options: Options) -> tuple[Program, Settings, list[str]]:
    """The last is a note for the user, if the target has other chips."""
    if deps_files.claims(target):
        raise UsageError(f"{target} has edges, but not the calls that made them: give its source")
    (program, settings), *others = load(target, options, check=True)
    return program, settings, [f"this is {program.title}; --chip N picks another"] * bool(others)
