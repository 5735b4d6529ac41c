"""Finds the C++ compiler, and runs it. No text ever passes through a shell."""

import functools
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import attrs

from tmr_actors.native.tether import run_tethered
from tmr_runtime.base.errors import BuildError

_MOST_LINES = 60
_INSTALL = "install g++ or clang++ (on Debian or Ubuntu: apt install g++), or set CXX to yours"


class CompileError(BuildError):
    """The compiler ran, and refused its input."""


@attrs.frozen
class Compiler:
    command: tuple[str, ...]
    version: str

    @property
    def is_clang(self) -> bool:
        return "clang" in self.version

    def run(self, *words: str, failure: str, scratch: str | None = None) -> bytes:
        """Its standard output. Raises ``CompileError``, with ``failure`` and its own lines."""
        variables = os.environ | {"LANGUAGE": "en"}  # its errors are searched for the word
        variables |= {"TMPDIR": scratch} if scratch else {}
        ran = run_tethered([*self.command, *words], stderr=subprocess.PIPE, env=variables)
        if ran.returncode:
            lines = ran.stderr.decode(errors="replace").splitlines()
            more = [f"... and {len(lines) - _MOST_LINES:,} more lines"] * (len(lines) > _MOST_LINES)
            raise CompileError("\n".join([f"{failure}:", *lines[:_MOST_LINES], *more]))
        return ran.stdout


def find_compiler() -> Compiler:
    """``$CXX``, or else g++, or else clang++. Raises ``BuildError`` if there is none."""
    if sys.platform != "linux":
        raise BuildError("C++ orchestrations run only on Linux: use a container, or WSL on Windows")
    if chosen := os.environ.get("CXX", "").strip():
        try:
            # It may be a path with spaces, or a command such as "ccache g++".
            program, *words = [chosen] if shutil.which(chosen) else shlex.split(chosen)
        except ValueError as error:
            raise BuildError(f"CXX is {chosen!r}, which cannot be read: {error}") from None
        if not (path := shutil.which(program)):
            raise BuildError(f"CXX is {chosen!r}, and there is no such compiler: {_INSTALL}")
        return _identify((path, *words), Path(path).stat().st_mtime_ns)
    if not (path := shutil.which("g++") or shutil.which("clang++")):
        raise BuildError(f"there is no C++ compiler on PATH: {_INSTALL}")
    return _identify((path,), Path(path).stat().st_mtime_ns)


@functools.cache
def _identify(command: tuple[str, ...], changed_at: int) -> Compiler:
    ran = subprocess.run([*command, "--version"], capture_output=True, stdin=subprocess.DEVNULL)
    if ran.returncode or not ran.stdout:
        raise BuildError(f"{shlex.join(command)} does not answer as a C++ compiler: {_INSTALL}")
    return Compiler(command, ran.stdout.decode(errors="replace"))
