"""Tells a folder's layout, and gives each of its programs its arguments."""

import functools
import math
import runpy
import sys
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from tmr_actors.cpp.orchestration.description import ENTRY
from tmr_actors.cpp.orchestration.tasks import as_word
from tmr_actors.programs.protocol import Tolerance
from tmr_orchestrations.targets.data import as_array, like, plain_name
from tmr_orchestrations.targets.device_python import stand_ins
from tmr_orchestrations.targets.device_python.chip_run import ChipRun, Given, Golden, Unusable
from tmr_orchestrations.targets.device_python.inputs import Inputs
from tmr_orchestrations.targets.device_python.pypto.distributed import HOST, distributed_run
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

_PARAMS = {"name": "Default"}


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
        runs = [distributed_run(top, nested, supply)]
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
    harness = _Harness(folder, supply.given.most_compared)
    golden = harness.arguments()
    code = Generated(run.source, run.entry or ENTRY)
    known = [_parameter(name, value) for name, value in golden.items()]
    described = describe(folder / "compiled_meta.json", [folder, top], run.source.stem, known)
    tensors, scalars = _in_order(code, described, run)
    if any(parameter.file.endswith(REPLAY) for parameter in tensors):  # which calls those float32
        small = code.small_floats(run.kernels)
        tensors = [attrs.evolve(p, dtype=small.get(plain_name(p.name), p.dtype)) for p in tensors]
    supply.open([folder, top], [*described.parameters.values(), *scalars], golden)
    run.arguments |= supply.tensors(tensors)
    for index, (name, dtype) in enumerate((plain_name(p.name), p.dtype) for p in scalars):
        value = supply.scalar(name, code.type_of(index) or dtype, code.uses(index))
        run.arguments[name] = (
            value if isinstance(value, int) else int.from_bytes(value.tobytes(), "little")
        )
    run.platform = described.platform
    run.directions = run.directions or [parameter.direction or "inout" for parameter in tensors]
    if "compute_golden" in harness.code:
        run.add_golden(lambda: harness.golden(run, supply))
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


class _Harness:
    """A folder's ``golden.py``, which PyPTO's test harness writes."""

    def __init__(self, folder: Path, most_bytes: int) -> None:
        self.code: dict[str, Any] = {}
        self._path, self._inputs = folder / "golden.py", Inputs(most_bytes)
        self._values: dict[str, Any] = {}
        if not self._path.exists():
            return
        sys.path.insert(0, str(folder))
        is_described = any((folder / name).exists() for name in ("compiled_meta.json", REPLAY))
        with reading(self._path):
            try:
                self.code = runpy.run_path(str(self._path))
            except ModuleNotFoundError as error:
                if error.name == "torch" and is_described:
                    self.code = {"compute_golden": functools.partial(_fail, error)}
                    return
                raise
            generate = self.code["generate_inputs"]
            self._values = self._inputs.generate_all(
                lambda: dict(generate(_PARAMS)), self._path, dict.values
            )

    def arguments(self) -> dict[str, Any]:
        """For each, a ``TensorSpec`` or a word."""
        with reading(self._path):
            return {
                plain_name(name): self._inputs.spec(name, value)
                if getattr(value, "ndim", 0)
                else as_word(_number(value))
                for name, value in self._values.items()
            }

    def golden(self, run: ChipRun, supply: Supply) -> Golden:
        """It is given the values that the run will have, which the user may have supplied."""
        specs = {n: spec for n, spec in run.arguments.items() if isinstance(spec, TensorSpec)}
        if sum(spec.nbytes for spec in specs.values()) > supply.given.most_compared:
            return Golden()
        values = {}
        for name, value in self._values.items():
            if spec := specs.get(plain_name(name)):
                if spec.values is not None:
                    flat = np.broadcast_to(spec.values.reshape(-1), math.prod(spec.shape))
                    value = like(flat, value)
            elif plain_name(name) in supply.given.assumed or name in supply.given.data:
                value = supply.scalar(name, np.asarray(_number(value)).dtype, True)
            values[name] = value if spec else np.asarray(_number(value)).item()
        self.code["compute_golden"](values, _PARAMS)
        ways = zip(specs, run.directions, strict=False)
        outputs = self.code.get("__outputs__") or [name for name, way in ways if way != "in"]
        by_name = {plain_name(name): value for name, value in values.items()}
        expected = {name: as_array(by_name[name]) for name in map(plain_name, outputs)}
        for name, wanted in expected.items():
            expected[name] = wanted.reshape(specs[name].shape).astype(specs[name].dtype)
        return Golden(expected, Tolerance(*(self.code.get(n, 1e-5) for n in ("RTOL", "ATOL"))))


def _fail(error: Exception, *_: object) -> None:
    raise error


def _number(scalar: Any) -> Any:
    return scalar.item() if hasattr(scalar, "item") else scalar


def _parameter(name: str, value: TensorSpec | int) -> Parameter:
    if isinstance(value, int):
        return Parameter(name, None, None, "golden.py")
    return Parameter(name, value.shape, value.dtype, "golden.py")
