"""Builds what a run needs: our host programs, and a user's source as a library for one to load."""

import mmap
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import attrs

from tmr_actors.native import hooking
from tmr_actors.native.cache import cached, digest
from tmr_actors.native.compiler import Compiler, find_compiler
from tmr_runtime.base.errors import BuildError

NATIVE = Path(__file__).resolve().parent
INCLUDE, KERNEL_INCLUDE, HOST = NATIVE / "include", NATIVE / "kernel_include", NATIVE / "host"

_QUIET, _CPP17 = ("-pipe", "-w"), ("-std=gnu++17",)
_FOR_USERS = "-fPIC", "-g1", "-gdwarf-4", "-U_FORTIFY_SOURCE", "-fno-builtin"
_PRELUDE = "-include", f"{INCLUDE}/tmr/prelude.h"
# -Bsymbolic keeps the user's copies of templates, which have hooks, from giving way to ours.
_LINK = "-shared", "-Wl,-Bsymbolic", *(f"-Wl,--wrap={name}" for name in hooking.WRAPPED)
_ASKS_FOR_SPELLING = re.compile(rb"\b(decltype|requires)\b[^;]{0,200}\bset_core_num\b")


@attrs.frozen
class Recipe:
    """How to compile a user's source."""

    source: Path
    include: Sequence[Path]
    define: Sequence[str]
    flags: Sequence[str]
    level: int  # of optimisation
    trusted: tuple[bytes, ...] = ()  # as for ``hooking.hooked``

    def fixed_flags(self, compiler: Compiler) -> list[str]:
        hooks = hooking.hook_flags(compiler, self.level)
        return [*_QUIET, *_FOR_USERS, *hooks, *_PRELUDE, *self.flags]

    def compile(self, compiler: Compiler, *stage: str, scratch: str | None = None) -> bytes:
        words = [*self.fixed_flags(compiler), *(f"-I{folder}" for folder in self.include)]
        words += [*(f"-D{name}" for name in self.define), "-x", "c++", str(self.source)]
        return compiler.run(*words, *stage, subject=str(self.source), scratch=scratch)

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
    built = library(compiler, recipe)  # first, since its errors are the likely ones
    return Build(host(compiler, "orchestration"), built)


def library(compiler: Compiler, recipe: Recipe) -> Path:
    """A user's source, with hooks and gates."""

    def key() -> str:
        """The preprocessed text covers each macro and include, even one that shadows another."""
        rewriting = Path(hooking.__file__).read_bytes(), recipe.trusted, mmap.PAGESIZE
        flags = recipe.fixed_flags(compiler), _LINK
        return digest(compiler, *flags, *rewriting, recipe.preprocessed(compiler))

    def compile_and_link(output: Path) -> bool:
        scratch, assembly = str(output.parent), output.with_suffix(".s")
        compiled = recipe.compile(compiler, "-S", "-o", "-", scratch=scratch)
        assembly.write_bytes(hooking.hooked(compiled, compiler, recipe.trusted))
        words = *_QUIET, *_LINK, str(assembly), "-o", str(output)
        compiler.run(*words, subject=str(recipe.source), scratch=scratch)
        return key() == wanted  # it may have been edited meanwhile

    wanted = key()
    return cached(wanted, compile_and_link)


def host(compiler: Compiler, name: Literal["orchestration", "kernels"]) -> Path:
    # As one translation unit, which builds much sooner, and lets the hooks be inlined.
    parts = [*sorted(HOST.glob("*.cpp")), *sorted((HOST / name).glob("*.cpp"))]
    words = [*_CPP17, *_QUIET, "-O2" if name == "kernels" else "-O1"]
    words += [f"-I{folder}" for folder in (HOST, INCLUDE, KERNEL_INCLUDE)]
    words += [word for part in parts for word in ("-include", str(part))]
    words += ["-x", "c++", "/dev/null", "-rdynamic", "-ldl"]
    files = sorted([*NATIVE.rglob("*.h"), *parts])

    def compile_and_link(output: Path) -> bool:
        subject = "the emulator's own C++, which needs C++17,"
        compiler.run(*words, "-o", str(output), subject=subject, scratch=str(output.parent))
        return True

    return cached(digest(compiler, words, *map(Path.read_bytes, files)), compile_and_link)
