"""Plays the host's part of a program with several chips, and makes a plan of what it does."""

import contextlib
import importlib
import itertools
import math
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import SimpleNamespace
from typing import Any, NoReturn

import attrs
import numpy as np

from tmr_actors.cpp.orchestration.description import ENTRY
from tmr_actors.cpp.source import Source
from tmr_orchestrations.targets.data import plain_name
from tmr_orchestrations.targets.device_python.chip_run import ChipRun, NotEmulated
from tmr_orchestrations.targets.device_python.host_tensors import HostTensors
from tmr_orchestrations.targets.device_python.inputs import Inputs
from tmr_orchestrations.targets.device_python.stand_ins import (
    AtAddress,
    TaskArgs,
    TensorArgType,
    Typed,
    dtype_from,
    scalar_word,
)
from tmr_orchestrations.targets.device_python.sub_workers import SubFunction
from tmr_runtime.base.config import RING_SETTINGS
from tmr_runtime.base.sites import user_site
from tmr_runtime.calls.call import INPUT, Direction, Kind
from tmr_runtime.host.domains import BYTE, Domain
from tmr_runtime.host.plan import Job, Passed, SubWork
from tmr_runtime.host.planner import Planner, Request
from tmr_runtime.memory.externals import TensorSpec
from tmr_runtime.regions.region import whole
from tmr_runtime.tensors.dtypes import DType, as_dtype
from tmr_runtime.tensors.tensor import Buffer, Tensor
from tmr_runtime.tensors.windows import Part

_TAGS = {
    TensorArgType.INPUT: INPUT,
    TensorArgType.INOUT: Kind.INOUT,
    TensorArgType.NO_DEP: Kind.NO_DEP,
    **dict.fromkeys([TensorArgType.OUTPUT, TensorArgType.OUTPUT_EXISTING], Kind.OUTPUT_EXISTING),
}


@contextlib.contextmanager
def refusing() -> Iterator[None]:
    """What the real host refuses ends the reading, with the user's line."""
    try:
        yield
    except ValueError as error:
        raise NotEmulated(str(error)) from None


@attrs.frozen
class OnChip:
    """One buffer of a chip's lasting memory, as the host's function sees it."""

    planner: Planner
    memory: Buffer
    part: Part

    @property
    def base(self) -> int:
        return self.planner.plan.addresses[self.memory] + self.part.start

    @property
    def nbytes(self) -> int:
        return self.part.size

    @refusing()
    def tensor(self, shapes: Sequence[int], dtype: Any, **_: object) -> Tensor:
        return self.view(tuple(map(int, shapes)), dtype_from(dtype))

    def view(self, shape: tuple[int, ...], dtype: DType) -> Tensor:
        name, size = self.part.name, math.prod(shape) * dtype.itemsize
        if size > self.part.size:
            needs = f"{dtype} {list(shape)} needs {size:,} bytes"
            raise ValueError(f"{name} as {needs}, and that buffer has only {self.part.size:,}")
        return self.planner.view(self.memory, self.part.start, shape, dtype, name)


class _DomainHandle(dict[int, SimpleNamespace], contextlib.nullcontext[Any]):
    """By chip. Its windows last until the run's end, whenever it is released."""

    def __enter__(self) -> "_DomainHandle":
        return self

    def __missing__(self, chip: int) -> NoReturn:
        raise _NoRank(f"chip {chip} has no rank in this domain, whose chips are {list(self)}")

    def release(self) -> None:
        """A launch that has been submitted may still use it."""


class _NoRank(NotEmulated, KeyError):
    __str__ = Exception.__str__


class HostStandIn:
    """``orch``, as the host's function sees it.

    Args:
        named: the host's tensors, as far as they have names.
        code_of: gives the program for whatever the host knows one by.
        chips: how many there are, if that is known.
    """

    _worker = None  # which PyPTO's hosts only pass on

    def __init__(
        self,
        named: Mapping[str, Any],
        inputs: Inputs,
        code_of: Callable[[Any], ChipRun],
        chips: int | None,
    ) -> None:
        self.planner, self._code_of = Planner(chips), code_of
        self.tensors = HostTensors(self.planner, named, inputs)
        self._turns = itertools.cycle(range(chips or 1))
        self._names: dict[ChipRun, dict[int, str]] = {}

    def __getattr__(self, name: str) -> NoReturn:
        raise NotEmulated(f"its host uses orch.{name}, which cannot be followed")

    def follow(self, function: Callable[[], object]) -> None:
        """Call the host's ``function``, which makes one run."""
        with contextlib.ExitStack() as modes:
            if "torch" in sys.modules:
                mode = importlib.import_module(f"{__package__}.torch_modes").KnownReadsOnly
                modes.enter_context(mode(self._why_unknown))
            function()

    def as_one(self, title: str) -> ChipRun:
        """What stands for all the launches so far."""
        plan = self.planner.plan
        if not (codes := [job.code for job in plan.jobs if isinstance(job.code, ChipRun)]):
            raise NotEmulated("its host gives no chip anything to run")
        distinct = dict.fromkeys(codes)
        limits = list(dict.fromkeys(limit for code in distinct for limit in code.limits))
        gaps = list(dict.fromkeys(gap for code in distinct for gap in code.gaps))
        return attrs.evolve(
            codes[0], title=title, plan=plan, limits=limits, gaps=gaps, device_graph=None
        )

    @refusing()
    def submit_next_level(
        self, chip: Any, args: TaskArgs, config: Any = None, worker: int | None = None
    ) -> None:
        number = next(self._turns) if worker is None or worker == -1 else int(worker)
        self.planner.submit([self._request(chip, args, config, number)], user_site())

    @refusing()
    def submit_next_level_group(
        self, chip: Any, group: Sequence[TaskArgs], config: Any = None, workers: Any = None
    ) -> None:
        chips = range(len(group)) if workers is None else list(map(int, workers))
        if len(chips) != len(group):
            raise ValueError(
                f"the group has arguments for {len(group)} chips, and names {len(chips)}"
            )
        members = [
            self._request(chip, args, config, n) for args, n in zip(group, chips, strict=True)
        ]
        self.planner.submit(members, user_site(), is_group=True)

    @refusing()
    def submit_sub(self, function: Any, args: TaskArgs | None = None, **_: object) -> None:
        function = function.get("callable") if isinstance(function, dict) else function
        name, args = getattr(function, "__name__", str(function)), args or TaskArgs()
        arguments = self._arguments(args, {}, [])
        work = SubWork(
            SubFunction(function, args, arguments, self.tensors) if callable(function) else None
        )
        self.planner.submit([Request(name, None, Job(work, arguments))], user_site())

    @refusing()
    def allocate_domain(
        self,
        *,
        workers: Sequence[int],
        name: str = "default",
        window_size: int | None = None,
        buffers: Sequence[Any] = (),
        **_: object,
    ) -> _DomainHandle:
        parts, end = [], 0
        for buffer in buffers:
            dtype = BYTE if buffer.dtype == "opaque" else as_dtype(buffer.dtype)
            size = int(getattr(buffer, "nbytes", None) or buffer.count * dtype.itemsize)
            parts.append(Part(buffer.name, end, size, (size // dtype.itemsize,), dtype))
            end += size
        size = max(end, 1) if window_size is None else int(window_size)
        domain = self.planner.allocate_domain(name, list(map(int, workers)), size, parts)
        chips = enumerate(domain.window.chips)
        return _DomainHandle({chip: self._as_seen_by(rank, domain) for rank, chip in chips})

    @refusing()
    def alloc_child_tensor(self, worker_id: int, shapes: Sequence[int], dtype: Any) -> OnChip:
        self.planner.require_ranks([worker_id])
        shape, why = tuple(map(int, shapes)), "nothing has written that memory of the chip's"
        spec = TensorSpec(shape, dtype_from(dtype), None, why, is_input=False)
        buffer = self.planner.lasting.add("chip memory", worker_id, spec)
        return OnChip(self.planner, buffer, Part(buffer.name, 0, spec.nbytes, shape, spec.dtype))

    @refusing()
    def copy_to(self, to: OnChip, source: Any) -> None:
        self.planner.require_start("memory is copied")
        spec = self.tensors.spec_of(getattr(source, "live", source), "that the host copies")
        self.planner.upload(to.view(spec.shape, spec.dtype), spec)

    def _as_seen_by(self, rank: int, domain: Domain) -> SimpleNamespace:
        window = domain.windows[rank]
        buffers = {part.name: OnChip(self.planner, window, part) for part in domain.window.parts}
        return SimpleNamespace(
            name=domain.window.domain,
            domain_rank=rank,
            domain_size=len(domain.windows),
            device_ctx=domain.contexts[rank],
            local_window_base=domain.bases[rank],
            actual_window_size=window.size,
            buffers=buffers,
            buffer_ptrs={name: buffer.base for name, buffer in buffers.items()},
        )

    def _request(self, chip: Any, args: TaskArgs, config: Any, number: int) -> Request:
        code = self._code_of(chip)
        if code not in self._names:
            names = Source(code.source).argument_names(code.entry or ENTRY)[0]
            self._names[code] = {n: plain_name(v.removeprefix("ext_")) for n, v in names.items()}
        own = getattr(config, "runtime_env", None) or {}
        own = own if isinstance(own, Mapping) else vars(own)
        sizes: dict[str, Any]
        sizes = {name: own[f"ring_{name}"] for name in RING_SETTINGS if own.get(f"ring_{name}")}
        job = Job(code, self._arguments(args, self._names[code], code.directions))
        return Request(code.title or code.source.stem, number, job, sizes)

    def _arguments(
        self, args: TaskArgs, own_names: Mapping[int, str], signature: Sequence[Direction]
    ) -> dict[str, Any]:
        """``own_names`` serve, by index, for the tensors that the host has no name for."""
        arguments: dict[str, Any] = {}
        for index, (given, tag) in enumerate(args.tensors):
            tensor = self._tensor(given, own_names.get(index, f"tensor({index})"))
            usual: Direction = "in" if _TAGS[tag] is INPUT else "inout"
            name, direction = tensor.buffer.name, next(iter(signature[index:]), usual)
            arguments[f"{name}({index})" if name in arguments else name] = Passed(
                tensor, _TAGS[tag], direction
            )
        return arguments | {f"scalar({n})": scalar_word(v) for n, v in enumerate(args.scalars)}

    def _tensor(self, given: Any, name: str) -> Tensor:
        if isinstance(given, OnChip):
            return Tensor(given.memory, whole(given.memory.shape))
        if isinstance(given, AtAddress):
            return self._at_address(given)
        if isinstance(given, Typed):
            return self.tensors.view_of(given.live, name, given.shape, given.dtype)
        if not isinstance(given, Tensor | np.ndarray) and not hasattr(given, "data_ptr"):
            raise ValueError(f"a launch's tensor cannot be a {type(given).__name__}")
        return given if isinstance(given, Tensor) else self.tensors.view_of(given, name)

    def _at_address(self, given: AtAddress) -> Tensor:
        for buffer, address in self.planner.plan.addresses.items():
            if 0 <= (start := given.address - address) < buffer.size * buffer.dtype.itemsize:
                part = buffer.window and buffer.window.part_at(start)
                name = part.name if part else buffer.name
                return self.planner.view(buffer, start, given.shape, given.dtype, name)
        raise ValueError(f"the address {given.address:#x} is in no window")

    def _why_unknown(self, tensor: Any) -> str | None:
        is_written = bool(self.planner.plan.launches) and self.tensors.is_written(tensor)
        if not (tensor.is_meta or is_written):
            return None
        name = self.tensors.name_of(tensor) or "a tensor of its own"
        if is_written:
            return f"{name}, which an earlier submission writes, and that cannot be followed"
        return f"{name}, whose values nobody gave: save it as {name}.pt, and pass --data FOLDER"
