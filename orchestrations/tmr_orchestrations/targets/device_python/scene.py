"""Reads a scene test: a class with a ``CALLABLE``, ``CASES`` and ``generate_args``."""

import contextlib
import functools
import importlib.util
import io
import os
import pickle
import re
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from tmr_actors.programs.protocol import Tolerance, WrongElements
from tmr_orchestrations.targets.data import Data, as_array, like
from tmr_orchestrations.targets.device_python import rehearsal, stand_ins
from tmr_orchestrations.targets.device_python.chip_run import (
    ChipRun,
    Given,
    Golden,
    Unusable,
    chip_run,
)
from tmr_orchestrations.targets.device_python.host import HostStandIn
from tmr_orchestrations.targets.device_python.inputs import Inputs
from tmr_runtime.base.config import RING_SETTINGS
from tmr_runtime.findings.finding import explain

_ROOT_MARKS = "simpler_setup", ".git", "pyproject.toml"


class _Case:
    """One case of a scene, with its arguments."""

    def __init__(self, file: str, class_name: str, name: str, supplied: str) -> None:
        kind = _choose_scene(_import(Path(file).resolve()), class_name)
        cases = {str(case["name"]): case for case in kind.CASES} or {"default": {}}
        given = self.given = Given.read(supplied)
        self.name = name or min(cases, key=lambda n: _rank(cases[n], given.platform))
        if self.name not in cases:
            raise Unusable(f"there is no case {name!r}: choose from {', '.join(cases)}")
        if not hasattr(kind, "generate_args"):
            raise Unusable(f"{kind.__name__} has no generate_args to give a run: write a manifest")
        variables = getattr(kind, "RUNTIME_ENV", None) or {}
        self.variables = {name: str(value) for name, value in variables.items()}
        os.environ.update(self.variables)
        self.scene, self.table = kind(), cases[self.name]
        self.platform = _platform(self.table, given.platform)
        self.params, self.inputs = self.table.get("params") or {}, Inputs(given.most_compared)
        self.args = self.inputs.generate_all(
            lambda: self.scene.generate_args(self.params),
            Path(file),
            lambda args: (spec.value for spec in args.specs),
        )
        names, seen = [spec.name for spec in self.args.specs], set[int]()
        for place, spec in enumerate(self.args.specs):  # a host tells its tensors apart by identity
            if id(spec.value) in seen and getattr(spec.value, "ndim", 0) > 0:
                self.args.specs[place] = spec._replace(value=spec.value[...])
            seen.add(id(spec.value))
        if twice := [name for name in names if names.count(name) > 1]:
            raise Unusable(f"generate_args gives two arguments the name {twice[0]!r}")
        self.args.specs = [_supplied(spec, given.data, self.inputs) for spec in self.args.specs]
        self.limits = given.data.unused(names, given.is_one_of_many)

    @property
    def has_own_comparison(self) -> bool:
        usual = stand_ins.SceneTestCase.compare_outputs
        return getattr(type(self.scene), "compare_outputs", usual) is not usual

    @property
    def has_golden(self) -> bool:
        is_skipped = self.table.get("skip_golden", getattr(self.scene, "SKIP_GOLDEN", False))
        return hasattr(self.scene, "compute_golden") and not is_skipped

    def outputs(self) -> list[str]:
        if "callables" in self.scene.CALLABLE:
            return list(self.args.tensor_names())
        signature = self.scene.CALLABLE["orchestration"].get("signature") or ()
        return stand_ins.chip_arguments(self.args, signature)[1]

    def golden_args(self) -> Any:
        wanted = self.args.clone()
        self.scene.compute_golden(wanted, self.params)
        return wanted

    def golden(self, words: tuple[str, ...]) -> Golden:
        if not self.inputs.is_whole:
            return Golden()
        tolerance = Tolerance(*(getattr(self.scene, name, 1e-5) for name in ("RTOL", "ATOL")))
        if self.has_own_comparison:
            return Golden({}, tolerance, words)
        wanted = self.golden_args()
        return Golden({name: as_array(getattr(wanted, name)) for name in self.outputs()}, tolerance)


def compare(results: str, *words: str) -> Exception | None:
    """What the scene's own comparison says of the arrays that are pickled in a file."""
    case, arrays = _Case(*words), pickle.loads(Path(results).read_bytes())
    wanted, outputs = case.golden_args(), case.outputs()
    case.args.specs = [
        spec._replace(value=like(arrays[spec.name], spec.value)) if spec.name in arrays else spec
        for spec in case.args.specs
    ]
    try:
        with contextlib.redirect_stdout(io.StringIO()):  # its figures are for a device's run
            case.scene.compare_outputs(case.args, wanted, outputs, case.params)
    except WrongElements as wrong:
        return wrong.with_traceback(None)
    except Exception as error:
        return AssertionError(f"compare_outputs fails: {explain(error)}")
    return None


def read(*words: str) -> list[ChipRun]:
    """Takes a file, a class, a case, and what the user has supplied."""
    case = _Case(*words)
    scene, given, inputs, limits = case.scene, case.args, case.inputs, case.limits
    file, case_name, config = words[0], case.name, case.table.get("config") or {}
    common = {
        "runtime": scene.tmr_runtime,
        "platform": case.platform,
        "ring_sizes": _ring_sizes(config.get("runtime_env") or {}, case.variables),
    }

    def run_of(title: str, chip: Any, arguments: dict[str, Any]) -> ChipRun:
        tables = Path(file).resolve().parent, chip["orchestration"], chip.get("incores") or ()
        run = chip_run(title, *tables, arguments=arguments, limits=[*limits], **common)
        if case.has_own_comparison:
            run.allow_padding()
        return run

    if "callables" in scene.CALLABLE:
        return [_with_host(case, words, lambda chip: run_of(chip["name"], chip, {}))]
    arguments = {
        name: stand_ins.scalar_word(value)
        if isinstance(spec, stand_ins.Scalar)
        else inputs.spec(name, value)
        for spec in given.specs
        for name, value in [spec]
    }
    run = run_of(case_name, scene.CALLABLE, arguments)
    if case.has_golden:
        run.add_golden(lambda: case.golden(words))
    return [run]


def _with_host(case: _Case, words: tuple[str, ...], run_of: Callable[[Any], ChipRun]) -> ChipRun:
    table, config = case.scene.CALLABLE, case.table.get("config") or {}
    callables = SimpleNamespace(keep=lambda *_: None)
    for entry in table["callables"]:
        signature = entry.get("orchestration", {}).get("signature", [])
        vars(callables).update({entry["name"]: entry, f"{entry['name']}_sig": signature})
    code_named = functools.cache(lambda name: run_of(getattr(callables, name)))
    named = {name: getattr(case.args, name) for name in case.args.tensor_names()}
    chips = config.get("device_count")
    host = HostStandIn(named, case.inputs, lambda chip: code_named(chip["name"]), chips)
    own = stand_ins.CallConfig(**config)
    host.follow(lambda: table["orchestration"](host, callables, case.args, own))
    run, plan = host.as_one(case.name), host.planner.plan
    if case.has_golden:
        plan.returned = [host.tensors.view_of(value, name).buffer for name, value in named.items()]
        run.add_golden(lambda: case.golden(words))
    if rehearsal.has_functions(plan):
        rehearsal.rehearse(run, case.given)
    failure, limits = rehearsal.settle_functions(plan)
    run.limits += limits
    if failure:
        run.golden = Golden(failure=failure)
    return run


def _platform(case: Any, wanted: str) -> str:
    """The hardware where the case allows it, since that is where it has to be right."""
    return min(
        map(str, case.get("platforms") or [wanted or "a2a3"]),
        key=lambda name: (not name.startswith(wanted), "sim" in name, _is_manual(case, name)),
    )


def _rank(case: Any, wanted: str) -> tuple[bool, bool]:
    """By default simpler runs only the cases that are not manual, and the others may not fit."""
    platform = _platform(case, wanted)
    return not platform.startswith(wanted), _is_manual(case, platform)


def _is_manual(case: Any, platform: str) -> bool:
    manual = case.get("manual")
    if isinstance(manual, str | list | tuple | set | frozenset):
        return platform in ([manual] if isinstance(manual, str) else manual)
    return bool(manual)


def _ring_sizes(own: dict[str, Any], variables: dict[str, str]) -> list[dict[str, Any]]:
    """The device ignores a variable that is not plain numbers."""
    by_variable: dict[str, Any] = {}
    for name in RING_SETTINGS:
        text = variables.get(f"PTO2_RING_{name.upper()}", "").replace(" ", "")
        if re.fullmatch(r"[0-9]+((,[0-9]+){3})?", text):
            by_variable[name] = list(map(int, text.split(","))) if "," in text else int(text)
    return [by_variable, {name: own.get(f"ring_{name}") for name in RING_SETTINGS}]


def _supplied(spec: Any, data: Data, inputs: Inputs) -> Any:
    name, value = spec
    if name not in data:
        return spec
    if not isinstance(spec, stand_ins.Scalar):
        return spec._replace(value=inputs.from_file(data, name, value))
    return spec._replace(value=type(value)(data.fitted(name, (), np.asarray(value).dtype).item()))


def contents(file: str, platform: str) -> dict[str, list[str]]:
    """A scene that has no case for the platform is left out."""
    found = {}
    for name, scene in _scenes_in(_import(Path(file).resolve())).items():
        cases = [str(case["name"]) for case in scene.CASES if not _rank(case, platform)[0]]
        if cases or not scene.CASES:
            found[name] = cases
    return found


def _import(path: Path) -> ModuleType:
    """Under its dotted name from the checkout's root, since some import their siblings."""
    marked = (up for mark in _ROOT_MARKS for up in path.parents if (up / mark).exists())
    outside_packages = (up for up in path.parents if not (up / "__init__.py").exists())
    root = next(marked, None) or next(outside_packages)
    parts = path.relative_to(root).with_suffix("").parts
    sys.path[:0] = [str(root), str(path.parent)]
    stand_ins.install()
    if any("." in part for part in parts):
        parts = (path.stem.replace(".", "_"),)
    spec = importlib.util.spec_from_file_location(".".join(parts), path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _scenes_in(module: ModuleType) -> dict[str, Any]:
    return {
        key: value
        for key, value in vars(module).items()
        if isinstance(value, type) and hasattr(value, "tmr_level")
        if value.__module__ == module.__name__
    }


def _choose_scene(module: ModuleType, name: str) -> Any:
    scenes = _scenes_in(module)
    if name in scenes or (not name and len(scenes) == 1):
        return scenes[name or next(iter(scenes))]
    if not scenes:
        raise Unusable("it has no class that is decorated with @scene_test")
    problem = f"it has no scene named {name!r}" if name else "it holds several scenes"
    file = Path(str(module.__file__)).name
    raise Unusable(f"{problem}: choose from {', '.join(f'{file}:{key}' for key in scenes)}")
