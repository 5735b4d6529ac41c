"""Reads a PyPTO build folder. Its arguments come from the first of three places that has them."""

import importlib
import importlib.util
import json
import runpy
import sys
from pathlib import Path
from typing import Any

import attrs

from tmr_actors.programs.cpp.scalars import as_word
from tmr_orchestrations.targets.device_python import stand_ins
from tmr_orchestrations.targets.device_python.chip_run import ChipRun, Unusable, chip_run
from tmr_orchestrations.targets.device_python.inputs import Inputs
from tmr_runtime.formats.text import read_text
from tmr_runtime.memory.sparse import TensorSpec
from tmr_runtime.tensors.dtypes import as_dtype, exactly

_DTYPES = {"fp32": "float32", "fp16": "float16", "index": "int64", "fp4": "fp4e2m1"}


def read(target: str, assumed: str) -> list[ChipRun]:
    top = Path(target).resolve()
    stand_ins.install()
    if (top / "kernel_config.py").exists():
        return [_run(top, "", json.loads(assumed))]
    folders = sorted(config.parent for config in top.glob("next_levels/*/kernel_config.py"))
    runs = [_run(f, f"{f.name}, chip {n}", json.loads(assumed)) for n, f in enumerate(folders)]
    for run in runs:
        run.limits.append("what the other programs do: each chip's run is checked alone")
    return runs


def _run(folder: Path, title: str, assumed: dict[str, float]) -> ChipRun:
    tables = runpy.run_path(str(folder / "kernel_config.py"))
    if "ORCHESTRATION" not in tables:
        raise Unusable("kernel_config.py has no ORCHESTRATION")
    meta = _meta(folder / "compiled_meta.json")
    run = chip_run(
        title,
        folder,
        tables["ORCHESTRATION"],
        tables.get("KERNELS", ()),
        arguments={},
        runtime=tables.get("RUNTIME_CONFIG", {}).get("runtime"),
        platform=str(meta.get("platform") or "").removesuffix("sim"),
    )
    if not run.directions:
        tensors = (each for each in meta.get("params", ()) if each["shape"] is not None)
        run.directions = [each["direction"].lower() for each in tensors if "direction" in each]
    run.source = _moved(run.source, folder)
    run.kernels = {n: attrs.evolve(k, path=_moved(k.path, folder)) for n, k in run.kernels.items()}
    values, inputs = _values(folder, meta), Inputs()
    for name, value in inputs.generate(values, folder / "golden.py").items():
        if isinstance(value, dict):
            value = _from_meta(value, assumed, run)
        is_tensor = isinstance(value, TensorSpec) or getattr(value, "ndim", 0) > 0
        run.arguments[name] = inputs.spec(name, value) if is_tensor else as_word(_plain(value))
    return run


def _moved(path: Path, folder: Path) -> Path:
    """Its paths are absolute, and the folder may have been moved since they were written."""
    tails = (Path(*path.parts[-length:]) for length in range(len(path.parts) - 1, 1, -1))
    inside = (folder / tail for tail in tails if (folder / tail).is_file())
    return next(inside, path)


def _meta(path: Path) -> dict[str, Any]:
    try:
        meta: dict[str, Any] = json.loads(read_text(path)) if path.exists() else {"schema": 1}
    except ValueError as error:
        raise Unusable(f"{path.name} is not JSON: {error}") from None
    if meta.get("schema") != 1:
        raise Unusable(f"{path.name} has schema {meta.get('schema')}, and this release reads 1")
    return meta


def _values(folder: Path, meta: dict[str, Any]) -> Any:
    """A function that gives each argument by name: its value, or else its entry in ``meta``."""
    described = {parameter["name"]: parameter for parameter in meta.get("params", ())}
    has_torch, golden = importlib.util.find_spec("torch"), folder / "golden.py"
    if golden.exists():
        sys.path.insert(0, str(folder))
        try:
            generate = runpy.run_path(str(golden))["generate_inputs"]
            return lambda: dict(generate({"name": "Default"}))
        except ModuleNotFoundError as error:
            if error.name != "torch" or "params" not in meta:
                raise
    if "params" not in meta:
        raise Unusable("it has neither compiled_meta.json nor golden.py: write a manifest for it")
    saved = {name: folder / "data/in" / f"{name}.pt" for name in described if has_torch}
    for name, path in saved.items():
        if path.exists():
            load = importlib.import_module("torch").load
            described[name] = load(path, map_location="cpu", mmap=True, weights_only=True)
    return lambda: described


def _from_meta(parameter: dict[str, Any], assumed: dict[str, float], run: ChipRun) -> Any:
    name, shape = parameter["name"], parameter["shape"]
    dtype = as_dtype(_DTYPES.get(parameter["dtype"], parameter["dtype"]))
    if shape is not None and -1 in shape:
        raise Unusable(f"the shape of {name} is dynamic: add a golden.py, or write a manifest")
    if shape is not None:
        return TensorSpec(tuple(shape) or (1,), dtype, None, "compiled_meta.json holds no values")
    if name not in assumed:
        raise Unusable(f"nothing gives the scalar {name} a value: pass --assume {name}=VALUE")
    run.assumed[name] = assumed[name]
    try:
        return int.from_bytes(exactly(assumed[name], dtype).tobytes(), "little")
    except ValueError:
        raise Unusable(
            f"{name} is {dtype}, so it cannot be assumed to be {assumed[name]}"
        ) from None


def _plain(scalar: Any) -> Any:
    return scalar.item() if hasattr(scalar, "item") else scalar
