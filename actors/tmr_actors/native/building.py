"""Builds what a run needs: our host programs, and a user's source as a library for one to load."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import attrs

from tmr_actors.native.cache import cached, digest
from tmr_actors.native.compiler import Compiler, find_compiler
from tmr_runtime.base.errors import BuildError

NATIVE = Path(__file__).resolve().parent
INCLUDE, KERNEL_INCLUDE, HOST = NATIVE / "include", NATIVE / "kernel_include", NATIVE / "host"

_QUIET = "-pipe", "-w"
# These give each load and store a hook, and each address a line.
_HOOKED = "-fPIC", "-g1", "-gdwarf-4", "-fsanitize=thread", "-U_FORTIFY_SOURCE"
_PRELUDE = "-U__SANITIZE_THREAD__", "-include", f"{INCLUDE}/tmr/prelude.h"
_CLANG = "-mllvm", "-tsan-instrument-read-before-write"  # else `x[0] += 1` shows no read
OBSERVED_FUNCTIONS = "memcpy", "memmove", "memset", "memcmp"
# As in host/orchestration/pointers.cpp.
_REFUSED_FUNCTIONS = (
    *("memchr", "memrchr", "bcmp", "bzero", "bsearch", "qsort", "fread", "fwrite"),
    *("strlen", "strnlen", "strcmp", "strncmp", "strchr", "strcpy", "strncpy", "atoi", "strtol"),
)
# An orchestration runs once and is often huge, so it is compiled as quickly as can be.
_ORCHESTRATION = "-std=gnu++17", "-O0", "-fno-builtin"
_ASKS_FOR_SPELLING = re.compile(rb"\b(decltype|requires)\b[^;]{0,200}\bset_core_num\b")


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
    compiler, wrapped = find_compiler(), OBSERVED_FUNCTIONS + _REFUSED_FUNCTIONS
    # First, since its errors are the likely ones.
    built = library(compiler, source, _ORCHESTRATION, [*include, INCLUDE], define, wrapped)
    return Build(host(compiler, "orchestration"), built)


def library(
    compiler: Compiler,
    source: Path,
    flags: Sequence[str],
    include: Sequence[Path],
    define: Sequence[str],
    wrapped: Sequence[str],
) -> Path:
    """``source`` with hooks, and with its calls of the ``wrapped`` functions sent to the host."""
    fixed = [*_QUIET, *_HOOKED, *_PRELUDE, *_CLANG * compiler.is_clang, *flags]
    words = [*fixed, *(f"-I{folder}" for folder in include), *(f"-D{name}" for name in define)]
    words += ["-x", "c++", str(source)]
    # -Bsymbolic keeps the user's copies of templates, which have hooks, from giving way to ours.
    link = "-shared", "-Wl,-Bsymbolic", *(f"-Wl,--wrap={name}" for name in wrapped)
    failure = f"{source} does not compile"

    def key() -> str:
        """The preprocessed text covers each macro and include, even one that shadows another."""
        text = compiler.run(*words, "-E", "-fno-working-directory", failure=failure)
        return digest(compiler, fixed, link, text)

    def compile_and_link(output: Path) -> bool:
        scratch, compiled = str(output.parent), f"{output}.o"
        compiler.run(*words, "-c", "-o", compiled, failure=failure, scratch=scratch)
        compiler.run(*link, compiled, "-o", str(output), failure=failure, scratch=scratch)
        return key() == wanted  # it may have been edited meanwhile

    wanted = key()
    return cached(wanted, compile_and_link)


def host(compiler: Compiler, name: Literal["orchestration", "kernels"]) -> Path:
    # As one translation unit, which builds much sooner, and lets the hooks be inlined.
    parts = [*sorted(HOST.glob("*.cpp")), *sorted((HOST / name).glob("*.cpp"))]
    words = ["-std=gnu++17", *_QUIET, "-O2" if name == "kernels" else "-O1"]
    words += [f"-I{folder}" for folder in (HOST, INCLUDE, KERNEL_INCLUDE)]
    words += [word for part in parts for word in ("-include", str(part))]
    words += ["-x", "c++", "/dev/null", "-rdynamic", "-ldl"]
    files = sorted([*NATIVE.rglob("*.h"), *parts])

    def compile_and_link(output: Path) -> bool:
        failure = "this compiler cannot build the emulator's own C++, which needs C++17"
        compiler.run(*words, "-o", str(output), failure=failure, scratch=str(output.parent))
        return True

    return cached(digest(compiler, words, *map(Path.read_bytes, files)), compile_and_link)
