"""Turns the child's lines and stacks into sites, named relative to the orchestration's folder."""

import functools
import os
import re
import subprocess
from pathlib import Path

from tmr_actors.native.building import INCLUDE
from tmr_actors.native.messages import Line, Stack
from tmr_actors.native.source import Source
from tmr_runtime.base.sites import CppSite

_LIBRARY_FILE = re.compile(r"^/usr/(include|lib)/|/include/c\+\+/")


class Places:
    """Each distinct question is worked out once."""

    def __init__(self, source: Path, library: Path) -> None:
        self._folder, self._library = source.parent, library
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

    def _of_stack(self, stack: Stack) -> CppSite | None:
        """The innermost frame that is neither ours nor the standard library's."""
        command = ["addr2line", "-i", "-e", str(self._library), *map(hex, stack)]
        try:
            frames = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL).stdout
        except OSError:  # it comes with the linker, but a report can do without
            return None
        lines = re.findall(rb"^(/.*):([1-9][0-9]*)\b", frames, re.MULTILINE)
        places = [(_path(file), int(number)) for file, number in lines]
        sites = [self._site(path, number) for path, number in places if _is_users(path)]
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
    return not path.is_relative_to(INCLUDE) and not _LIBRARY_FILE.search(str(path))
