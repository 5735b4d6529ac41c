"""Settings that apply only to some targets."""

import fnmatch
import glob
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tmr_orchestrations.targets.scenarios import split

Override = Mapping[str, Any]  # keywords, and under ``match`` the patterns of its targets


def applies(override: Override, target: str) -> bool:
    """A pattern may name the target, its file, or a folder that holds it."""
    file, scene = split(target)
    path = Path(os.path.relpath(file))
    names = [f"{path}:{scene}", str(path), *map(str, path.parents)]
    return any(fnmatch.filter(names, os.path.relpath(pattern)) for pattern in patterns(override))


def settings_for(target: str, overrides: Sequence[Override]) -> dict[str, Any]:
    """The later of two wins. What is given for one target by its name must all be of use to it."""
    settings: dict[str, Any] = {}
    for override in (each for each in overrides if applies(each, target)):
        settings |= {name: value for name, value in override.items() if name != "match"}
        if not any(glob.has_magic(p) or Path(p).is_dir() for p in patterns(override)):
            settings |= {"shares_assumptions": False} if "assume" in override else {}
            settings |= {"is_one_of_many": False} if "data" in override else {}
    return settings


def patterns(override: Override) -> Sequence[str]:
    return [override["match"]] if isinstance(override["match"], str) else override["match"]
