"""Reads text files as people really save them, within the stated limits, and writes atomically."""

import contextlib
import gzip
import io
import json
import os
import secrets
import zlib
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import IO, Any

from tmr_runtime.base.errors import FormatError

PathLike = str | os.PathLike[str]
Lines = Generator[tuple[int, str], None, None]

MAX_LINE = 16 << 20
MAX_UNPACKED = 512 << 20
MAX_UNPACKED_LOG = 4 << 30
MAX_PACKING = 200  # past MAX_UNPACKED, to refuse a bomb early; real logs pack about 20-fold


TOO_DEEP = "brackets nest too deep"  # what a parser's RecursionError means


class CutShortError(FormatError):
    """The file ends in the middle of a character, or of its gzip stream."""


def read_lines(path: PathLike, limit: int = MAX_UNPACKED) -> Lines:
    """The numbered lines that are not blank.

    Raises:
        FormatError: the file cannot be read as text, or is past a limit.
    """
    for number, piece in _pieces(path, limit):
        if len(line := piece.removesuffix("\n")) > MAX_LINE:
            raise FormatError.at(path, number, f"the line is longer than {MAX_LINE >> 20} MiB")
        if not piece.isspace():
            yield number, line


def read_text(path: PathLike, limit: int = MAX_UNPACKED) -> str:
    """The whole text, with ``\\n`` for every kind of line end. Raises as ``read_lines`` does."""
    text = io.StringIO()
    text.writelines(piece for _, piece in _pieces(path, limit))
    return text.getvalue()


def read_start(path: PathLike) -> str:
    """Enough of the text to tell its format, however large the file is."""
    start = ""
    for _, piece in _pieces(path, MAX_UNPACKED, measure=False):
        if len(start := start + piece) > 1 << 16:
            break
    return start.lstrip()


def _pieces(path: PathLike, limit: int, *, measure: bool = True) -> Lines:
    """Each line with its number. One that is longer than ``MAX_LINE`` comes in several pieces."""
    number, size = 1, 0
    try:
        with Path(path).open("rb") as file:
            data: Any = gzip.open(file) if file.peek(2).startswith(b"\x1f\x8b") else file  # noqa: SIM115
            if measure and file.seekable():  # to refuse a large file before any of it is parsed
                limit = min(limit, max(MAX_UNPACKED, MAX_PACKING * Path(path).stat().st_size))
                # Damage is left for the reading below, which knows the line.
                with contextlib.suppress(EOFError, gzip.BadGzipFile, zlib.error):
                    data.seek(limit)
                    size = limit + 1 if data.read(1) else 0
                data.seek(0)
            with io.TextIOWrapper(data, json.detect_encoding(data.peek(4)[:4])) as text:
                while size <= limit and (piece := text.readline(MAX_LINE + 1)):
                    yield number, piece
                    number, size = number + piece.endswith("\n"), size + len(piece)
    except EOFError:
        raise CutShortError.at(path, number, "the file is cut short") from None
    except UnicodeDecodeError as error:
        if error.reason in ("unexpected end of data", "truncated data"):
            raise CutShortError.at(path, number, "the file is cut short") from None
        number += error.object[: error.start].count(b"\n")  # the decoder reads ahead
        raise FormatError.at(path, number, "this is not UTF-8 or UTF-16 text") from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise FormatError.at(path, number, f"the gzip data is damaged: {error}") from None
    except OSError as error:
        raise FormatError.at(path, None, error.strerror or error) from None
    if size > limit:
        raise FormatError.at(path, None, f"the file holds more than {limit >> 20} MiB of text")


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


def same_path(path: PathLike, other: object) -> bool:
    """Neither need exist yet, and ``other`` need not be a path."""
    if not isinstance(other, str | os.PathLike):
        return False
    return os.path.realpath(path) == os.path.realpath(other) or same_file(path, other)
