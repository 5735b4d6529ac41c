"""Finds the source lines of a library's addresses, by asking one ``addr2line`` for them all."""

import contextlib
import functools
import itertools
import re
import subprocess
from pathlib import Path

from tmr_actors.native.messages import Line

_ADDRESS = re.compile(rb"(?m)^0x\w+$")
_ADDRESS_ZERO = re.compile(rb"0x0+$")
_LINE = re.compile(rb"(?m)^(/.*):([1-9][0-9]*)\b")


class Locator:
    """The process starts with the first question. ``close`` must be called."""

    def __init__(self, library: Path) -> None:
        self.library = library
        self._cleanup = contextlib.ExitStack()

    def lines(self, address: int) -> list[Line]:
        """The lines that were inlined there, the innermost first."""
        with contextlib.suppress(OSError):  # it comes with the linker, but a report can do without
            process = self._process
            assert process.stdin and process.stdout
            process.stdin.write(b"%#x\n0\n" % address)  # the echo of the 0 ends the answer
            process.stdin.flush()
            said = itertools.takewhile(lambda line: not _ADDRESS_ZERO.match(line), process.stdout)
            answer = _ADDRESS.split(b"".join(said))[-1]
            return [(file, int(number)) for file, number in _LINE.findall(answer)]
        return []

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._cleanup.close()

    @functools.cached_property
    def _process(self) -> "subprocess.Popen[bytes]":
        command, pipe = ["addr2line", "-a", "-i", "-e", str(self.library)], subprocess.PIPE
        process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
        return self._cleanup.enter_context(process)
