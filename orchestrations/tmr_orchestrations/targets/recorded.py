"""Targets that record a run: a ``deps.json``, which is only read, and a program file."""

import difflib
import os
import re
from pathlib import Path
from typing import TypeGuard

from tmr_actors.cpp.orchestration.description import SUFFIXES
from tmr_actors.programs.recorded import RecordedProgram
from tmr_orchestrations.examples import EXAMPLES
from tmr_orchestrations.targets import scenarios
from tmr_orchestrations.targets.options import Loaded, Options, UsageError
from tmr_runtime.formats.files import PathLike, read_start
from tmr_runtime.formats.program.reading import read_program

_OTHERS = ".toml", *SUFFIXES


def is_deps_file(target: object) -> TypeGuard[PathLike]:
    """Raises ``UsageError`` for a log, which people take for a target too."""
    if not isinstance(target, str | os.PathLike) or scenarios.claims(str(target)):
        return False
    if not (path := Path(target)).is_file() or path.suffix.lower() in _OTHERS:
        return False
    start = read_start(path)
    first_line = start.partition("\n")[0]
    if re.match(r'\{\s*"event"\s*:', first_line):
        raise UsageError(f"{target} is a log: `tmr export --format program` makes a target of it")
    if re.search(r'"op"\s*:', first_line[:4096]) and '"tasks"' not in first_line:
        return False
    return ".json" in path.suffixes or re.search(r'"(tasks|edges)"\s*:\s*\[', start) is not None


_OF_KERNELS = "not_compiled", "simulator_branch"


def load(target: str, options: Options) -> Loaded:
    path = Path(target)
    if not path.exists():
        similar = difflib.get_close_matches(target, EXAMPLES, n=1)
        hint = f"did you mean {similar[0]}?" if similar else "`tmr list` names the examples"
        raise UsageError(f"{target}: there is no such file or example; {hint}")
    if is_deps_file(target):
        raise UsageError(f"{path} records no scopes or outputs, so it serves only check and why")
    if options.case:
        raise UsageError(f"{path} is a program file, which has no cases")
    options.refuse_cpp_options(target)
    file = read_program(path, options.configure)
    header = file.header
    names = header.name or path.name, f"{path} ({header.note})" if header.note else str(path)
    seen = {} if options.declared else file.observations
    gaps = [gap for gap in header.gaps if not (options.declared and gap.cause in _OF_KERNELS)]
    program = RecordedProgram(
        *names, file.calls, seen, header.assumptions, header.stopped, gaps, file.launches
    )
    return [(program, file.config)]
