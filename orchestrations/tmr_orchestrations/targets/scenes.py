"""A target that is one of simpler's scene tests: ``test_x.py``, or ``test_x.py:Class``."""

import re

from tmr_orchestrations.targets.device_python.asking import ask, given, programs_of
from tmr_orchestrations.targets.options import Loaded, Options
from tmr_orchestrations.targets.scenarios import split

_SCENE = re.compile(rb"\b(from|import)\s+simpler(_setup)?\b|^@scene_test\b", re.MULTILINE)
_SCENARIO = re.compile(rb"\b(from|import)\s+tmr_orchestrations\b")


def claims(target: str) -> bool:
    path = split(target)[0]
    text = path.read_bytes() if path.suffix == ".py" and path.is_file() else b""
    return bool(_SCENE.search(text)) and not _SCENARIO.search(text)


def load(target: str, options: Options) -> Loaded:
    path, name = split(target)
    runs = ask("scene.read", target, options, str(path), name, options.case or "", given(options))
    return programs_of(runs, target, options)


def contents(target: str, options: Options) -> dict[str, list[str]]:
    """The cases of each scene in the target's file, by its class."""
    return dict(ask("scene.contents", target, options, str(split(target)[0])))
