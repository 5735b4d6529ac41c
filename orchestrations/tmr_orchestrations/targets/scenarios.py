"""Finds the scenario that a target names, among the examples or in a user's file."""

import contextlib
import functools
import importlib
import importlib.util
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

from tmr_orchestrations.cli.options import UsageError
from tmr_orchestrations.examples import EXAMPLES
from tmr_orchestrations.scenario import Scenario


def names_scenario(target: str) -> bool:
    return target in EXAMPLES or _split(target)[0].suffix == ".py"


def file_of(target: str) -> Path:
    return _split(target)[0]


@functools.cache
def find_scenario(target: str) -> Scenario:
    path, name = _split(target)
    if target in EXAMPLES:
        module = importlib.import_module(f"tmr_orchestrations.examples.{EXAMPLES[target]}")
    elif path.is_file():
        with blaming(f"{path} cannot be loaded"):
            module = _import_file(path.resolve())
    else:
        raise UsageError(f"{path}: there is no such file")
    found = {key: value for key, value in vars(module).items() if isinstance(value, Scenario)}
    if name in found or (not name and len(found) == 1):
        return found[name or next(iter(found))]
    if not found:
        raise UsageError(
            f"{path} holds no Scenario: add `scenario = Scenario(orchestration, make_args)`"
        )
    problem = f"has no Scenario named {name!r}" if name else "holds several scenarios"
    raise UsageError(f"{path} {problem}: choose from {', '.join(f'{path}:{key}' for key in found)}")


@contextlib.contextmanager
def blaming(what: str) -> Iterator[None]:
    """Turn an exception in the user's set-up code into one line that says where it was raised."""
    try:
        yield
    except (Exception, SystemExit) as error:
        raise UsageError(f"{what}: {type(error).__name__}: {error}{raised_at(error)}") from error


def raised_at(error: BaseException) -> str:
    """`` (at file:line)``: the innermost line of the traceback that is no library's."""
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        file, module = Path(frame.f_code.co_filename), str(frame.f_globals.get("__name__"))
        ours = module.startswith("tmr_") and ".examples." not in module
        library = "site-packages" in file.parts or module.split(".")[0] in sys.stdlib_module_names
        if not (ours or library) and file.suffix == ".py":
            return f" (at {file.name}:{line})"
    return ""


def _split(target: str) -> tuple[Path, str]:
    file, _, name = target.rpartition(":")
    return (Path(file), name) if file.endswith(".py") else (Path(target), "")


def _import_file(path: Path) -> ModuleType:
    """Import it as its neighbours would: with its folder, or its package's, on the path."""
    root, parts = path.parent, [path.stem]
    while (root / "__init__.py").exists() and root.name.isidentifier():
        root, parts = root.parent, [root.name, *parts]
    sys.path.append(str(root))  # last, so that a file named like a library cannot replace it
    name = ".".join(parts)
    if len(parts) == 1 and (name in sys.modules or name in sys.stdlib_module_names or "." in name):
        name = f"scenario_{name.replace('.', '_')}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
