"""A target that is a scenario: the object itself, an example's name, or ``file.py[:name]``."""

import contextlib
import importlib
import importlib.util
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from tmr_actors import CppOrchestration
from tmr_actors.analyses.entry import program_of
from tmr_actors.cpp.orchestration.program import CppProgram
from tmr_actors.programs.protocol import FunctionProgram
from tmr_orchestrations.examples import EXAMPLES
from tmr_orchestrations.scenario import Scenario, args_of, cases_of, config_of
from tmr_orchestrations.targets.data import Data
from tmr_orchestrations.targets.options import Loaded, Options, UsageError, with_options
from tmr_orchestrations.verification import add_verifiers, expected_for
from tmr_runtime.base.sites import raised_at
from tmr_runtime.memory.externals import Snapshot


def claims(target: str) -> bool:
    return target in EXAMPLES or split(target)[0].suffix == ".py"


def list_examples() -> dict[str, list[str]]:
    """The bundled examples, each with its cases, the default one first."""
    return {name: list(cases_of(find_scenario(name))) for name in EXAMPLES}


def load(target: str | Scenario, options: Options, reruns: bool, verifies: bool) -> Loaded:
    scenario = find_scenario(target)
    name = target if isinstance(target, str) else program_of(scenario.orchestration, ()).name
    cases = cases_of(scenario)
    case = options.case or next(iter(cases))
    if case not in cases:
        raise UsageError(f"{name} has no case {case!r}: choose from {', '.join(cases)}")
    config = options.configure(config_of(scenario, case))
    with blaming(f"make_args failed for the case {case}"):
        args = args_of(scenario, case)
    limits = []
    if not isinstance(scenario.orchestration, CppOrchestration):
        options.refuse_cpp_options(name)
    elif options.data:
        data, names = Data(options.data), CppProgram(scenario.orchestration, ()).names_of(args)
        args = tuple(_from_data(data, *each) for each in zip(names, args, strict=True))
        limits = data.unused(names, options.is_one_of_many)
    with blaming(f"make_args failed for the case {case}"):
        source = Snapshot(args) if reruns else args
    with blaming("the reference failed"):
        expected = expected_for(scenario, args) if verifies else None
    program = _program(target, source, expected, verifies, options.for_cpp, scenario)
    program.limits = limits
    program.title = f"{name} ({case})" if scenario.cases else name
    return [(program, config)]


def _from_data(data: Data, name: str, value: Any) -> Any:
    if name not in data:
        return value
    array = data.fitted(name, np.shape(value), np.asarray(value).dtype)
    return array.copy() if isinstance(value, np.ndarray) else array.item()


def _program(
    target: str | Scenario,
    args: Any,
    expected: Any,
    verifies: bool,
    for_cpp: dict[str, Any],
    found: Scenario | None = None,
) -> FunctionProgram:
    scenario = found or find_scenario(target)
    orchestration = scenario.orchestration
    if isinstance(orchestration, CppOrchestration):
        orchestration = with_options(orchestration, for_cpp)
    program = program_of(orchestration, args)
    if verifies:
        add_verifiers(program, scenario, expected)
    # It is pickled by its target's name, so that another process can load it, lambdas and all.
    program.recipe = _program, (target, args, expected, verifies, for_cpp)
    return program


def contents(target: str) -> dict[str, list[str]]:
    """The cases of each scenario in the target's file, by its variable."""
    return {name: list(scenario.cases or ()) for name, scenario in _scenarios_in(target).items()}


def _scenarios_in(target: str) -> dict[str, Scenario]:
    """A file is read afresh each time, so that a notebook always checks its latest edit."""
    path = split(target)[0]
    if target in EXAMPLES:
        module = importlib.import_module(f"tmr_orchestrations.examples.{EXAMPLES[target]}")
    elif path.is_file():
        with blaming(f"{path} cannot be loaded"):
            module = _import_file(path.resolve())
    else:
        raise UsageError(f"{path}: there is no such file")
    return {key: value for key, value in vars(module).items() if isinstance(value, Scenario)}


def find_scenario(target: str | Scenario) -> Scenario:
    if isinstance(target, Scenario):
        return target
    (path, name), found = split(target), _scenarios_in(target)
    if name in found or (not name and len(found) == 1):
        return found[name or next(iter(found))]
    if not found:
        advice = "add `scenario = Scenario(orchestration, make_args)`"
        raise UsageError(f"{path} holds no Scenario: {advice}")
    problem = f"has no Scenario named {name!r}" if name else "holds several scenarios"
    raise UsageError(f"{path} {problem}: choose from {', '.join(f'{path}:{key}' for key in found)}")


@contextlib.contextmanager
def blaming(what: str) -> Iterator[None]:
    """Turn an exception in the user's set-up code into one line that says where it was raised."""
    try:
        yield
    except (Exception, SystemExit) as error:
        raise UsageError(f"{what}: {type(error).__name__}: {error}{raised_at(error)}") from error


def split(target: str) -> tuple[Path, str]:
    file, _, name = target.rpartition(":")
    return (Path(file), name) if file.endswith(".py") else (Path(target), "")


def _import_file(path: Path) -> ModuleType:
    """Import it as its neighbours would: with its folder, or its package's, on the path."""
    root, parts = path.parent, [path.stem]
    while (root / "__init__.py").exists() and root.name.isidentifier():
        root, parts = root.parent, [root.name, *parts]
    sys.path.append(str(root))  # last, so that a file named like a library cannot replace it
    name = ".".join(parts)
    is_taken = name in sys.modules and getattr(sys.modules[name], "__file__", "") != str(path)
    if len(parts) == 1 and (is_taken or name in sys.stdlib_module_names or "." in name):
        name = f"scenario_{name.replace('.', '_')}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    # Not by the loader, whose cached bytecode misses an edit within the same second.
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module
