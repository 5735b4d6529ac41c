"""Plays the host's part of a scene with several chips, and notes each run that it gives a chip."""

import contextlib
from collections.abc import Iterator, Sequence
from types import SimpleNamespace
from typing import Any

import attrs
import numpy as np

from tmr_actors.programs.cpp.scalars import as_word
from tmr_orchestrations.targets.device_python.chip_run import Unusable
from tmr_orchestrations.targets.device_python.inputs import Inputs
from tmr_orchestrations.targets.device_python.stand_ins import (
    DataType,
    TaskArgs,
    TaskArgsBuilder,
    TensorArgType,
)
from tmr_runtime.memory.sparse import TensorSpec
from tmr_runtime.tensors.dtypes import as_dtype

# Stand for addresses in other chips' memory. A kernel that follows one falls back.
_CONTEXT, _WINDOW = 1 << 44, 5 << 42


def submitted_runs(
    table: Any, given: TaskArgsBuilder, config: Any, inputs: Inputs
) -> list[tuple[str, Any, dict[str, Any]]]:
    """For each run: words for where it is, its chip-level table, and its arguments by name."""
    callables = SimpleNamespace(keep=lambda *_: None)
    for entry in table["callables"]:
        signature = entry.get("orchestration", {}).get("signature", [])
        vars(callables).update({entry["name"]: entry, f"{entry['name']}_sig": signature})
    host = _Host({id(value): name for name, value in given.specs}, inputs)
    table["orchestration"](host, callables, given, SimpleNamespace(**config))
    if not host.runs:
        raise Unusable("its host gives no chip anything to run")
    return host.runs


class _Host:
    """``orch``, as the host's function sees it."""

    def __init__(self, names: dict[int, str], inputs: Inputs) -> None:
        self.runs: list[tuple[str, Any, dict[str, Any]]] = []
        self._names, self._inputs = names, inputs
        self._written: dict[int, Any] = {}  # the tensors that earlier runs may write, by storage
        self._windows: list[TensorSpec] = []  # kept, so that no id in _names is reused

    def submit_next_level(self, chip: Any, args: TaskArgs, *_: object, **__: object) -> None:
        arguments: dict[str, Any] = {}
        for index, (tensor, _tag) in enumerate(args.tensors):
            name = self._names.get(id(tensor), f"tensor({index})")
            spec = self._inputs.spec(name, tensor)
            if _storage(tensor) in self._written:
                spec = attrs.evolve(spec, values=None, why_unknown="an earlier run may write it")
            arguments[f"{name}({index})" if name in arguments else name] = spec
        arguments |= {f"scalar({n})": as_word(value) for n, value in enumerate(args.scalars)}
        self.runs.append((f"chip {len(self.runs)}", chip, arguments))
        self.submit_sub(chip, args)

    def submit_next_level_group(self, chip: Any, group: Any, *_: object, **__: object) -> None:
        for args in group:
            self.submit_next_level(chip, args)

    def submit_sub(self, _callable: Any, args: TaskArgs | None = None, **_: object) -> None:
        """It is not run, so what it writes is unknown to later runs."""
        for tensor, tag in args.tensors if args else ():
            if tag != TensorArgType.INPUT:
                self._written[_storage(tensor)] = tensor

    def copy_to(self, *_: object, **__: object) -> None:
        """It copies into a window, whose contents are unknown anyway."""

    @contextlib.contextmanager
    def allocate_domain(
        self, *, workers: Sequence[int], buffers: Sequence[Any] = (), **_: object
    ) -> Iterator[dict[int, SimpleNamespace]]:
        named = {buffer.name: self._buffer(buffer.name) for buffer in buffers}
        domain = {"domain_size": len(workers), "device_ctx": _CONTEXT, "buffers": named}
        yield {chip: SimpleNamespace(domain_rank=n, **domain) for n, chip in enumerate(workers)}

    def _buffer(self, name: str) -> SimpleNamespace:
        def tensor(shape: Sequence[int], dtype: Any) -> TensorSpec:
            why = "it lies in a window that other chips write"
            spec = TensorSpec(
                tuple(shape), as_dtype(DataType(dtype).name), None, why, is_window=True
            )
            self._names[id(spec)] = name
            self._windows.append(spec)
            return spec

        return SimpleNamespace(base=_WINDOW, tensor=tensor)


def _storage(tensor: Any) -> int:
    """The same for all views of one tensor."""
    if hasattr(tensor, "untyped_storage"):
        return int(tensor.untyped_storage()._cdata)
    while isinstance(tensor, np.ndarray) and isinstance(tensor.base, np.ndarray):
        tensor = tensor.base
    return id(tensor)
