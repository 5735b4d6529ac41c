"""Builds a program's kernels, in parallel. One that does not compile is no error: it falls back."""

import concurrent.futures
import os
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import attrs

from tmr_actors.native import building
from tmr_actors.native.compiler import CompileError, Compiler, find_compiler
from tmr_actors.native.messages import Line

CORES = {"aic": "__DAV_CUBE__", "aiv": "__DAV_VEC__"}

_FLAGS = (
    *("-std=gnu++20", "-O1", "-fno-strict-aliasing", "-fno-optimize-sibling-calls"),
    *(f"-fno-builtin-{name}" for name in building.OBSERVED_FUNCTIONS),
    *("-include", f"{building.KERNEL_INCLUDE}/pto/pto-inst.hpp"),
)
_HOOK_OPTIONS = "tsan-instrument-func-entry-exit=0", "tsan-distinguish-volatile=1"
_GCC = "-fpermissive", *(f"--param={option}" for option in _HOOK_OPTIONS)
_KEEP_LINES_APART = "enable-tail-merge=0", "sink-common-insts=0", "hoist-common-insts=0"
_LLVM = (word for option in _HOOK_OPTIONS + _KEEP_LINES_APART for word in ("-mllvm", f"-{option}"))
_CLANG = "-Wno-narrowing", *_LLVM
# A library that imports none of these cannot wait for a signal.
_POLLS = re.compile(rb"volatile_read|__tsan_atomic\d+_load|load_uncached|await_cells")
_ERROR = re.compile(r"^(?:(.+?):(\d+):(?:\d+:)? )?.*?\berror: (.*)", re.MULTILINE)


@attrs.frozen
class KernelSource:
    name: str = attrs.field(eq=False)
    path: Path
    include: tuple[Path, ...] = ()
    core: str | None = None  # the kind that it is meant for, where that is known


@attrs.frozen
class KernelBuild:
    library: Path | None
    # The first error on the device's branch. With one, a library is of the __CPU_SIM branch.
    error: str | None = None
    error_line: Line | None = None


class KernelBuilds:
    """Each source is built for each kind of core at most once."""

    def __init__(self, include: Sequence[Path], define: Sequence[str]) -> None:
        self._include, self._define = include, define
        self._compiler: Compiler = find_compiler()
        self.may_poll = False  # some kernel that has been built can wait for a signal
        self._built: dict[tuple[KernelSource, str], KernelBuild] = {}

    def prepare(self, sources: Iterable[KernelSource], show: Callable[[int, int], None]) -> None:
        """Build the host and all these. ``show`` is told how many are done, and of how many."""
        distinct = list(dict.fromkeys(sources))
        pool = concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0)))
        try:
            host = pool.submit(building.host, self._compiler, "kernels")
            # A wrong guess of the core costs little: most sources compile alike for both.
            jobs = [pool.submit(self.of, source, source.core or "aiv") for source in distinct]
            for done, job in enumerate(concurrent.futures.as_completed(jobs), 1):
                job.result()
                show(done, len(jobs))
            self.host = host.result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def of(self, source: KernelSource, core: str) -> KernelBuild:
        if (source, core) not in self._built:
            self._built[source, core] = self._build(source, core)
        return self._built[source, core]

    def _build(self, source: KernelSource, core: str) -> KernelBuild:
        try:
            return KernelBuild(self._library(source, core, "__CCE_AICORE__"))
        except CompileError as error:
            first = _ERROR.search(str(error).partition("\n")[2])
        line = (os.fsencode(first[1]), int(first[2])) if first and first[1] else None
        cause = first[3] if first else "the compiler gave no reason"
        try:
            return KernelBuild(self._library(source, core, "__CPU_SIM"), cause, line)
        except CompileError:
            return KernelBuild(None, cause, line)

    def _library(self, source: KernelSource, core: str, branch: str) -> Path:
        flags = *_FLAGS, *(_CLANG if self._compiler.is_clang else _GCC)
        include = *self._include, *source.include, building.KERNEL_INCLUDE, building.INCLUDE
        define = *self._define, CORES[core], branch
        wrapped = building.OBSERVED_FUNCTIONS
        library = building.library(self._compiler, source.path, flags, include, define, wrapped)
        if _POLLS.search(library.read_bytes()):
            self.may_poll = True
        return library
