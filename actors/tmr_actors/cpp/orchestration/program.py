"""Plays a C++ orchestration: builds it, starts its process, and hands it its arguments."""

import contextlib
import functools
import math
import os
import re
import struct
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from tmr_actors.cpp.addresses import Addresses
from tmr_actors.cpp.build.kernels import KernelBuilds, KernelSource
from tmr_actors.cpp.build.libraries import Build, build
from tmr_actors.cpp.connection import Child
from tmr_actors.cpp.kernels.process import KernelProcess
from tmr_actors.cpp.kernels.runner import Compiled
from tmr_actors.cpp.messages import Message
from tmr_actors.cpp.orchestration.conversation import Conversation
from tmr_actors.cpp.orchestration.description import MOST_COMPARED, CppOrchestration
from tmr_actors.cpp.orchestration.origins import Origins
from tmr_actors.cpp.orchestration.tasks import as_word
from tmr_actors.cpp.orchestration.tensors import ARENA_SIZE, ARENA_START, Tensors
from tmr_actors.cpp.source import Places, Source
from tmr_actors.instruments.protocol import KERNELS_COMPILED
from tmr_actors.kernels.numpy.inline import Inline
from tmr_actors.kernels.protocol import KernelRunner
from tmr_actors.orchestrator import OrchestratorActor
from tmr_actors.programs.protocol import Arguments, FunctionProgram
from tmr_runtime.base.config import Config
from tmr_runtime.base.errors import CrashError, ErrorCode, FatalError, IncompleteError
from tmr_runtime.base.sites import user_site
from tmr_runtime.calls.call import External, Task
from tmr_runtime.checks.short_pipes import PIPE_BUFFER
from tmr_runtime.findings.coverage import not_compiled
from tmr_runtime.findings.finding import Side
from tmr_runtime.host.plan import HostPlan
from tmr_runtime.memory.externals import Snapshot, TensorSpec
from tmr_runtime.memory.mapping import Mapping
from tmr_runtime.memory.memory import Memory
from tmr_runtime.regions.region import whole
from tmr_runtime.tensors.dtypes import DType
from tmr_runtime.tensors.tensor import Buffer, Tensor

MOST_TENSORS, MOST_SCALARS = 256, 128
_OUTPUT_ID = re.compile(r"(l\d+)?r\dt\d+\.\d+")
_LARGEST_HEAP = 1 << 36  # one that is larger never wraps, and may be too large to map
_DECODER = msgspec.msgpack.Decoder(Message)


class CppProgram(FunctionProgram):
    """Its arguments are numbers and arrays, or, in a dict by name, numbers and ``TensorSpec``s.

    With a host's plan in their place, each job's code is an orchestration. All of those share the
    settings of ``cpp``.
    """

    def __init__(
        self,
        cpp: CppOrchestration,
        args: Snapshot | Sequence[Any] | Arguments | HostPlan,
        most_compared: int = MOST_COMPARED,
    ) -> None:
        self._plan, self._all = None, [cpp]
        self._specs = (
            {n: v for n, v in args.items() if isinstance(v, TensorSpec)}
            if isinstance(args, dict)
            else {}
        )
        if isinstance(args, HostPlan):
            self._plan, args = args, {}
            codes = dict.fromkeys(job.code for job in self._plan.jobs)
            self._all = [code for code in codes if isinstance(code, CppOrchestration)]
            own = {b: s for b, s in self._plan.memory.items() if isinstance(s, TensorSpec)}
            self._specs = {b.key: spec for b, spec in own.items() if not b.window}
        self._has_specs = isinstance(args, dict)
        self._names = list(args) if isinstance(args, dict) else None
        values = list(args.values()) if isinstance(args, dict) else args
        super().__init__(cpp.source.stem, values, user_site())
        kernels = [pair for each in self._all for pair in each.kernels.items()]
        sources = [(n, k) for n, k in kernels if isinstance(k, KernelSource) and not cpp.declared]
        self._sources = [source for _, source in sources]
        has_functions = any(callable(kernel) for _, kernel in kernels)
        self.has_data = has_functions or bool(sources and not self._has_specs)
        self._size = sum(spec.nbytes for spec in self._specs.values())
        self.is_too_large = self._size > most_compared
        self.has_results = self.has_data or bool(sources and not self.is_too_large)
        self.is_observed, self.compiled_kernels = bool(sources), {number for number, _ in sources}
        self._cpp, self.source, self.is_declared = cpp, cpp.source, cpp.declared
        self._builds: dict[tuple[Path, tuple[str, ...]], Build] = {}

    def __getstate__(self) -> dict[str, Any]:
        """Another machine has its own cache."""
        local = "_kernel_builds", "_places", "_origins"
        return {k: v for k, v in vars(self).items() if k not in local} | {"_builds": {}}

    @functools.cached_property
    def _places(self) -> Places:
        folder = Path(os.path.commonpath([each.source.parent for each in self._all]))
        return Places(self._cpp.home or folder)

    @functools.cached_property
    def _kernel_builds(self) -> KernelBuilds:
        has_pipes = any(PIPE_BUFFER in Source(each.source).code for each in self._all)
        define = *self._cpp.define, *(["TMR_PIPES_BY_PYPTO"] if has_pipes else [])
        define += ("TMR_A5",) if self._cpp.platform == "a5" else ()
        return KernelBuilds(self._cpp.include, define)

    def may_wait(self) -> bool:
        return bool(self._sources) and self._kernel_builds.may_poll

    def origin_of(self, side: Side) -> str | None:
        cpp = self._plan.jobs[side.launch].code if self._plan and side.launch else self._cpp
        return self._origins(cpp.source).of(side) if isinstance(cpp, CppOrchestration) else None

    @functools.cached_property
    def _origins(self) -> Callable[[Path], Origins]:
        return functools.cache(Origins)

    def missing_inputs(self) -> dict[str, DType]:
        names = {key: key.partition("@")[0] for key, spec in self._specs.items() if spec.is_missing}
        return {n: self._specs[key].dtype for key, n in names.items() if n not in self._cpp.assume}

    def host_plan(self, arguments: Arguments, config: Config) -> HostPlan | None:
        return self._plan

    def names_of(self, args: Sequence[Any]) -> list[str]:
        """The variables in which the entry function keeps them, where it does."""
        if self._names is None:
            found = Source(self._cpp.source).argument_names(self._cpp.entry)
            counts, self._names = [0, 0], []
            for is_scalar in (not isinstance(value, np.ndarray) for value in args):
                index, counts[is_scalar] = counts[is_scalar], counts[is_scalar] + 1
                name = found[is_scalar].get(index)
                by_index = f"{'scalar' if is_scalar else 'tensor'}({index})"
                self._names.append(name if name and name not in self._names else by_index)
        return self._names

    def new_memory(self, config: Config, reuses_heap: bool) -> Memory:
        if not (self._sources or self._has_specs):
            return super().new_memory(config, reuses_heap)
        heaps = config.sizes("heap")
        is_reused = reuses_heap and self._sources and max(heaps) <= _LARGEST_HEAP
        mapping, has_results = Mapping(), not self.is_too_large
        memory = Memory(heaps if is_reused else (), mapping, has_results=has_results)
        if self._sources:
            shared = self._cpp.platform == "a5", mapping.file, memory.unknowns
            memory.sharer = KernelProcess(self._kernels_host, self._cpp.time_limit, *shared)
        return memory

    def _kernels_host(self) -> Path:
        return self._kernel_builds.host

    def new_runner(self, inline: Inline, is_delayed: Callable[[Task], bool]) -> KernelRunner:
        if not isinstance(process := inline.memory.sharer, KernelProcess):
            return inline
        return Compiled(inline, process, is_delayed, lambda: self._kernel_builds, self._places)

    def why_not_computed(self, memory: Memory) -> str | None:
        if self._sources and self.is_too_large:
            size = f"{-(-self._size // 2**20):,} MiB"
            return f"results: the arguments total {size}, which is more than --compare-up-to"
        return memory.why_not_computed()

    def unmatched_assumptions(self, memory: Memory, error: BaseException | None) -> list[str]:
        """A run that ended early may have been yet to make an output that its source names."""
        names = [name for name in self._cpp.assume if name not in memory.unknowns.tensor_names]
        if not (error and names):
            return names
        text = "\n".join(Source(each.source).code for each in self._all)
        return [n for n in names if n not in text and not _OUTPUT_ID.fullmatch(n)]

    async def play(self, actor: OrchestratorActor, arguments: Arguments, code: Any = None) -> None:
        cpp = code or self._cpp
        built = self._build(actor, cpp)
        chips = 1 + max(launch.chip or 0 for launch in (self._plan or self).launches)
        tensors = Tensors(actor, self._addresses_in(actor.memory), chips)
        opening = self._opening(actor, tensors, arguments)
        words = str(built.library), cpp.entry, cpp.config_entry
        try:
            with contextlib.closing(Child(built.host, words, _DECODER, cpp.time_limit)) as child:
                child.send(opening)
                await Conversation(cpp, built.library, actor, tensors, self._places).follow(child)
        except (CrashError, IncompleteError):
            await actor.finish(is_early=True)  # so that all that was submitted is checked
            raise
        except FatalError as error:
            await actor.drain(error)
            raise

    def _addresses_in(self, memory: Memory) -> Addresses:
        """The first launch of a run sets them up."""
        if isinstance(memory.addresses, Addresses):
            return memory.addresses
        process, memory.unknowns.to_assume = memory.sharer, self._cpp.assume
        addresses = process.addresses if isinstance(process, KernelProcess) else Addresses()
        for buffer, address in self._plan.addresses.items() if self._plan else ():
            addresses.add(buffer, address, 0)
            memory.share(buffer)
        for source in self._sources:
            if failed := self._kernel_builds.failure_of(source):
                line = self._places.of_line(failed.error_line) if failed.error_line else None
                memory.unknowns.gaps.add(not_compiled(source.name, str(failed.error), line))
        memory.addresses = addresses
        return addresses

    def _build(self, actor: OrchestratorActor, cpp: CppOrchestration) -> Build:
        define = (*cpp.define, *(["TMR_HOST_BUILD_GRAPH"] if actor.config.variant.graphs else []))
        if (cpp.source, define) not in self._builds:
            actor.watch.doing(f"compiling {cpp.source.name}", 0, None)
            built = build(cpp.source, cpp.include, define)
            if self._sources and not self._builds:
                show = functools.partial(actor.watch.doing, KERNELS_COMPILED)
                self._kernel_builds.prepare(self._sources, show)
            self._builds[cpp.source, define] = built
        return self._builds[cpp.source, define]

    def _opening(self, actor: OrchestratorActor, tensors: Tensors, arguments: Arguments) -> bytes:
        """Bring the tensors into the run. Returns what the child reads first."""
        described, scalars = [], []
        for name, value in self.enter_arrays(actor, arguments, None).items():
            try:
                value = _enter(actor, name, value) if isinstance(value, TensorSpec) else value
                if isinstance(value, Tensor) and value.buffer.alias and self._sources:
                    raise ValueError("C++ kernels cannot be given two arrays that share memory")
                if isinstance(value, Tensor):
                    described.append(tensors.describe(value))
                else:
                    scalars.append(as_word(value))
            except ValueError as error:
                problem = f"the argument {name} cannot be passed: {error}"
                raise FatalError(ErrorCode.INVALID_ARGS, problem) from None
        if len(described) > MOST_TENSORS or len(scalars) > MOST_SCALARS:
            problem = f"an entry takes at most {MOST_TENSORS} tensors and {MOST_SCALARS} scalars"
            raise FatalError(ErrorCode.INVALID_ARGS, problem)
        config = actor.config
        chip = config.variant.rings, config.clusters, config.topology.count("aiv")
        words = [ARENA_START, ARENA_SIZE, *chip, tensors.next_address]
        words += [config.profile_name == "device", len(described)]
        words += [*(word for tensor in described for word in tensor), len(scalars), *scalars]
        return struct.pack(f"={len(words)}Q", *words)


def _enter(actor: OrchestratorActor, name: str, spec: TensorSpec) -> Tensor:
    tensor = Tensor(Buffer(name, spec.shape, spec.dtype, math.prod(spec.shape)), whole(spec.shape))
    actor.memory.describe(tensor.buffer, spec)
    actor.perform_now(External(tensor, spec.direction))
    return tensor
