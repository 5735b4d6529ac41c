"""Builds what a run needs: our two child programs, and a user's source as a library for one."""

import functools
import itertools
import mmap
import os
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Literal

import attrs

from tmr_actors.cpp.build import carrying, hooking
from tmr_actors.cpp.build.cache import add_key, cached, digest, found
from tmr_actors.cpp.build.compiler import Compiler, find_compiler
from tmr_actors.cpp.build.includes import Includes, are_all_of
from tmr_actors.cpp.source import OUR_CPP
from tmr_runtime.base.errors import BuildError

INCLUDE, KERNEL_INCLUDE = OUR_CPP / "include/orchestration", OUR_CPP / "include/kernels"
CHILD = OUR_CPP / "child"

_QUIET, _CPP17 = ("-pipe", "-w"), ("-std=gnu++17",)
_FOR_USERS = "-fPIC", "-g1", "-gdwarf-4", "-U_FORTIFY_SOURCE", "-fno-builtin"
_PRELUDE = "-include", f"{INCLUDE}/tmr/prelude.h"
# -Bsymbolic keeps the user's copies of templates, which have hooks, from giving way to ours.
_LINK = "-shared", "-Wl,-Bsymbolic", *(f"-Wl,--wrap={name}" for name in hooking.WRAPPED)
_SEARCH_VARIABLES = "CPATH", "CPLUS_INCLUDE_PATH"
_ASKS_FOR_SPELLING = re.compile(rb"\b(decltype|requires)\b[^;]{0,200}\bset_core_num\b")


@attrs.frozen
class Recipe:
    """How to compile a user's source."""

    source: Path
    include: Sequence[Path]
    define: Sequence[str]
    flags: Sequence[str]
    level: int  # of optimisation
    trusted: tuple[bytes, ...] = ()  # as for ``hooking.with_gates``
    carries: bool = False  # as in ``carrying.py``

    def fixed_flags(self, compiler: Compiler) -> list[str]:
        hooks = hooking.hook_flags(compiler, self.level)
        return [*_QUIET, *_FOR_USERS, *hooks, *_PRELUDE, *self.flags]

    def compile(self, compiler: Compiler, *stage: str, scratch: str | None = None) -> bytes:
        words = [*self.fixed_flags(compiler), *(f"-I{folder}" for folder in self.include)]
        words += [*(f"-D{name}" for name in self.define), "-x", "c++", str(self.source)]
        return compiler.run(*words, *stage, subject=str(self.source), scratch=scratch)

    def files(self, compiler: Compiler, includes: Includes) -> dict[str, bytes] | None:
        flags = self.fixed_flags(compiler)
        forced = [Path(path) for flag, path in itertools.pairwise(flags) if flag == "-include"]
        return includes.of([*forced, self.source], self.include)

    def preprocessed(self, compiler: Compiler) -> bytes:
        return self.compile(compiler, "-E", "-fno-working-directory")


@attrs.frozen
class Build:
    host: Path
    library: Path


def build(source: Path, include: Sequence[Path], define: Sequence[str]) -> Build:
    """An orchestration. Raises ``BuildError``, with the compiler's own lines if it has any."""
    try:
        text = source.read_bytes()
    except OSError as error:
        raise BuildError(f"{source}: {error.strerror}") from None
    if _ASKS_FOR_SPELLING.search(text) and "TMR_ONLY_CORE_NUM" not in define:
        define = [*define, "TMR_ONLY_BLOCK_NUM"]  # such a source compiles only if just one exists
    # An orchestration runs once and is often huge, so it is compiled as quickly as can be.
    compiler, recipe = find_compiler(), Recipe(source, [*include, INCLUDE], define, _CPP17, level=0)
    built = library(compiler, recipe, Includes())  # first, since its errors are the likely ones
    return Build(host(compiler, "orchestration"), built)


def library(compiler: Compiler, recipe: Recipe, includes: Includes) -> Path:
    """A user's source, with hooks and gates.

    Its key is its preprocessed text. That is slow to make, so the files that it may include are
    a second key, wherever they decide that text.
    """
    rewriters = (Path(str(module.__file__)).read_bytes() for module in (hooking, carrying))
    rewriting = *rewriters, recipe.trusted, mmap.PAGESIZE
    how = compiler, recipe.fixed_flags(compiler), _LINK, *rewriting
    files, search = recipe.files(compiler, includes), [*map(os.environ.get, _SEARCH_VARIABLES)]
    by_files = digest(*how, recipe, search, *itertools.chain(*(files or {}).items()))
    if files and (entry := found(by_files)):
        return entry
    text = recipe.preprocessed(compiler)
    has_all = files and not any(search) and are_all_of(files, text)

    def is_unedited() -> bool:
        if has_all:
            return recipe.files(compiler, Includes()) == files
        return recipe.preprocessed(compiler) == text

    def compile_and_link(output: Path) -> bool:
        scratch, assembly = str(output.parent), output.with_suffix(".s")
        compiled = recipe.compile(compiler, "-S", "-o", "-", scratch=scratch)
        compiled = hooking.with_one_hook_each(compiled, compiler)
        if recipe.carries and compiler.target.startswith("x86_64"):
            compiled = carrying.with_carrying_loads(compiled)
        assembly.write_bytes(hooking.with_gates(compiled, compiler, recipe.trusted))
        words = *_QUIET, *_LINK, str(assembly), "-o", str(output)
        compiler.run(*words, subject=str(recipe.source), scratch=scratch)
        return is_unedited()

    entry = cached(digest(*how, text), compile_and_link)
    if has_all and not entry.name.startswith("edited") and is_unedited():
        add_key(entry, by_files)
    return entry


def host(compiler: Compiler, name: Literal["orchestration", "kernels"]) -> Path:
    # A folder is one translation unit, which builds much sooner, and lets the hooks be inlined.
    own = [*sorted(CHILD.glob("*.cpp")), *sorted((CHILD / name).glob("*.cpp"))]
    own += sorted((CHILD / name).glob("inside/*.cpp"))
    units = [(own, ["-O2" if name == "kernels" else "-O1"])]
    if name == "kernels":
        units.append((sorted(CHILD.glob("kernels/tiles/*.cpp")), _arithmetic_flags(compiler)))
    common = [*_CPP17, *_QUIET, "-funsigned-char"]
    common += [f"-I{folder}" for folder in (CHILD, INCLUDE, KERNEL_INCLUDE)]
    commands = [
        [*common, *flags, *(f"-include{part}" for part in parts), "-c", "-x", "c++", "/dev/null"]
        for parts, flags in units
    ]

    def compile_and_link(output: Path) -> bool:
        def run(words: list[str], made: str) -> str:
            subject = "the emulator's own C++, which needs C++17,"
            compiler.run(*words, "-o", made, subject=subject, scratch=str(output.parent))
            return made

        with ThreadPoolExecutor() as pool:
            objects = pool.map(run, commands, (f"{output}{n}.o" for n in range(len(commands))))
            run([*objects, "-rdynamic", "-ldl"], str(output))
        return True

    files = sorted([*OUR_CPP.rglob("*.h"), *(part for parts, _ in units for part in parts)])
    key = digest(compiler, commands, _processor_features(), *map(Path.read_bytes, files))
    return cached(key, compile_and_link)


def _arithmetic_flags(compiler: Compiler) -> list[str]:
    flags = ["-O2", "-ftree-vectorize", "-fno-math-errno", "-fno-trapping-math", "-fwrapv"]
    flags += ["-fopenmp-simd", *([] if compiler.is_clang else ["-fvect-cost-model=dynamic"])]
    is_x86 = compiler.target.startswith("x86_64")
    return [*flags, "-march=native", "-mprefer-vector-width=512"] if is_x86 else flags


@functools.cache
def _processor_features() -> list[str]:
    """Machines that share a cache may differ in what ``-march=native`` allows."""
    return re.findall(r"(?m)^flags.*", Path("/proc/cpuinfo").read_text())[:1]
