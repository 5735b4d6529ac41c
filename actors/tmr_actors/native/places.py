"""Turns the child's lines and stacks into sites, named relative to the orchestration's folder."""

import functools
import os
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

from tmr_actors.native.building import NATIVE
from tmr_actors.native.messages import Line, Stack
from tmr_actors.native.source import Source
from tmr_runtime.base.sites import CppSite

_LIBRARY_FILE = re.compile(r"^/usr/(include|lib)/|/include/c\+\+/")


class Places:
    """Each distinct question is worked out once."""

    def __init__(self, source: Path) -> None:
        self._folder = source.parent
        self._source = functools.cache(Source)
        self.of_call = functools.cache(self._of_call)
        self.of_stack = functools.cache(self._of_stack)
        self.output_name = functools.cache(self._output_name)

    def _of_call(self, line: Line) -> CppSite | None:
        path, number = _path(line[0]), line[1]
        if not number:
            return None
        source = self._source(path)
        site = self._site(path, source.call_line(number))
        site.task_id = source.task_id(number)
        return site

    def of_line(self, line: Line) -> CppSite | None:
        """Unless it is in our own headers, or the standard library's."""
        path = _path(line[0])
        return self._site(path, line[1]) if _is_users(path) else None

    def of_addresses(self, library: Path, addresses: Sequence[int]) -> list[list[CppSite]]:
        """For each, the user's lines that were inlined there, the innermost first."""
        asked = "".join(f"{address:#x}\n" for address in addresses).encode()
        try:
            command = ["addr2line", "-a", "-i", "-e", str(library)]
            answer = subprocess.run(command, input=asked, capture_output=True).stdout
        except OSError:  # it comes with the linker, but a report can do without
            answer = b""
        found: list[list[CppSite]] = [[] for _ in addresses]
        for sites, frames in zip(found, re.split(rb"(?m)^0x\w+$", answer)[1:], strict=False):
            lines = re.findall(rb"(?m)^(/.*):([1-9][0-9]*)\b", frames)
            sites += filter(None, (self.of_line((file, int(number))) for file, number in lines))
        return found

    def _of_stack(self, library: Path, stack: Stack) -> CppSite | None:
        """The innermost frame that is neither ours nor the standard library's."""
        sites = [site for inlined in self.of_addresses(library, stack) for site in inlined]
        if sites:
            sites[0].callers = tuple(sites[1:])
        return next(iter(sites), None)

    def _output_name(self, submit: Line, index: int, create_info: Line | None) -> str | None:
        name = self._source(_path(submit[0])).output_names(submit[1]).get(index)
        if name or not create_info or not create_info[1]:
            return name
        return self._source(_path(create_info[0])).create_info_name(create_info[1])

    def _site(self, path: Path, line: int) -> CppSite:
        return CppSite(f"{os.path.relpath(path, self._folder)}:{line}")


def _path(file: bytes) -> Path:
    return Path(os.path.normpath(os.fsdecode(file)))


def _is_users(path: Path) -> bool:
    return not path.is_relative_to(NATIVE) and not _LIBRARY_FILE.search(str(path))
