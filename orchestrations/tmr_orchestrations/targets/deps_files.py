"""A target that is a ``deps.json``. It is the recording of a run, so it is read and never run."""

import os
import re
from pathlib import Path
from typing import TypeGuard

from tmr_actors.programs.cpp.orchestration import SUFFIXES
from tmr_orchestrations.targets import scenarios
from tmr_orchestrations.targets.options import UsageError
from tmr_runtime.formats.text import PathLike, read_start

_OTHERS = ".toml", *SUFFIXES


def claims(target: object) -> TypeGuard[PathLike]:
    """Raises ``UsageError`` for a log, which people take for a target too."""
    path = Path(target) if isinstance(target, str | os.PathLike) else None
    if (
        not path
        or scenarios.claims(str(target))
        or not path.is_file()
        or path.suffix.lower() in _OTHERS
    ):
        return False
    start = read_start(path)
    first_line = start.partition("\n")[0]
    if re.match(r'\{\s*"event"\s*:', first_line):
        raise UsageError(f"{target} is a log: `tmr export --format program` makes a target of it")
    if re.search(r'"op"\s*:', first_line[:4096]) and '"tasks"' not in first_line:
        return False
    return ".json" in path.suffixes or re.search(r'"(tasks|edges)"\s*:\s*\[', start) is not None
