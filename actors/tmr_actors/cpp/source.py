"""Reads from a C++ file what the compiler does not tell: which variable holds what.

This matches text, and does not parse. Where it finds no name, a report falls back on an id.
"""

import bisect
import contextlib
import copy
import functools
import itertools
import os
import re
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from tmr_actors.cpp.messages import Line, Stack
from tmr_runtime.base.sites import CppSite

OUR_CPP = Path(__file__).resolve().parent
_LIBRARY_FILE = re.compile(r"^/usr/(include|lib)/|/include/c\+\+/")
_NOT_CODE = re.compile(
    r'//.*|/\*[\s\S]*?\*/|"(?:\\.|[^"\\\n])*"|^[ \t]*#(?:.*\\\n)*.*', re.MULTILINE
)
_CALL = re.compile(r"\b(?:\w*rt_submit_\w+|alloc_tensors|[gs]et_tensor_data|\w*rt_scope_\w+)\b")
_HOLDER = re.compile(
    r"(?:\b(?:TaskOutputTensors|\w*TaskId|auto)\s+(\w+)\s*[({]|([\w.\[\]]+)\s*=)"
    r"\s*(?:\w*rt_submit_\w+|alloc_tensors)\s*\("
)
_DECLARATION = re.compile(
    r"\b(?:TaskOutputTensors|\w*TaskId|auto)[\s&]+\w+\s*[=({]\s*(?:\w*rt_submit_|alloc_tensors)"
)
_CREATE_INFO = re.compile(r"\bTensorCreateInfo\s+(\w+)|(\w+)\s*=\s*TensorCreateInfo\b")
_NEXT_DECLARATOR = re.compile(r"[)}]\s*,\s*\w+\s*[({=]")
_INFO_SUFFIX = re.compile(r"_?(?:create_info|info|ci|Info)$")
_TENSOR = re.compile(r"\b(\w+)\s*=\s*(?:\w+\()?\w+\.tensor\((\d+)\)(?:\.ref\(\))?\)?\s*[;,]")
_SCALAR = re.compile(r"\b(\w+)\s*=[^;=]{0,80}?\.scalar\((\d+)\)\)*\s*;")
_ENTRY = re.compile(r"\bvoid\s+(\w+)\s*\(\s*const\s+(?:Chip|ChipStorage|L2)TaskArgs\s*&\s*\w*\s*\)")
_BRACE = re.compile("[{}]")
_REACH = 20_000  # how many characters away a statement's end, or a use of its result, may be


def is_users(path: Path) -> bool:
    """Whether it is neither one of our headers nor the standard library's."""
    return not path.is_relative_to(OUR_CPP) and not _LIBRARY_FILE.search(str(path))


class Source:
    """Its ``code`` and ``lines`` are without comments, strings and directives."""

    def __init__(self, path: Path) -> None:
        try:
            text = path.read_text(encoding="utf-8-sig", errors="replace")
        except OSError:  # a #line directive can name any file
            text = ""
        self.code = _NOT_CODE.sub(lambda match: "\n" * match[0].count("\n"), text)
        self.lines = self.code.split("\n")
        self._starts = [0, *itertools.accumulate(len(line) + 1 for line in self.lines)]

    def call_line(self, line: int) -> int:
        """The line on which a call's name stands. Compilers give any line of its statement."""
        start, end = self._statement(line)
        calls = [self._line_at(call.start()) for call in _CALL.finditer(self.code, start, end)]
        return max((at for at in calls if at <= line), default=line)

    def task_id(self, line: int) -> str | None:
        """An expression for the id of the task that is submitted on ``line``."""
        start, end = self._statement(line)
        if not (holder := _HOLDER.search(self.code, start, end)):
            return None
        name = holder[1] or holder[2]
        return name if ".task_id()" in self.code[start:end] else f"{name}.task_id()"

    def last_line_with_id(self, line: int) -> int | None:
        """Where the variable of ``task_id`` goes out of scope, if that statement declares it."""
        start, end = self._statement(line)
        if not _DECLARATION.search(self.code, start, end):
            return None
        rest = self._rest_of_block(end)
        return self._line_at(end + len(rest)) if len(rest) < _REACH else None

    def bodies_of(self, function: str) -> list[str]:
        return [self._rest_of_block(head.end()) for head in self._definitions(function)]

    def output_names(self, line: int) -> dict[int, str]:
        """The variables that the new outputs of that task are put in, by index."""
        start, end = self._statement(line)
        if not (holder := _HOLDER.search(self.code, start, end)):
            return {}
        name = re.escape(holder[1] or holder[2])
        after = re.split(rf"\b{name}\s*=[^=]", self._rest_of_block(end), maxsplit=1)[0]
        taken = re.findall(rf"\b(\w+)\s*=\s*{name}\.get_ref\((\d+)\)\s*[;,]", after)
        return {int(index): variable for variable, index in reversed(taken)}  # the first one wins

    def create_info_name(self, line: int) -> str | None:
        """What a create-info's variable suggests for its tensor: ``scores`` for ``scores_info``."""
        start, end = self._statement(line)
        end = max(end, self._starts[min(line, len(self._starts) - 1)] - 1)
        found = _CREATE_INFO.findall(self.code, start, end)
        if len(found) != 1 or _NEXT_DECLARATOR.search(self.code, start, end):
            return None  # with several, the line does not say which
        variable = "".join(found[0])
        return _INFO_SUFFIX.sub("", variable) or variable

    def argument_names(self, entry: str) -> tuple[dict[int, str], dict[int, str]]:
        """The variables that the entry function puts its tensors in, and its scalars, by index."""
        body = self._from(entry)
        tensors, scalars = (
            {int(index): name for name, index in reversed(pattern.findall(body))}
            for pattern in (_TENSOR, _SCALAR)
        )
        return tensors, scalars

    def argument_counts(self, entry: str) -> tuple[int, int]:
        """How many tensors, and how many scalars, the entry function seems to need."""
        body = self._from(entry)
        tensors, scalars = (
            max(map(int, re.findall(rf"\.{kind}\((\d{{1,3}})\)", body)), default=-1) + 1
            for kind in ("tensor", "scalar")
        )
        return tensors, scalars

    def entry_name(self) -> str | None:
        """The last function that looks like an entry, as its helpers come before it."""
        return next(reversed(_ENTRY.findall(self.code)), None)

    def _from(self, function: str) -> str:
        """The text from the start of a function's body."""
        found = next(self._definitions(function), None)
        return self.code[found.end() :] if found else ""

    def _definitions(self, function: str) -> Iterator[re.Match[str]]:
        return re.finditer(rf"\b{re.escape(function)}\s*\([^)]*\)\s*\{{", self.code)

    def _rest_of_block(self, start: int) -> str:
        depth = 0
        for brace in _BRACE.finditer(self.code, start, start + _REACH):
            if (depth := depth + (1 if brace[0] == "{" else -1)) < 0:
                return self.code[start : brace.start()]
        return self.code[start : start + _REACH]

    def _statement(self, line: int) -> tuple[int, int]:
        """From the last semicolon before ``line`` to the first one on it or after it."""
        here = self._starts[min(max(line, 1), len(self._starts)) - 1]
        end = self.code.find(";", here, here + _REACH)
        return self.code.rfind(";", max(0, here - _REACH), here) + 1, max(end, here)

    def _line_at(self, offset: int) -> int:
        return bisect.bisect_right(self._starts, offset)


_LINE_MARKER = re.compile(rb'# (\d+) "(.*)"')
_ESCAPE = re.compile(rb"\\([0-7]{3}|.)")
_NO_WORK = re.compile(r"\(void\)\s*\w+|\bdo\b|while\s*\((0|false)\)|\breturn\b|[\s;(){}]")


def first_removed_line(source: Path, preprocessed: bytes) -> Line | None:
    """The first of the user's lines that had code, and was left with none.

    There is none for a kernel whose entry is written empty, whatever else its files hold.
    """
    bodies = Source(source).bodies_of("kernel_entry")
    if bodies and not any(map(_has_work, bodies)):
        return None
    for file, kept in _lines_with_work(preprocessed).items():
        if is_users(path := Path(os.path.normpath(os.fsdecode(file)))):
            for number, line in enumerate(Source(path).lines, 1):
                if number not in kept and _has_work(line):
                    return file, number
    return None


def _has_work(code: str) -> bool:
    return bool(_NO_WORK.sub("", code))


def _lines_with_work(preprocessed: bytes) -> dict[bytes, set[int]]:
    kept: dict[bytes, set[int]] = {}
    lines, number = set[int](), 0
    for line in preprocessed.split(b"\n"):
        if marker := _LINE_MARKER.match(line):
            lines, number = kept.setdefault(_unescaped(marker[2]), set()), int(marker[1])
            continue
        if _has_work(line.decode(errors="replace")):
            lines.add(number)
        number += 1
    return kept


def _unescaped(name: bytes) -> bytes:
    return _ESCAPE.sub(lambda code: bytes([int(code[1], 8)]) if code[1][1:] else code[1], name)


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


class Places:
    """Each distinct question is worked out once."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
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
