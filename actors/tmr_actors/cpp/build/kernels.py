"""Builds a program's kernels, in parallel. One that does not compile does not stop the rest."""

import concurrent.futures
import functools
import os
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Literal

import attrs

from tmr_actors.cpp.build import libraries
from tmr_actors.cpp.build.compiler import CompileError, Compiler, find_compiler
from tmr_actors.cpp.build.includes import Includes
from tmr_actors.cpp.messages import Line
from tmr_actors.cpp.source import first_removed_line

CORES = {"aic": "__DAV_CUBE__", "aiv": "__DAV_VEC__"}

_FLAGS = (
    *("-std=gnu++20", "-fno-strict-aliasing", "-fno-optimize-sibling-calls"),
    "-fno-semantic-interposition",  # so that a helper with no body leaves no trace in its caller
    *("-include", f"{libraries.KERNEL_INCLUDE}/tmr/waits.h"),  # and with it, all the tile library
)
_HOOK_OPTIONS = "tsan-instrument-func-entry-exit=0", "tsan-distinguish-volatile=1"
_GCC = "-fpermissive", *(f"--param={option}" for option in _HOOK_OPTIONS)
_KEEP_LINES_APART = "enable-tail-merge=0", "sink-common-insts=0", "hoist-common-insts=0"
_LLVM = (word for option in _HOOK_OPTIONS + _KEEP_LINES_APART for word in ("-mllvm", f"-{option}"))
_CLANG = "-Wno-narrowing", *_LLVM
# A library that imports none of these cannot wait for a signal.
_POLLS = re.compile(
    rb"volatile_read|load_uncached|await_cells|__tsan_atomic\d+_(load|fetch_or|(compare_)?exchange)"
)
_WRITES = re.compile(
    rb"__tsan_\w*(write|atomic)|__asan_store|__wrap_mem"
    rb"|run_instruction\w*Global|copy_global|touch_uncached|tmr\d+(notify|copy_slot)E"
)
_TILE_LIBRARY = (b"_ZN3tmr",)  # how the names in tmr/observer.h start


@attrs.frozen
class KernelSource:
    name: str = attrs.field(eq=False)
    path: Path
    include: tuple[Path, ...] = ()
    core: Literal["aic", "aiv"] | None = None  # the kind that it is meant for, where that is known


@attrs.frozen(eq=False)
class KernelBuild:
    recipe: libraries.Recipe
    library: Path | None
    # The first error on the device's branch. With one, a library is of the __CPU_SIM branch.
    error: str | None = None
    error_line: Line | None = None


class KernelBuilds:
    """Each source is built for each kind of core at most once."""

    def __init__(self, include: Sequence[Path], define: Sequence[str]) -> None:
        self._include, self._define, self._includes = include, define, Includes()
        self._compiler: Compiler = find_compiler()
        self.may_poll = False  # some kernel that has been built can wait for a signal
        self._built: dict[tuple[KernelSource, str], KernelBuild] = {}
        self.removed_body = functools.cache(self._removed_body)

    def prepare(self, sources: Iterable[KernelSource], show: Callable[[int, int], None]) -> None:
        """Build the host and all these. ``show`` is told how many are done, and of how many."""
        distinct = list(dict.fromkeys(sources))
        pool = concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0)))
        try:
            host = pool.submit(libraries.host, self._compiler, "kernels")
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

    def failure_of(self, source: KernelSource) -> KernelBuild | None:
        """Its build, if it compiles for no core that it may be meant for."""
        cores = [source.core] if source.core else ["aiv", "aic"]
        return None if any(self.of(source, c).library for c in cores) else self.of(source, cores[0])

    def _removed_body(self, build: KernelBuild, has_read_arguments: bool) -> Line | None:
        """For a kernel that touched nothing: where a macro removed its work, if one did.

        It had no choice if it never looked at its arguments, or has no code that writes.
        """
        if has_read_arguments and build.library and _WRITES.search(build.library.read_bytes()):
            return None
        return first_removed_line(build.recipe.source, build.recipe.preprocessed(self._compiler))

    def _build(self, source: KernelSource, core: str) -> KernelBuild:
        own, simulated = (self._recipe(source, core, b) for b in ("__CCE_AICORE__", "__CPU_SIM"))
        if not source.path.is_file():
            return KernelBuild(own, None, f"there is no file {source.path}")
        try:
            return KernelBuild(own, self._library(own))
        except CompileError as error:
            fault = error.cause, error.line
        try:
            return KernelBuild(simulated, self._library(simulated), *fault)
        except CompileError:
            return KernelBuild(own, None, *fault)

    def _recipe(self, source: KernelSource, core: str, branch: str) -> libraries.Recipe:
        flags = *_FLAGS, *(_CLANG if self._compiler.is_clang else _GCC)
        include = *self._include, *source.include, libraries.KERNEL_INCLUDE, libraries.INCLUDE
        define = *self._define, CORES[core], branch
        return libraries.Recipe(source.path, include, define, flags, 1, _TILE_LIBRARY, True)

    def _library(self, recipe: libraries.Recipe) -> Path:
        library = libraries.library(self._compiler, recipe, self._includes)
        if _POLLS.search(library.read_bytes()):
            self.may_poll = True
        return library
