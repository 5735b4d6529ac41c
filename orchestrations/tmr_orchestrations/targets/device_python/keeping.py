"""Keeps what was read of a target, for as long as nothing changes that it was read from.

That is every file that the reading process opened or looked for, every module that it imported,
and its environment. Nothing is kept if native code may have read something unseen.
"""

import contextlib
import os
import pickle
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from tmr_actors.cpp.build.cache import cache_folder, digest
from tmr_orchestrations.reads import INSTALLED, WATCHER, Read, Reads, changed_among, tell_watcher
from tmr_runtime.formats.files import write_atomically

SHELLS_OWN = (
    "_",
    "OLDPWD",
    "SHLVL",
)  # variables that change all the time, so no target is shown them

_LARGEST = 64 << 20
# The packages whose native code is known to read files only through Python, or by the calls below.
_KNOWN = {"torch", "functorch", "numpy", "ml_dtypes", "msgspec", "optree", "gmpy2", "markupsafe"}
_KNOWN |= {"yaml", "_yaml", "greenlet", *sys.stdlib_module_names}
_READS_UNSEEN = re.compile(rb"from_file\b|FileReader|jit\.load|load_library|os\.(access|readlink)")


class Kept:
    """The one answer to a question that there is room for."""

    def __init__(self, question: Sequence[str]) -> None:
        self._path = cache_folder() / "read" / digest(sys.executable, Path.cwd(), *question)
        self._environment = digest(
            sorted(item for item in os.environ.items() if item[0] not in (WATCHER, *SHELLS_OWN))
        )

    def answer(self) -> bytes | None:
        with contextlib.suppress(OSError):
            stored = self._path.read_bytes()
            if stored[:32].decode("latin-1") == digest(self._environment, stored[32:]):
                stamps, answer = pickle.loads(stored[32:])
                reads = {Read(*read): stamp for read, stamp in stamps}
                if not changed_among(reads):
                    tell_watcher(reads)
                    return bytes(answer)
        return None

    def keep(self, answer: bytes, reads: Reads) -> None:
        """For the reading process."""
        modules = {
            name: getattr(m, "__dict__", {}).get("__file__") for name, m in sys.modules.items()
        }
        files = {name: file for name, file in modules.items() if isinstance(file, str)}
        if len(answer) > _LARGEST or not reads.is_complete or any(map(_is_opaque, files.items())):
            return
        reads.add(files.values(), "all")
        reads.add(sys.path, "modules")
        body = pickle.dumps(
            ([(tuple(read), stamp) for read, stamp in reads.stamps.items()], answer)
        )
        with contextlib.suppress(OSError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with write_atomically(self._path) as file:
                file.write(digest(self._environment, body).encode() + body)


def _is_opaque(module: tuple[str, str]) -> bool:
    package, file = module[0].partition(".")[0], module[1]
    if not file.endswith(".py"):
        return file.endswith(".so") and package not in _KNOWN
    is_users = not (
        file.startswith(INSTALLED) or package.startswith("tmr_") or package == "__main__"
    )
    return is_users and Path(file).is_file() and bool(_READS_UNSEEN.search(Path(file).read_bytes()))
