"""Keeps what has been compiled. Any number of processes may share the cache.

An entry is one file, named by its key and by the digest of its own bytes. It appears by a rename,
so it is never seen half written, and one that no longer matches its name is built again.
"""

import contextlib
import hashlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

import platformdirs

from tmr_runtime.base.errors import BuildError


def digest(*parts: object) -> str:
    hashed = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else ascii(part).encode()
        hashed.update(b"%d:" % len(data) + data)
    return hashed.hexdigest()[:32]


def cached(key: str, build: Callable[[Path], bool]) -> Path:
    """The file for ``key``. If there is none, ``build`` writes it to the path that it is given.

    ``build`` says whether the file still matches the key. If not, it is used but never found again.
    """
    root = Path(os.environ.get("TMR_CACHE") or platformdirs.user_cache_dir("tmr-emulator"))
    folder = root.resolve() / key[:2]
    for entry in folder.glob(f"{key}-*"):
        with contextlib.suppress(OSError):
            if entry.name == f"{key}-{digest(entry.read_bytes())}" and os.access(entry, os.X_OK):
                return entry
    try:
        folder.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(prefix="building-", dir=folder)
    except OSError as error:
        advice = "set TMR_CACHE to a folder that you can write to"
        raise BuildError(f"the cache {root} cannot be used ({error.strerror}): {advice}") from None
    with scratch:
        built = Path(scratch.name, "built")
        try:
            name = key if build(built) else "edited"
            return built.replace(folder / f"{name}-{digest(built.read_bytes())}")
        except OSError as error:
            raise BuildError(
                f"nothing can be built in the cache {root}: {error.strerror}"
            ) from None
