"""Tells a folder's layout, and gives each of its programs its arguments."""

import runpy
import sys
from pathlib import Path
from typing import Any

import attrs

from tmr_actors.cpp.orchestration.description import ENTRY
from tmr_actors.cpp.orchestration.tasks import as_word
from tmr_orchestrations.targets.data import plain_name
from tmr_orchestrations.targets.device_python import stand_ins
from tmr_orchestrations.targets.device_python.chip_run import ChipRun, Given, Unusable
from tmr_orchestrations.targets.device_python.inputs import Inputs
from tmr_orchestrations.targets.device_python.pypto.distributed import HOST, distributed_runs
from tmr_orchestrations.targets.device_python.pypto.parameters import (
    REPLAY,
    Description,
    Parameter,
    describe,
)
from tmr_orchestrations.targets.device_python.pypto.sources import (
    CONFIG,
    Generated,
    reading,
    sources_of,
)
from tmr_orchestrations.targets.device_python.pypto.supply import Supply
from tmr_runtime.memory.externals import TensorSpec


def read(target: str, supplied: str) -> list[ChipRun]:
    top, supply = Path(target).resolve(), Supply(Given.read(supplied))
    stand_ins.install("pypto")
    parent = top.parents[1] if top.parent.name == "next_levels" else top
    folders = filter(Path.is_dir, top.glob("next_levels/[!.]*"))
    nested = sorted(folder for folder in folders if folder.name != "__pycache__")
    if parent != top and (parent / HOST).exists():
        raise Unusable(f"its arguments come from the host, so check the whole folder, {parent}")
    # A folder that is used again keeps its stale files, so its own config wins.
    if (top / CONFIG).exists():
        runs = [_run(top, parent, "", supply)]
    elif (top / HOST).exists() or (top / "distributed_meta.json").exists():
        runs = distributed_runs(top, nested, supply)
    elif nested and any(top.glob("orchestration/*.cpp")):
        parts = f"orchestration/ or next_levels/ is stale, and there is no {CONFIG} to say which"
        raise Unusable(f"{parts}: compile it again into an empty folder")
    else:
        runs = [_run(f, top, f.name, supply) for f in nested] or [_run(top, parent, "", supply)]
    unused = supply.given.data.unused(supply.names, supply.given.is_one_of_many)
    supply.refuse_if_lacking()
    for run in runs:
        run.assumed, run.limits = supply.assumed, [*run.limits, *unused]
    return runs


def _run(folder: Path, top: Path, title: str, supply: Supply) -> ChipRun:
    run = sources_of(folder, top, title)
    golden = _golden(folder / "golden.py", folder / "compiled_meta.json")
    code = Generated(run.source, run.entry or ENTRY)
    known = [_parameter(name, value) for name, value in golden.items()]
    described = describe(folder / "compiled_meta.json", [folder, top], run.source.stem, known)
    tensors, scalars = _in_order(code, described, run)
    if any(parameter.file.endswith(REPLAY) for parameter in tensors):  # which calls those float32
        small = code.small_floats(run.kernels)
        tensors = [attrs.evolve(p, dtype=small.get(plain_name(p.name), p.dtype)) for p in tensors]
    supply.open([folder, top], [*described.parameters.values(), *scalars], golden)
    for parameter in tensors:
        run.arguments[plain_name(parameter.name)] = supply.tensor(parameter)
    for index, (name, dtype) in enumerate((plain_name(p.name), p.dtype) for p in scalars):
        value = supply.scalar(name, code.type_of(index) or dtype, code.uses(index))
        run.arguments[name] = (
            value if isinstance(value, int) else int.from_bytes(value.tobytes(), "little")
        )
    run.platform = described.platform
    run.directions = run.directions or [parameter.direction or "inout" for parameter in tensors]
    return run


def _in_order(
    code: Generated, described: Description, run: ChipRun
) -> tuple[list[Parameter], list[Parameter]]:
    """The tensors, and the scalars. The C++ gives the order, as far as it names them."""
    left = dict(described.parameters)
    if not left:
        raise described.lack("its arguments")
    ordered = []
    for names, is_scalar in (code.tensors, False), (code.scalars, True):
        placed = {}
        for index, name in names.items():
            unlisted = Parameter(name, None, None, run.source.name) if is_scalar else None
            parameter = left.pop(plain_name(name), unlisted)
            if not parameter or (parameter.shape is None) != is_scalar:
                kind = "scalar" if is_scalar else "tensor"
                raise described.lack(
                    f"the {kind} {name}, which orchestration/{run.source.name} takes,"
                )
            placed[index] = parameter
        rest = [p for p in left.values() if (p.shape is None) == is_scalar]
        for index in sorted(placed):
            rest.insert(index, placed[index])
        ordered.append(rest)
    return ordered[0], ordered[1]


def _golden(path: Path, meta: Path) -> dict[str, Any]:
    """The arguments that the test harness would give: for each, a ``TensorSpec`` or a word."""
    if not path.exists():
        return {}
    sys.path.insert(0, str(path.parent))
    inputs = Inputs()
    with reading(path):
        try:
            generate = runpy.run_path(str(path))["generate_inputs"]
        except ModuleNotFoundError as error:
            if error.name == "torch" and (meta.exists() or (path.parent / REPLAY).exists()):
                return {}
            raise
        values = inputs.generate(lambda: dict(generate({"name": "Default"})), path)
        return {
            plain_name(name): inputs.spec(name, value)
            if getattr(value, "ndim", 0)
            else as_word(_number(value))
            for name, value in values.items()
        }


def _number(scalar: Any) -> Any:
    return scalar.item() if hasattr(scalar, "item") else scalar


def _parameter(name: str, value: TensorSpec | int) -> Parameter:
    if isinstance(value, int):
        return Parameter(name, None, None, "golden.py")
    return Parameter(name, value.shape, value.dtype, "golden.py")
