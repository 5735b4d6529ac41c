"""Turns a target, which is whatever a command is pointed at, into programs and their settings."""

import importlib.util
import os
from pathlib import Path

import attrs

from tmr_actors import CppOrchestration
from tmr_actors.analyses.entry import program_of
from tmr_actors.cpp.orchestration.description import SUFFIXES
from tmr_actors.emulator import Settings
from tmr_actors.programs.protocol import Program
from tmr_orchestrations.examples import EXAMPLES
from tmr_orchestrations.scenario import Scenario
from tmr_orchestrations.targets import manifests, pypto, recorded, scenarios, scenes
from tmr_orchestrations.targets.options import Options, UsageError
from tmr_runtime.base.sites import definition_site
from tmr_runtime.base.wording import kind_of
from tmr_runtime.formats.files import PathLike, same_file

Target = PathLike | Scenario

_CPP_KINDS = manifests, pypto, scenes
# What a C++ target may read, by way of an include, an import or a manifest.
CPP_INPUTS = *SUFFIXES, ".h", ".hpp", ".inc", ".py", ".toml", ".npy", ".pt"


def load(
    target: Target,
    options: Options,
    *,
    check: bool,
    reruns: bool = True,
    verifies: bool = True,
    report: PathLike | None = None,
) -> list[tuple[Program, Settings]]:
    """There are several only for a PyPTO folder that has several programs, and no host.

    A program that will have no ``reruns`` need not copy its arguments. A ``report`` that is to be
    written must not be one of its inputs.

    Raises ``UsageError`` or ``FormatError``, before anything has run or been written.
    """
    if not isinstance(target, Scenario | str | os.PathLike):
        raise UsageError(f"a target is a name, a path or a Scenario, not {kind_of(target)}")
    target = target if isinstance(target, Scenario) else os.fspath(target)
    options.doing(f"reading {name_of(target)}", 0, None)
    if isinstance(target, str) and (
        kind := next((k for k in _CPP_KINDS if k.claims(target)), None)
    ):
        loaded = kind.load(target, options)
    elif isinstance(target, Scenario) or scenarios.claims(target):
        loaded = scenarios.load(target, options, reruns, verifies)
    else:
        loaded = recorded.load(target, options)
    if options.chip is not None and len(loaded) > 1:
        loaded, options.chip = [options.pick(loaded)], None
    for option, output in ("--log", options.log), ("--report", report):
        _protect_inputs(option, output, target, options, loaded[0][0])
    first, *rest = [
        (program, options.settings(program, config, check)) for program, config in loaded
    ]
    return [first, *((program, attrs.evolve(settings, log=None)) for program, settings in rest)]


def _protect_inputs(
    option: str, output: object, target: str | Scenario, options: Options, program: Program
) -> None:
    if not isinstance(output, str | os.PathLike):
        return
    path, file = Path(output), scenarios.split(target)[0] if isinstance(target, str) else None
    like_an_input = path if program.source and path.suffix in CPP_INPUTS else None
    for source in file, options.suppress, program.source, like_an_input:
        if source and same_file(path, source):
            raise UsageError(f"{option} {output} would overwrite an input")


def load_one(target: Target, options: Options) -> tuple[Program, Settings, list[str]]:
    """The last is a note for the user, if the target has other programs."""
    if recorded.is_deps_file(target):
        raise UsageError(f"{target} has edges, but not the calls that made them: give its source")
    (program, settings), *others = load(target, options, check=True)
    return program, settings, [f"this is {program.title}; --chip N picks another"] if others else []


def may_hold_several(target: str) -> bool:
    return scenarios.claims(target) and not pypto.claims(target)


def cases_by_target(target: str, options: Options) -> dict[str, list[str]]:
    """This runs the file's code. Without any scenario or scene, the answer is empty."""
    held = scenes.contents(target, options) if scenes.claims(target) else scenarios.contents(target)
    if name := scenarios.split(target)[1]:
        return {target: held.get(name, [])}
    return {target if len(held) == 1 else f"{target}:{name}": held[name] for name in held}


def name_of(target: Target) -> str:
    return (
        program_of(target.orchestration, ()).name if isinstance(target, Scenario) else str(target)
    )


def file_of(target: Target) -> Path | None:
    """The file that stands for it, where nothing names a line."""
    if isinstance(target, Scenario):
        if isinstance(target.orchestration, CppOrchestration):
            return target.orchestration.source
        site = definition_site(getattr(target.orchestration, "host", target.orchestration))
        return site.file if site else None
    if module := EXAMPLES.get(str(target)):
        spec = importlib.util.find_spec(f"tmr_orchestrations.examples.{module}")
        return Path(spec.origin) if spec and spec.origin else None
    path = scenarios.split(str(target))[0]
    return next(iter(sorted(path.glob("**/kernel_config.py"))), path)
