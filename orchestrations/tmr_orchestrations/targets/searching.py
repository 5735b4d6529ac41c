"""Finds the targets in a folder, by how their text looks. Nothing is imported or parsed.

So a broken target is still found, and is then reported instead of being passed over.
"""

import fnmatch
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NoReturn

from tmr_orchestrations.examples import EXAMPLES
from tmr_orchestrations.targets import pypto, scenes
from tmr_orchestrations.targets.options import UsageError
from tmr_runtime.base.errors import FormatError
from tmr_runtime.formats.files import PathLike, read_start

_SCENE = re.compile(rb"(?m)^@(\w+\.)*scene_test\b")
# One that is made inside a test function is not a target, unless the function returns it.
_SCENARIO = re.compile(rb"(?m)(^\w[^=\n]*=|\breturn)[\s(]*(\w+\.)*Scenario\(")
_LOOKS = {
    ".toml": r"""(?m)^[ \t]*(\[\[\s*tensors\b|tensors\s*=|source\s*=\s*["'].*\.c\w*["'])""",
    ".jsonl": r'\A(?!\{\s*"event"\s*:).*"op"\s*:',  # a program file, and not a log
    ".json": r'"(edges|tasks|tensors)"\s*:\s*\[\s*\{[^{}]*"(pred|kernel_ids|args|tensor_id)"',
}
_ENVIRONMENT_MARKS = "pyvenv.cfg", "conda-meta"


def find_targets(target: PathLike, exclude: Sequence[str] = ()) -> list[str]:
    """The targets under a folder, in order of their paths. Anything else is its own one target.

    Args:
        exclude: patterns such as ``build`` or ``tests/slow/*``, for files and folders to leave out.
            Each is tried on a name, and on a path from the working folder.

    Raises:
        UsageError: the folder holds no target.
        OSError: it cannot be read.
    """
    name = os.fspath(target)
    if name in EXAMPLES or not os.path.isdir(name) or pypto.claims(name):  # noqa: PTH112
        return [name]
    if found := sorted(_search(name, [exclude] if isinstance(exclude, str) else exclude)):
        return [f"./{path}" if str(path) in EXAMPLES else str(path) for path in found]
    kinds = "manifest, scene test, PyPTO folder, scenario, program file or deps.json"
    raise UsageError(f"{name} holds no {kinds}{' that is not excluded' if exclude else ''}")


def _search(top: str, exclude: Sequence[str]) -> Iterator[Path]:
    globs = [os.path.relpath(glob) for glob in exclude if glob]

    def is_wanted(path: Path) -> bool:
        names = path.name, os.path.relpath(path)
        matches = (fnmatch.fnmatch(name, glob) for name in names for glob in globs)
        return not path.name.startswith(".") and not any(matches)

    for folder, folders, files in os.walk(top, onerror=_raise):
        is_built = pypto.claims(folder)
        if is_built or any(mark in files + folders for mark in _ENVIRONMENT_MARKS):
            yield from ([Path(folder)] if is_built else [])
            folders.clear()
        else:
            paths = (Path(folder, name) for name in files)
            yield from (path for path in paths if is_wanted(path) and _is_target(path))
            folders[:] = [name for name in folders if is_wanted(Path(folder, name))]


def _is_target(path: Path) -> bool:
    name = path.name.lower().removesuffix(".gz")
    if not path.is_file():
        return False
    if path.suffix == ".py":
        text = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
        is_scenario = _SCENARIO.search(text) and b"tmr_" in text
        return bool(_SCENE.search(text) or is_scenario or scenes.is_script(text))
    if name == "deps.json":
        return True
    if not (looks := _LOOKS.get(Path(name).suffix)) or name == "pyproject.toml":
        return False
    try:
        return bool(re.search(looks, read_start(path)))
    except FormatError:
        return True  # it may be one, and checking it will say what is wrong


def _raise(error: OSError) -> NoReturn:
    raise error
