"""Finds every file that a source may include, much sooner than the preprocessor would.

It follows each ``#include`` and ``__has_include`` into every folder where that could be found,
whatever the macros say. So it also notices a new header that would hide an old one.
"""

import functools
import os
import re
from collections.abc import Sequence
from pathlib import Path

_NAMED = re.compile(rb'(?:#\s*(?:include|import|embed)\w*|__has_\w+\s*\()\s*[<"]([^>"\n]+)')
_UNTOLD = re.compile(
    rb"(?:#\s*include\w*\s|__has_include\w*\s*\()\s*\w|__(?:DATE|TIME|TIMESTAMP)__"
)
_MARKER = re.compile(rb'\n# 1 "([^<"][^"]*)" 1')
_SYSTEM = "/usr/"  # its headers change with the compiler, whose version is part of every key


class Includes:
    """Each file is read once, so one of these serves only one check."""

    def __init__(self) -> None:
        self._read, self._folder = functools.cache(_read), functools.cache(os.path.realpath)

    def of(self, sources: Sequence[Path], folders: Sequence[Path]) -> dict[str, bytes] | None:
        """Their contents by path, or ``None`` if only the preprocessor can tell."""
        found, seen, paths = {}, set(), [str(source) for source in sources]
        searched = list(map(str, folders))
        for path in paths:
            folder, name = os.path.split(path)
            if (place := (self._folder(folder), name)) in seen:
                continue
            seen.add(place)
            if not (read := self._read(path)):
                continue
            found[path], names = read
            if names is None:
                return None
            paths += (os.path.join(each, n) for n in names for each in (folder, *searched))  # noqa: PTH118
        return found


def are_all_of(files: dict[str, bytes], preprocessed: bytes) -> bool:
    """Whether the compiler read nothing else, as it would through a flag in ``CXX``."""
    read = {os.path.realpath(os.fsdecode(path)) for path in set(_MARKER.findall(preprocessed))}
    return all(path.startswith(_SYSTEM) for path in read - set(map(os.path.realpath, files)))


def _read(path: str) -> tuple[bytes, list[str] | None] | None:
    try:
        text = Path(path).read_bytes()
    except (OSError, ValueError):
        return None
    return text, None if _UNTOLD.search(text) else list(map(os.fsdecode, _NAMED.findall(text)))
