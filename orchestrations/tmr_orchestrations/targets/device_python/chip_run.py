"""A chip's program and its arguments, as a scene test, a script or a PyPTO folder gives them."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import attrs

from tmr_actors.cpp.build.kernels import CORES, KernelSource
from tmr_actors.programs.protocol import Tolerance
from tmr_orchestrations.targets.data import Data
from tmr_runtime.base.errors import Gap
from tmr_runtime.base.sites import raised_at
from tmr_runtime.calls.call import Direction
from tmr_runtime.host.plan import HostPlan
from tmr_runtime.memory.externals import TensorSpec
from tmr_runtime.tensors.dtypes import Array

_DIRECTIONS: dict[object, Direction] = {1: "in", 2: "out", 3: "inout"}  # as in ArgDirection


class Unusable(Exception):
    """The user's files do not describe a run. The message says why."""


class NotEmulated(Exception):
    """The user's code needs something that has no stand-in. The message says what."""


class Given(NamedTuple):
    """What the user has supplied, beside the target's own files."""

    assumed: dict[str, float]
    data: Data
    is_one_of_many: bool
    most_compared: int
    time_limit: float
    platform: str  # or empty, for any

    @classmethod
    def read(cls, text: str) -> "Given":
        assumed, folder, *rest = json.loads(text)
        return cls(assumed, Data(folder), *rest)


@attrs.frozen
class Golden:
    """The right results. Without any, the arguments were too large for it to be worked out."""

    expected: dict[str, Array] = attrs.Factory(dict)
    tolerance: Tolerance = attrs.Factory(Tolerance)
    own_comparison: tuple[str, ...] = ()  # if a scene has one, the words that read that scene
    failure: str | None = None  # of the host's own code, when it was given the results
    is_rehearsed: bool = False  # they are a run's own, which the host's code has judged


@attrs.define(eq=False)
class ChipRun:
    """With a ``plan`` it stands for all of a host's launches, whose code is one of these each."""

    title: str
    source: Path
    entry: str | None
    config_entry: str | None
    kernels: dict[int, KernelSource | str]  # or just a name
    arguments: dict[str, TensorSpec | int]  # a scalar is its 64 bits
    runtime: str | None
    platform: str
    ring_sizes: list[dict[str, Any]] = attrs.Factory(list)  # each wins over those before it
    assumed: dict[str, float] = attrs.Factory(dict)  # the scalars and sizes from --assume
    limits: list[str] = attrs.Factory(list)
    gaps: list[Gap] = attrs.Factory(list)
    golden: Golden | None = None
    lists_every_kernel: bool = True
    device_graph: Path | None = None
    directions: list[Direction] = attrs.Factory(list)  # of its tensors, as far as they are given
    plan: HostPlan | None = None

    def add_golden(self, compute: Callable[[], Golden]) -> None:
        """``compute`` runs the user's code. If that fails, all else can still be checked."""
        try:
            self.golden = compute()
        except Exception as error:
            why = f"its golden fails: {type(error).__name__}: {error}{raised_at(error)}"
            what, fix = "whether the results are right", "mend compute_golden"
            self.gaps.append(Gap(cause="not_verified", what=what, why=why, fix=fix))

    def allow_padding(self) -> None:
        """The user's own code compares the results, and may well leave out part of an output."""
        self.directions = ["partial" if way == "out" else way for way in self.directions]

    def directed_arguments(self) -> dict[str, TensorSpec | int]:
        """A golden is compared with every tensor that the signature leaves out."""
        directions, arguments = iter(self.directions), dict(self.arguments)
        usual: Direction | None = "inout" if self.golden else None
        for name, spec in arguments.items():
            if isinstance(spec, TensorSpec) and (direction := next(directions, usual)):
                arguments[name] = attrs.evolve(spec, direction=direction)
        return arguments


def chip_run(title: str, folder: Path, orchestration: Any, kernels: Any, **rest: Any) -> ChipRun:
    """From the two tables that scene tests and PyPTO both use."""
    names: dict[int, KernelSource | str] = {
        int(kernel["func_id"]): _kernel(kernel, folder) for kernel in kernels
    }
    entries = orchestration.get("function_name"), orchestration.get("config_name")
    run = ChipRun(title, folder / orchestration["source"], *entries, names, **rest)
    signature = orchestration.get("signature") or ()
    run.directions = [_DIRECTIONS[way] for way in signature if way in _DIRECTIONS]
    return run


def _kernel(table: Any, folder: Path) -> KernelSource:
    path, core = (folder / table["source"]).resolve(), table.get("core_type")
    folders = map(os.path.expandvars, table.get("extra_include_dirs") or ())
    include = tuple(folder / name for name in folders)
    name = str(table.get("name") or path.stem)
    return KernelSource(name, path, include, core if core in CORES else None)
