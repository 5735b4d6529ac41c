"""Reads text as people really save it, within limits, and writes files all or nothing."""

import codecs
import contextlib
import gzip
import io
import itertools
import json
import os
import re
import secrets
import zlib
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

from tmr_runtime.base.errors import FormatError

PathLike = str | os.PathLike[str]

MAX_LINE = 16 << 20
MAX_NESTING = 64
MAX_UNPACKED = 512 << 20
MAX_UNPACKED_LOG = 4 << 30
MAX_PACKING = 200  # past MAX_UNPACKED, to refuse a bomb early; real logs pack about 20-fold

_CHUNK = 1 << 20
_STRING = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"?', re.DOTALL)
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}\n"))
_STEPS = bytes.maketrans(b"[{]}\n", b"\x01\x01\xff\xff\x00")
_UNDECODED = re.compile("[\udc80-\udcff]")


class CutShort(FormatError):
    """The file ends in the middle of a character, or of its gzip stream."""


class TooDeep(ValueError):
    def __init__(self, line: int) -> None:
        super().__init__(f"brackets nest more than {MAX_NESTING} deep")
        self.line = line  # within the text that was checked


def read_lines(path: PathLike, limit: int = MAX_UNPACKED) -> Generator[tuple[int, str], None, None]:
    """The numbered lines that are not blank.

    Raises:
        FormatError: the file cannot be read as text, or is past a limit.
    """
    number, partial = 0, ""
    for chunk in _read_chunks(path, limit):
        if not partial and chunk.isspace():
            number += chunk.count("\n")
            continue
        *lines, partial = (partial + chunk).split("\n")
        if max(len(partial), len(lines[0]) if lines else 0) > MAX_LINE:
            raise FormatError.at(path, number + 1, f"the line is longer than {MAX_LINE >> 20} MiB")
        for line in lines:
            number += 1
            if line and not line.isspace():
                yield number, line
        if partial.isspace():
            partial = ""
    if partial:
        yield number + 1, partial


def read_text(path: PathLike, limit: int = MAX_UNPACKED) -> str:
    """The whole text, with ``\\n`` for every kind of line end. Raises as ``read_lines`` does."""
    return "".join(_read_chunks(path, limit))


def read_start(path: PathLike) -> str:
    """Enough of the text to tell its format."""
    with contextlib.closing(_read_chunks(path, MAX_UNPACKED_LOG, measure=False)) as chunks:
        return "".join(itertools.islice(chunks, 2)).lstrip()


def check_nesting(text: str) -> None:
    """Raises ``TooDeep`` for brackets so deep that they would exhaust a parser's stack."""
    if text.count("[") + text.count("{") <= MAX_NESTING:
        return
    brackets = _STRING.sub("", text).encode().translate(None, _NOT_BRACKETS)
    depth = 0
    for start in range(0, len(brackets), _CHUNK):
        steps = brackets[start : start + _CHUNK].translate(_STEPS)
        depths = depth + np.cumsum(np.frombuffer(steps, np.int8))
        if depths.max() > MAX_NESTING:
            first = start + int(np.argmax(depths > MAX_NESTING))
            raise TooDeep(brackets.count(b"\n", 0, first) + 1)
        depth = depths[-1]


@contextlib.contextmanager
def write_atomically(path: PathLike) -> Iterator[IO[bytes]]:
    """A file that replaces ``path`` only once it is whole."""
    target = Path(path).resolve()
    scratch = target.parent / f".{secrets.token_hex(6)}.tmp"
    try:
        if Path(path).exists() and not Path(path).is_file():
            with Path(path).open("wb") as stream:  # a device or a pipe cannot be replaced
                yield stream
            return
        with scratch.open("xb") as file:
            yield file
        scratch.replace(target)
    except OSError as error:
        if error.filename is None or Path(error.filename) == scratch:
            error.filename, error.filename2 = os.fspath(path), None
        raise
    finally:
        with contextlib.suppress(OSError):
            scratch.unlink()


def same_file(a: PathLike, b: PathLike) -> bool:
    return Path(a).exists() and Path(b).exists() and Path(a).samefile(b)


def _read_chunks(path: PathLike, limit: int, *, measure: bool = True) -> Generator[str, None, None]:
    lines = 0
    try:
        with Path(path).open("rb") as raw:
            packed = raw.peek(2).startswith(b"\x1f\x8b")
            if measure and raw.seekable():
                _measure(path, raw, packed, limit)
            for text in _decode(gzip.GzipFile(fileobj=raw) if packed else raw, path, limit):
                if bad := None if text.isascii() else _UNDECODED.search(text):
                    good = text[: text.rfind("\n", 0, bad.start()) + 1]
                    lines += good.count("\n")
                    yield good
                    raise FormatError.at(path, lines + 1, "this is not UTF-8 or UTF-16 text")
                lines += text.count("\n")
                yield text
    except EOFError:
        raise CutShort.at(path, lines + 1, "the file is cut short") from None
    except UnicodeError:
        raise FormatError.at(path, lines + 1, "this is not UTF-8 or UTF-16 text") from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise FormatError.at(path, lines + 1, f"the gzip data is damaged: {error}") from None
    except OSError as error:
        raise FormatError.at(path, None, error.strerror or error) from None


def _measure(path: PathLike, raw: IO[bytes], packed: bool, limit: int) -> None:
    """Refuse an oversized file before any time or memory goes into parsing it."""
    size = raw.seek(0, os.SEEK_END)
    if packed:
        limit = min(limit, max(MAX_UNPACKED, MAX_PACKING * size))
        size = raw.seek(0)
        # Damage is left for the reading proper, which knows the line.
        with contextlib.suppress(EOFError, gzip.BadGzipFile, zlib.error):
            unpacked = gzip.GzipFile(fileobj=raw)
            while size <= limit and (chunk := unpacked.read(_CHUNK)):
                size += len(chunk)
    if size > limit:
        raise _too_large(path, limit)
    raw.seek(0)


def _decode(stream: Any, path: PathLike, limit: int) -> Iterator[str]:
    encoding = json.detect_encoding(stream.peek(4)[:4])
    characters = codecs.getincrementaldecoder(encoding)("surrogateescape")
    decoder = io.IncrementalNewlineDecoder(characters, translate=True)
    size = 0
    while data := stream.read1(_CHUNK):
        size += len(data)
        if size > limit:
            raise _too_large(path, limit)
        yield decoder.decode(data)
    if characters.getstate()[0]:
        raise EOFError
    yield decoder.decode(b"", final=True)


def _too_large(path: PathLike, limit: int) -> FormatError:
    return FormatError.at(path, None, f"the file holds more than {limit >> 20} MiB of text")
