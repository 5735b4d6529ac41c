"""Writes a file all or nothing, so that a failure leaves what was there before."""

import contextlib
import os
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from tmr_runtime.formats.text import PathLike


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
