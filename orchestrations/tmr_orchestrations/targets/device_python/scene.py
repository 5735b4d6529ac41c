"""Reads a scene test: a class with a ``CALLABLE``, ``CASES`` and ``generate_args``."""

import importlib
import importlib.util
import os
import re
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from tmr_orchestrations.targets.data import Data
from tmr_orchestrations.targets.device_python import stand_ins
from tmr_orchestrations.targets.device_python.chip_run import ChipRun, Given, Unusable, chip_run
from tmr_orchestrations.targets.device_python.host import launches_of
from tmr_orchestrations.targets.device_python.inputs import Inputs
from tmr_runtime.base.config import RING_SETTINGS

_ROOT_MARKS = "simpler_setup", ".git", "pyproject.toml"


def read(file: str, class_name: str, case_name: str, supplied: str) -> list[ChipRun]:
    scene = _choose_scene(_import(Path(file).resolve()), class_name)
    cases = {str(case["name"]): case for case in scene.CASES} or {"default": {}}
    # By default simpler runs only the cases that are not manual, and the others may not even fit.
    case_name = case_name or min(cases, key=lambda n: _is_manual(cases[n], _platform(cases[n])))
    if case_name not in cases:
        raise Unusable(f"there is no case {case_name!r}: choose from {', '.join(cases)}")
    if not hasattr(scene, "generate_args"):
        raise Unusable(f"{scene.__name__} has no generate_args to give a run: write a manifest")
    variables = {
        name: str(value) for name, value in (getattr(scene, "RUNTIME_ENV", None) or {}).items()
    }
    os.environ.update(variables)
    case, inputs, (_, data, is_one_of_many) = cases[case_name], Inputs(), Given.read(supplied)
    given = inputs.generate(lambda: scene().generate_args(case.get("params") or {}), Path(file))
    names = [spec.name for spec in given.specs]
    if twice := [name for name in names if names.count(name) > 1]:
        raise Unusable(f"generate_args gives two arguments the name {twice[0]!r}")
    given.specs = [
        _from_file(spec, data, inputs) if spec.name in data else spec for spec in given.specs
    ]
    config, limits = case.get("config") or {}, data.unused(names, is_one_of_many)
    common = {
        "runtime": scene.tmr_runtime,
        "platform": _platform(case),
        "ring_sizes": _ring_sizes(config.get("runtime_env") or {}, variables),
    }

    def run_of(title: str, chip: Any, arguments: dict[str, Any]) -> ChipRun:
        tables = Path(file).resolve().parent, chip["orchestration"], chip.get("incores") or ()
        run = chip_run(title, *tables, arguments=arguments, limits=[*limits], **common)
        if hasattr(scene, "compare_outputs"):  # which may well leave out an output's padding
            run.directions = ["partial" if way == "out" else way for way in run.directions]
        return run

    if "callables" in scene.CALLABLE:
        launches = launches_of(scene.CALLABLE, given, config, inputs)
        if len(launches) > 1:
            limits.append("what the other runs do: each chip's run is checked alone")
        return [
            run_of(f"{case_name}, chip {number}", launch.chip, launch.arguments({}))
            for number, launch in enumerate(launches)
        ]
    arguments = {
        name: stand_ins.scalar_word(value)
        if isinstance(spec, stand_ins.Scalar)
        else inputs.spec(name, value)
        for spec in given.specs
        for name, value in [spec]
    }
    return [run_of(case_name, scene.CALLABLE, arguments)]


def _platform(case: Any) -> str:
    """The hardware where the case allows it, since that is where it has to be right."""
    platforms = list(map(str, case.get("platforms") or ["a2a3"]))
    return min(platforms, key=lambda name: (name.endswith("sim"), _is_manual(case, name)))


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


def _from_file(spec: Any, data: Data, inputs: Inputs) -> Any:
    name, value = spec
    if not isinstance(spec, stand_ins.Scalar):
        return spec._replace(value=inputs.from_file(data, name, value))
    return spec._replace(value=type(value)(data.fitted(name, (), np.asarray(value).dtype).item()))


def contents(file: str) -> dict[str, list[str]]:
    scenes = _scenes_in(_import(Path(file).resolve()))
    return {name: [str(case["name"]) for case in scene.CASES] for name, scene in scenes.items()}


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
