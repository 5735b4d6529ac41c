"""Builds the two things that a run needs: our host program, and the user's source as a library."""

import re
from collections.abc import Sequence
from pathlib import Path

import attrs

from tmr_actors.native.cache import cached, digest
from tmr_actors.native.compiler import Compiler, find_compiler
from tmr_runtime.base.errors import BuildError

INCLUDE = Path(__file__).resolve().parent / "include"
HOST = INCLUDE.with_name("host")

_LANGUAGE = "-std=gnu++17", "-pipe", "-w"
# An orchestration runs once and is often huge, so it is compiled as quickly as can be. The rest
# gives each load and store a hook, and each address a line.
_OBSERVED = "-O0", "-fPIC", "-g1", "-gdwarf-4", "-fsanitize=thread", "-fno-builtin"
_PRELUDE = "-U_FORTIFY_SOURCE", "-U__SANITIZE_THREAD__", "-include", f"{INCLUDE}/tmr/prelude.h"
_CLANG = "-mllvm", "-tsan-instrument-read-before-write"  # else `x[0] += 1` shows no read
_WRAPPED = "memcpy", "memmove", "memset", "memcmp"
# -Bsymbolic keeps the user's copies of templates, which have hooks, from giving way to the host's.
_LINK = "-shared", "-Wl,-Bsymbolic", *(f"-Wl,--wrap={name}" for name in _WRAPPED)
_ASKS_FOR_SPELLING = re.compile(rb"\b(decltype|requires)\b[^;]{0,200}\bset_core_num\b")


@attrs.frozen
class Build:
    host: Path
    library: Path


def build(source: Path, include: Sequence[Path], define: Sequence[str]) -> Build:
    """Raises ``BuildError``, with the compiler's own lines if it has any."""
    try:
        text = source.read_bytes()
    except OSError as error:
        raise BuildError(f"{source}: {error.strerror}") from None
    if _ASKS_FOR_SPELLING.search(text) and "TMR_ONLY_CORE_NUM" not in define:
        define = [*define, "TMR_ONLY_BLOCK_NUM"]  # such a source compiles only if just one exists
    compiler = find_compiler()
    flags = [*(f"-I{folder}" for folder in (*include, INCLUDE)), *(f"-D{name}" for name in define)]
    library = _library(compiler, source, flags)  # first, since its errors are the likely ones
    return Build(_host(compiler), library)


def _library(compiler: Compiler, source: Path, flags: list[str]) -> Path:
    words = [*_LANGUAGE, *_OBSERVED, *_PRELUDE, *_CLANG * compiler.is_clang, *flags]
    words += ["-x", "c++", str(source)]
    failure = f"{source} does not compile"

    def key() -> str:
        """The preprocessed text covers every include, even a new one that shadows another."""
        text = compiler.run(*words, "-E", "-fno-working-directory", failure=failure)
        return digest(compiler, words, _LINK, text)

    def compile_and_link(output: Path) -> bool:
        scratch, compiled = str(output.parent), f"{output}.o"
        compiler.run(*words, "-c", "-o", compiled, failure=failure, scratch=scratch)
        compiler.run(*_LINK, compiled, "-o", str(output), failure=failure, scratch=scratch)
        return key() == wanted  # it may have been edited meanwhile

    wanted = key()
    return cached(wanted, compile_and_link)


def _host(compiler: Compiler) -> Path:
    # As one translation unit, which parses the standard headers once and so builds much sooner.
    parts = [word for part in sorted(HOST.glob("*.cpp")) for word in ("-include", str(part))]
    words = [*_LANGUAGE, "-O1", f"-I{INCLUDE}", *parts, "-x", "c++", "/dev/null"]
    words += ["-rdynamic", "-ldl"]
    files = sorted(path for folder in (HOST, INCLUDE) for path in folder.rglob("*.*"))

    def compile_and_link(output: Path) -> bool:
        failure = "this compiler cannot build the emulator's own C++, which needs C++17"
        compiler.run(*words, "-o", str(output), failure=failure, scratch=str(output.parent))
        return True

    return cached(digest(compiler, words, *map(Path.read_bytes, files)), compile_and_link)
