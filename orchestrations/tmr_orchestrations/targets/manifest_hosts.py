"""The host of a manifest with several chips: one domain, and launches that are given as tables."""

import math
from collections.abc import Mapping
from pathlib import Path

import attrs

from tmr_actors.cpp.messages import dtype_code
from tmr_actors.cpp.orchestration.description import CppOrchestration
from tmr_actors.cpp.orchestration.tasks import as_word
from tmr_runtime.base.sites import Site
from tmr_runtime.calls.call import Direction, Kind
from tmr_runtime.formats.files import read_text
from tmr_runtime.formats.manifest import (
    MAX_SIZE,
    LaunchEntry,
    Manifest,
    blaming,
    dtype_named,
    lines_of,
)
from tmr_runtime.host.plan import HostPlan, Job, Passed
from tmr_runtime.host.planner import Planner, Request
from tmr_runtime.memory.externals import TensorSpec
from tmr_runtime.regions.region import whole
from tmr_runtime.tensors.tensor import Buffer, Tensor, check_shape
from tmr_runtime.tensors.windows import Part

_ALIGNMENT = 64
_USES: dict[str, tuple[Kind, Direction]] = {
    "input": (Kind.INPUT, "in"),
    "output": (Kind.OUTPUT_EXISTING, "out"),
    "inout": (Kind.INOUT, "inout"),
}


class ManifestHost:
    """Its methods raise ``FormatError``, with the line and the key."""

    def __init__(self, path: str, manifest: Manifest, tensors: Mapping[str, TensorSpec]) -> None:
        self._path, self._manifest, self._specs = Path(path), manifest, tensors
        text = read_text(path, MAX_SIZE)
        self._lines = {key: lines_of(text, key) for key in ("chips", "windows", "launches")}
        self._chips, self._planner = range(manifest.chips or 0), Planner(manifest.chips)
        self._tensors: dict[tuple[str, int], Tensor] = {}  # by name and chip
        self._parts: dict[str, Part] = {}
        with blaming(path, "chips", self._line("chips", 0)):
            self._planner.require_ranks(self._chips)
        size = self._add_windows()
        with blaming(path, "windows", self._line("windows", 0)):
            parts = list(self._parts.values())
            self._domain = self._planner.allocate_domain("all", self._chips, size, parts)

    def plan(self, cpp: CppOrchestration) -> HostPlan:
        codes = {cpp.entry: cpp}
        for number, entry in enumerate(self._manifest.launches):
            line, name = self._line("launches", number), entry.entry or cpp.entry
            code = codes.setdefault(name, attrs.evolve(cpp, entry=name))
            with blaming(self._path, f"launches[{number}]", line):
                self._submit(entry, code, self._site(line))
        return self._planner.plan

    def _add_windows(self) -> int:
        """Returns how many bytes they take."""
        end = 0
        for number, entry in enumerate(self._manifest.windows):
            with blaming(self._path, f"windows[{number}]", self._line("windows", number)):
                if entry.name in self._specs or entry.name in self._parts:
                    raise ValueError(f"there is already a tensor or a window named {entry.name!r}")
                check_shape(entry.shape)
                dtype_code(dtype := dtype_named(entry.dtype))
                start, size = (
                    -(-end // _ALIGNMENT) * _ALIGNMENT,
                    math.prod(entry.shape) * dtype.itemsize,
                )
                self._parts[entry.name] = Part(entry.name, start, size, entry.shape, dtype)
                end = start + size
        return max(end, 1)

    def _submit(self, entry: LaunchEntry, code: CppOrchestration, site: Site | None) -> None:
        chips = self._chips if entry.chips is None else entry.chips
        if not chips:
            raise ValueError("it has no chips: leave `chips` out to mean all")
        self._planner.require_ranks(chips)
        members = [
            Request(code.entry, chip, Job(code, self._arguments(entry, chip))) for chip in chips
        ]
        for together in [members] if entry.group else ([member] for member in members):
            self._planner.submit(together, site, entry.group)

    def _arguments(self, entry: LaunchEntry, chip: int) -> dict[str, Passed | int]:
        arguments: dict[str, Passed | int] = {}
        for index, table in enumerate(entry.args):
            if len(table) != 1 or next(iter(table)).lower() not in _USES:
                raise ValueError(f"an argument has just one of {', '.join(_USES)}, unlike {table}")
            ((use, name),) = table.items()
            passed = Passed(self._tensor(name, chip), *_USES[use.lower()])
            arguments[f"{name}({index})" if name in arguments else name] = passed
        named = {"context": self._domain.contexts[chip], "rank": chip, "ranks": len(self._chips)}
        for index, value in enumerate(entry.scalars):
            if isinstance(value, str) and value.lower() not in named:
                raise ValueError(
                    f"a scalar is a number or one of {', '.join(named)}, not {value!r}"
                )
            arguments[f"scalar({index})"] = as_word(
                named[value.lower()] if isinstance(value, str) else value
            )
        return arguments

    def _tensor(self, name: str, chip: int) -> Tensor:
        if part := self._parts.get(name):
            return self._planner.view(
                self._domain.windows[chip], part.start, part.shape, part.dtype, name
            )
        if not (spec := self._specs.get(name)):
            raise ValueError(f"there is no tensor or window named {name!r}")
        if (name, chip) not in self._tensors:
            buffer = Buffer(
                f"{name}@{chip}", spec.shape, spec.dtype, math.prod(spec.shape), label=name
            )
            self._planner.plan.memory[buffer] = spec
            self._tensors[name, chip] = Tensor(buffer, whole(spec.shape))
        return self._tensors[name, chip]

    def _line(self, key: str, number: int) -> int | None:
        return next(iter(self._lines[key][number:]), None)

    def _site(self, line: int | None) -> Site | None:
        if line is None:
            return None
        site = Site(f"{self._path.name}:{line}")
        site.file = self._path.resolve()
        return site
