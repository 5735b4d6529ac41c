"""The cache, which several runs may share.

A built entry is one file, named by its key and by the digest of its own bytes. It appears by a
rename, so it is never seen half written, and one that no longer matches its name is built again.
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


def cache_folder() -> Path:
    return Path(
        os.environ.get("TMR_CACHE") or platformdirs.user_cache_dir("tmr-emulator")
    ).resolve()


def found(key: str) -> Path | None:
    for entry in (cache_folder() / key[:2]).glob(f"{key}-*"):
        with contextlib.suppress(OSError):
            if entry.name == f"{key}-{digest(entry.read_bytes())}" and os.access(entry, os.X_OK):
                return entry.resolve()
    return None


def add_key(entry: Path, key: str) -> None:
    """Let another key find it too, if the cache allows that."""
    link = cache_folder() / key[:2] / f"{key}-{entry.name.partition('-')[2]}"
    with contextlib.suppress(OSError):
        link.parent.mkdir(exist_ok=True)
        link.symlink_to(os.path.relpath(entry, link.parent))


def cached(key: str, build: Callable[[Path], bool]) -> Path:
    """The file for ``key``. If there is none, ``build`` writes it to the path that it is given.

    ``build`` says whether the file still matches the key. If not, it is used but never found again.
    """
    if entry := found(key):
        return entry
    folder = (root := cache_folder()) / key[:2]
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
