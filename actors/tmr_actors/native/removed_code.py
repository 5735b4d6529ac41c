"""Finds code that the preprocessor removed from a kernel, by comparing the two texts."""

import os
import re
from pathlib import Path

from tmr_actors.native.messages import Line
from tmr_actors.native.source import Source, is_users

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
