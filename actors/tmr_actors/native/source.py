"""Reads from a C++ file what the compiler does not tell: which variable holds what.

This matches text, and does not parse. Where it finds no name, a report falls back on an id.
"""

import bisect
import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from tmr_actors.native.building import NATIVE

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
    return not path.is_relative_to(NATIVE) and not _LIBRARY_FILE.search(str(path))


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
