"""A target written for simpler: a scene test, ``test_x.py[:Class]``, or a ``Worker``'s script."""

import re

from tmr_orchestrations.targets.device_python.asking import ask, given, programs_of
from tmr_orchestrations.targets.options import Loaded, Options, OtherPlatform, UsageError
from tmr_orchestrations.targets.scenarios import split

_SCENE = re.compile(rb"\b(from|import)\s+simpler(_setup)?\b|^@scene_test\b", re.MULTILINE)
_SCRIPT = re.compile(rb"\bWorker\(\s*level\s*=\s*3\b")
_SCENARIO = re.compile(rb"\b(from|import)\s+tmr_orchestrations\b")


def claims(target: str) -> bool:
    path = split(target)[0]
    text = path.read_bytes() if path.suffix == ".py" and path.is_file() else b""
    return bool(_SCENE.search(text)) and not _SCENARIO.search(text)


def is_script(text: bytes) -> bool:
    return b"__main__" in text and b"@scene_test" not in text and bool(_SCRIPT.search(text))


def load(target: str, options: Options) -> Loaded:
    path, name = split(target)
    if is_script(path.read_bytes()):
        if options.data and not options.is_one_of_many:
            raise UsageError(f"{path} makes its own tensors, so it takes no --data")
        runs = ask("script.read", target, options, str(path), options.case or "", given(options))
    else:
        runs = ask(
            "scene.read", target, options, str(path), name, options.case or "", given(options)
        )
    return programs_of(runs, target, options)


def contents(target: str, options: Options) -> dict[str, list[str]]:
    """The cases of each scene in the target's file, by its class."""
    if is_script(split(target)[0].read_bytes()):
        return {"__main__": []}
    held = ask("scene.contents", target, options, str(split(target)[0]), options.platform or "")
    if options.platform and not held:
        raise OtherPlatform(f"{target} has no case for {options.platform}")
    return dict(held)
