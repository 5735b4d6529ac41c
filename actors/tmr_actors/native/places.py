"""Turns the child's lines and stacks into sites, named relative to the orchestration's folder."""

import contextlib
import copy
import functools
import os
from collections.abc import Sequence
from pathlib import Path

from tmr_actors.native.locator import Locator
from tmr_actors.native.messages import Line, Stack
from tmr_actors.native.source import Source, is_users
from tmr_runtime.base.sites import CppSite


class Places:
    """Each distinct question is worked out once."""

    def __init__(self, source: Path) -> None:
        self._folder = source.parent
        self._source = functools.cache(Source)
        self._inlined: dict[tuple[Path, int], list[CppSite]] = {}
        self._stacked: dict[tuple[Path, Line, Stack], CppSite] = {}
        self.of_call = functools.cache(self._of_call)
        self.of_stack = functools.cache(self._of_stack)
        self.output_name = functools.cache(self._output_name)

    def _of_call(self, line: Line) -> CppSite | None:
        path, number = _path(line[0]), line[1]
        if not number:
            return None
        source = self._source(path)
        site = self._site(path, source.call_line(number))
        site.task_id, site.id_lasts_to = source.task_id(number), source.last_line_with_id(number)
        return site

    def of_line(self, line: Line) -> CppSite | None:
        """Unless it is in our own headers, or the standard library's."""
        path = _path(line[0])
        return self._site(path, line[1]) if is_users(path) else None

    def of_addresses(self, library: Path, addresses: Sequence[int]) -> list[list[CppSite]]:
        """For each, the user's lines that were inlined there, the innermost first."""
        with contextlib.closing(Locator(library)) as locator:
            return [self._users(locator, [address]) for address in addresses]

    def of_call_with_callers(self, line: Line, stack: Stack, locator: Locator) -> CppSite | None:
        key = locator.library, line, stack
        if (site := self._stacked.get(key)) is None and (bare := self.of_call(line)):
            site = self._stacked[key] = copy.copy(bare)
            # The first is the call itself. With no other frame, nothing need be looked up.
            site.callers = tuple(self._users(locator, stack)[1:]) if len(stack) > 1 else ()
        return site

    def _users(self, locator: Locator, addresses: Sequence[int]) -> list[CppSite]:
        sites: list[CppSite] = []
        for address in addresses:
            if (key := (locator.library, address)) not in self._inlined:
                self._inlined[key] = list(filter(None, map(self.of_line, locator.lines(address))))
            sites += self._inlined[key]
        return sites

    def _of_stack(self, library: Path, stack: Stack) -> CppSite | None:
        """The innermost frame that is neither ours nor the standard library's."""
        sites = [site for inlined in self.of_addresses(library, stack) for site in inlined]
        if not sites:
            return None
        site = copy.copy(sites[0])  # other stacks pass through the same line
        site.callers = tuple(sites[1:])
        return site

    def _output_name(self, submit: Line, index: int, create_info: Line | None) -> str | None:
        name = self._source(_path(submit[0])).output_names(submit[1]).get(index)
        if name or not create_info or not create_info[1]:
            return name
        return self._source(_path(create_info[0])).create_info_name(create_info[1])

    def _site(self, path: Path, line: int) -> CppSite:
        site = CppSite(f"{os.path.relpath(path, self._folder)}:{line}")
        site.file = path
        return site


def _path(file: bytes) -> Path:
    return Path(os.path.normpath(os.fsdecode(file)))
