"""Plays the host's part of a program with several chips, and notes each launch that it makes."""

import contextlib
import importlib
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple, NoReturn

import attrs

from tmr_orchestrations.targets.data import dtype_of
from tmr_orchestrations.targets.device_python.chip_run import NotEmulated
from tmr_orchestrations.targets.device_python.inputs import Inputs, storage_of
from tmr_orchestrations.targets.device_python.stand_ins import (
    DomainWindow,
    TaskArgs,
    TaskArgsBuilder,
    TensorArgType,
    scalar_word,
)
from tmr_runtime.memory.externals import TensorSpec

# Stand for addresses in other chips' memory. A kernel that follows one falls back.
_CONTEXT, _WINDOWS, _WINDOW_BYTES = 1 << 44, 5 << 42, 1 << 32


class QueuedLaunch(NamedTuple):
    chip: Any  # what the host calls the program
    worker: int | None
    tensors: list[tuple[str | None, TensorSpec]]  # each with the host's name for it
    scalars: list[int]

    def arguments(self, own_names: Mapping[int, str]) -> dict[str, TensorSpec | int]:
        """``own_names`` serve, by index, for the tensors that the host has no name for."""
        arguments: dict[str, TensorSpec | int] = {}
        for index, (name, spec) in enumerate(self.tensors):
            name = name or own_names.get(index, f"tensor({index})")
            arguments[f"{name}({index})" if name in arguments else name] = spec
        return arguments | {f"scalar({n})": word for n, word in enumerate(self.scalars)}


def launches_of(
    table: Any, given: TaskArgsBuilder, config: Any, inputs: Inputs
) -> list[QueuedLaunch]:
    """Of a scene test."""
    callables = SimpleNamespace(keep=lambda *_: None)
    for entry in table["callables"]:
        signature = entry.get("orchestration", {}).get("signature", [])
        vars(callables).update({entry["name"]: entry, f"{entry['name']}_sig": signature})
    host = HostStandIn(dict(given.specs), inputs)
    return host.follow(
        lambda: table["orchestration"](host, callables, given, SimpleNamespace(**config))
    )


class HostStandIn:
    """``orch``, as the host's function sees it."""

    _worker = None  # which PyPTO's hosts only pass on

    def __init__(self, arguments: Mapping[str, Any], inputs: Inputs) -> None:
        self._arguments, self._inputs = dict(arguments), inputs
        self._launches: list[QueuedLaunch] = []
        self._written: dict[int, list[Any]] = {}  # what earlier launches may write, by storage
        self._windows: list[str] = []

    def __getattr__(self, name: str) -> NoReturn:
        raise NotEmulated(f"its host uses orch.{name}, which cannot be followed")

    def follow(self, function: Callable[[], object]) -> list[QueuedLaunch]:
        """The launches that the host's ``function`` makes."""
        with contextlib.ExitStack() as modes:
            if "torch" in sys.modules:
                mode = importlib.import_module(f"{__package__}.torch_modes").KnownReadsOnly
                modes.enter_context(mode(self._why_unknown))
            function()
        if not self._launches:
            raise NotEmulated("its host gives no chip anything to run")
        return self._launches

    def _why_unknown(self, tensor: Any) -> str | None:
        if not (tensor.is_meta or self._is_written(tensor)):
            return None
        name = self._name_of(tensor) or "a tensor of its own"
        if self._is_written(tensor):
            return f"{name}, which an earlier submission writes, and that cannot be followed"
        return f"{name}, whose values nobody gave: save it as {name}.pt, and pass --data FOLDER"

    def _is_written(self, tensor: Any) -> bool:
        return any(_may_overlap(tensor, each) for each in self._written.get(storage_of(tensor), ()))

    def _name_of(self, tensor: Any) -> str | None:
        same = [(n, v) for n, v in self._arguments.items() if storage_of(v) == storage_of(tensor)]
        return next((n for n, value in same if value is tensor), same[0][0] if same else None)

    def submit_next_level(
        self, chip: Any, args: TaskArgs, *_: object, worker: int | None = None, **__: object
    ) -> None:
        tensors = [self._passed(tensor) for tensor, _tag in args.tensors]
        self._launches.append(
            QueuedLaunch(chip, worker, tensors, list(map(scalar_word, args.scalars)))
        )
        self.submit_sub(chip, args)

    def submit_next_level_group(self, chip: Any, group: Any, *_: object, **__: object) -> None:
        for args in group:
            self.submit_next_level(chip, args)

    def submit_sub(self, _callable: Any, args: TaskArgs | None = None, **_: object) -> None:
        """It is not run, so what it writes is unknown to later launches."""
        for tensor, tag in args.tensors if args else ():
            if tag != TensorArgType.INPUT:
                self._written.setdefault(storage_of(tensor), []).append(tensor)

    def copy_to(self, *_: object, **__: object) -> None:
        """It copies into a window, whose contents are unknown anyway."""

    @contextlib.contextmanager
    def allocate_domain(
        self, *, workers: Sequence[int], buffers: Sequence[Any] = (), **_: object
    ) -> Iterator[dict[int, SimpleNamespace]]:
        bases = {}
        for buffer in buffers:
            bases[buffer.name] = _WINDOWS + len(self._windows) * _WINDOW_BYTES
            self._windows.append(buffer.name)
        domain = {"domain_size": len(workers), "device_ctx": _CONTEXT, "buffer_ptrs": bases}
        domain["buffers"] = {name: _buffer(base) for name, base in bases.items()}
        yield {chip: SimpleNamespace(domain_rank=n, **domain) for n, chip in enumerate(workers)}

    def _passed(self, tensor: Any) -> tuple[str | None, TensorSpec]:
        if isinstance(tensor, DomainWindow):
            number = (tensor.address - _WINDOWS) // _WINDOW_BYTES
            name = self._windows[number] if 0 <= number < len(self._windows) else None
            why = "it lies in a window that other chips write"
            return name, TensorSpec(tensor.shape, tensor.dtype, None, why, is_window=True)
        name = self._name_of(tensor)
        if self._is_written(tensor):
            why = "an earlier run may write it"
            return name, TensorSpec(
                tuple(tensor.shape) or (1,), dtype_of(tensor), None, why, is_input=False
            )
        spec = self._inputs.spec(name or "that the host makes", tensor)
        return name, attrs.evolve(spec, is_input=spec.is_input and bool(name))


def _buffer(base: int) -> SimpleNamespace:
    return SimpleNamespace(
        base=base, tensor=lambda shapes, dtype: DomainWindow.make(base, shapes, dtype)
    )


def _may_overlap(*views: Any) -> bool:
    """Of one storage. Each rank often has a slice of its own."""
    if not all(hasattr(view, "storage_offset") for view in views):
        return True
    starts, ends = [], []
    for view in views:
        last = sum((size - 1) * step for size, step in zip(view.shape, view.stride(), strict=True))
        starts.append(view.storage_offset() * view.element_size())
        ends.append(starts[-1] + (last + 1) * view.element_size())
    return bool(max(starts) < min(ends))
