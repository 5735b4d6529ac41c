"""Runs a distributed program's ``host_orch.py`` against stand-ins, for a plan of its launches."""

import functools
import importlib
import inspect
import re
import runpy
from collections.abc import Callable
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from tmr_orchestrations.targets.data import plain_name, to_torch
from tmr_orchestrations.targets.device_python.chip_run import ChipRun, Unusable
from tmr_orchestrations.targets.device_python.host import HostStandIn
from tmr_orchestrations.targets.device_python.inputs import Inputs, is_small
from tmr_orchestrations.targets.device_python.pypto.parameters import Parameter, describe
from tmr_orchestrations.targets.device_python.pypto.sources import reading, sources_of
from tmr_orchestrations.targets.device_python.pypto.supply import Supply
from tmr_orchestrations.targets.device_python.stand_ins import CallConfig
from tmr_runtime.memory.externals import TensorSpec

HOST = "orchestration/host_orch.py"


class _Tensors(dict[str, Any]):
    """The host's names have suffixes, which the file that described them may lack."""

    def __missing__(self, name: str) -> Any:
        if plain_name(name) not in self:
            raise ValueError(f"it uses {name}, which no file describes, so the folder is stale")
        return self[plain_name(name)]


def distributed_run(top: Path, nested: list[Path], supply: Supply) -> ChipRun:
    with reading(path := top / HOST):
        text, host_code = path.read_text(encoding="utf-8-sig"), runpy.run_path(str(path))
        entry = _entry(host_code)
    described = describe(top / "distributed_meta.json", [top], entry.__name__, [])
    if not described.parameters:
        raise described.lack("the host's arguments")
    supply.open([top], described.parameters.values(), {})
    values = {name: _value(p, supply, text) for name, p in described.parameters.items()}
    world_size = supply.size("the number of ranks", ["world_size"], described.world_size)
    supply.refuse_if_lacking()
    # Stale subfolders that the host never launches are not read.
    folders, inputs = {folder.name: folder for folder in nested}, Inputs()

    @functools.cache
    def code_of(name: str) -> ChipRun:
        if name not in folders:
            raise Unusable(f"{HOST} launches next_levels/{name}, which is missing")
        return sources_of(folders[name], top, name)

    with reading(path):
        tensors = _Tensors(
            {n: _for_host(v, inputs) if isinstance(v, TensorSpec) else v for n, v in values.items()}
        )
        run = _followed(host_code, entry, tensors, world_size, inputs, code_of).as_one("")
    run.platform = described.platform
    return run


def _entry(code: dict[str, Any]) -> Callable[..., None]:
    """Older files do not mark it."""
    functions = list(filter(inspect.isfunction, code.values()))
    marked = [f for f in functions if getattr(f, "_pypto_distributed_entry", False)]
    fitting = [f for f in functions if "callables" in inspect.signature(f).parameters]
    if not (marked or fitting):
        raise ValueError("it has no entry function")
    return (marked or fitting)[-1]


def _value(parameter: Parameter, supply: Supply, host_text: str) -> Any:
    name = plain_name(parameter.name)
    if parameter.shape is not None:
        spec, assumed = supply.tensor(parameter), supply.given.assumed.get(name)
        if spec.values is None and assumed is not None and is_small(spec.shape, spec.dtype):
            # The host may read it too.
            element = supply.scalar(name, spec.dtype, is_used=True)
            return attrs.evolve(spec, values=np.full(spec.shape, element, spec.dtype))
        return spec
    is_used = re.search(rf"""["']{re.escape(name)}(__ssa_v\d+)?["']""", host_text)
    value = supply.scalar(name, parameter.dtype, bool(is_used))
    return value if isinstance(value, int) else value.item()


def _for_host(spec: TensorSpec, inputs: Inputs) -> Any:
    """One whose values are unknown can still be sliced."""
    torch = importlib.import_module("torch")
    dtype = getattr(torch, spec.dtype.name, None) or getattr(torch, f"{spec.dtype.name}_x2")
    if spec.values is None:
        return inputs.keep(torch.empty(spec.shape, dtype=dtype, device="meta"), spec)
    return inputs.keep(to_torch(spec.values.reshape(spec.shape), dtype), spec)


def _followed(
    code: dict[str, Any],
    entry: Callable[..., None],
    tensors: _Tensors,
    world_size: int,
    inputs: Inputs,
    code_of: Callable[[str], ChipRun],
) -> HostStandIn:
    named = dict(tensors)
    # Nothing is shared with another process here.
    importlib.import_module("torch").Tensor.share_memory_ = lambda tensor: tensor
    if allocate := code.get("_alloc_intermediates"):
        inputs.generate(lambda: _call(allocate, tensors, world_size=world_size), Path(HOST))
    host = HostStandIn(named, inputs, code_of, world_size)
    names: dict[str, Any] = {"callables": _OwnNames(), "sub_ids": _OwnNames(), "_keep": []}
    names |= {"tensors": tensors, "world_size": world_size}
    host.follow(lambda: _call(entry, host, None, CallConfig(), **names))
    return host


class _OwnNames(dict[str, str]):
    def __missing__(self, name: str) -> str:
        return name


def _call(function: Callable[..., None], *args: Any, **offered: Any) -> None:
    """With those keywords that it takes, as they have changed over time."""
    taken = inspect.signature(function).parameters
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in taken.values())
    function(
        *args, **{name: value for name, value in offered.items() if takes_any or name in taken}
    )
