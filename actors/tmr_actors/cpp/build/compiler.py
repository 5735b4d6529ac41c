"""Finds the C++ compiler, and runs it. No text ever passes through a shell."""

import errno
import functools
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import attrs

from tmr_actors.cpp.build.tether import run_tethered
from tmr_runtime.base.errors import BuildError

_MOST_LINES = 60
_INSTALL = "install g++ or clang++ (on Debian or Ubuntu: apt install g++), or set CXX to yours"


_FIRST_ERROR = re.compile(r"(?im)^(?:(.+?):(\d+):(?:\d+:)? )?.*?\berror: (.*)")
_OUT_OF_ROOM = errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.ENOMEM, errno.EMFILE
_MACHINE_FAULTS = (*map(os.strerror, (*_OUT_OF_ROOM, errno.EIO, errno.EROFS)),)
_OUR_NOTE = "cc1plus: note: enable pass"  # which a flag of ours causes


class CompileError(BuildError):
    """The compiler found a fault in the source. ``cause`` and ``line`` are its first error's."""

    cause: str
    line: tuple[bytes, int]


@attrs.frozen
class Compiler:
    command: tuple[str, ...]
    version: str
    target: str  # the kind of machine that it builds for

    @property
    def is_clang(self) -> bool:
        return "clang" in self.version

    def run(self, *words: str, subject: str, scratch: str | None = None) -> bytes:
        """Its standard output.

        Raises:
            CompileError: the source of ``subject`` is at fault.
            BuildError: something else is, such as a full disk.
        """
        variables = os.environ | {"LANGUAGE": "en"}  # its errors are searched for the word
        variables |= {"TMPDIR": scratch} if scratch else {}
        ran = run_tethered([*self.command, *words], stderr=subprocess.PIPE, env=variables)
        if ran.returncode:
            raise _failure(subject, ran.stderr.decode(errors="replace"), ran.returncode)
        return ran.stdout


def _failure(subject: str, output: str, status: int) -> BuildError:
    lines = [line for line in output.splitlines() if not line.startswith(_OUR_NOTE)]
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"... and {len(lines) - _MOST_LINES:,} more lines"]
    first = _FIRST_ERROR.search(output)
    is_at_a_line = first and first[1] and "internal compiler error" not in first[0]
    if not (first and is_at_a_line) or first[3].endswith(_MACHINE_FAULTS):
        said = lines or [f"the compiler ended with status {status}, and gave no reason"]
        return BuildError("\n".join([f"{subject} could not be built:", *said]))
    error = CompileError("\n".join([f"{subject} does not compile:", *lines]))
    error.cause, error.line = first[3], (os.fsencode(first[1]), int(first[2]))
    return error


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
    def answer(question: str) -> str:
        ran = subprocess.run([*command, question], capture_output=True, stdin=subprocess.DEVNULL)
        if ran.returncode or not ran.stdout:
            raise BuildError(f"{shlex.join(command)} does not answer as a C++ compiler: {_INSTALL}")
        return ran.stdout.decode(errors="replace")

    return Compiler(command, answer("--version"), answer("-dumpmachine"))
