"""One run of one chip, as a scene test or a PyPTO folder describes it."""

from pathlib import Path
from typing import Any

import attrs

from tmr_actors.native.kernel_building import CORES, KernelSource
from tmr_runtime.memory.sparse import TensorSpec


class Unusable(Exception):
    """The user's files do not describe a run. The message says why."""


@attrs.define
class ChipRun:
    title: str
    source: Path
    entry: str | None
    config_entry: str | None
    kernels: dict[int, KernelSource]
    arguments: dict[str, TensorSpec | int]  # a scalar is its 64 bits
    runtime: str | None
    platform: str
    ring_sizes: dict[str, Any] = attrs.Factory(dict)
    assumed: dict[str, float] = attrs.Factory(dict)  # the scalars that came from --assume
    gaps: list[str] = attrs.Factory(list)


def chip_run(title: str, folder: Path, orchestration: Any, kernels: Any, **rest: Any) -> ChipRun:
    """From the two tables that scene tests and PyPTO both use."""
    names = {int(kernel["func_id"]): _kernel(kernel, folder) for kernel in kernels}
    entries = orchestration.get("function_name"), orchestration.get("config_name")
    return ChipRun(title, folder / orchestration["source"], *entries, names, **rest)


def _kernel(table: Any, folder: Path) -> KernelSource:
    path, core = (folder / table["source"]).resolve(), table.get("core_type")
    include = tuple(folder / name for name in table.get("extra_include_dirs") or ())
    name = str(table.get("name") or path.stem)
    return KernelSource(name, path, include, core if core in CORES else None)
