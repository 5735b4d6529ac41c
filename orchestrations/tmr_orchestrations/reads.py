"""Notes all that a process reads, so that others can tell when any of it has changed."""

import contextlib
import functools
import importlib.util
import json
import os
import stat
import sys
import sysconfig
import time
import zlib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

from tmr_actors.cpp.build.cache import cache_folder

WATCHER = "TMR_WATCHER"  # names a file, to which each process of a check adds what it reads
INSTALLED = tuple(f"{sysconfig.get_path(name)}/" for name in ("stdlib", "purelib", "platlib"))

_NO_FILES = "/proc/", "/sys/", "/dev/"
_ONLY_ASK_FOR_KIND = {"exists", "lexists", "is_file", "is_dir", "isfile", "isdir", "islink"}
_ONLY_ASK_FOR_KIND |= {"resolve", "realpath", "_joinrealpath", "_realpath", "is_symlink"}
_STARTS = {"subprocess.Popen", "os.system", "os.exec", "os.fork", "os.posix_spawn", "os.spawn"}
_OTHER_SOURCES = {"socket.connect", "socket.getaddrinfo", "sqlite3.connect", "ctypes.dlopen"}
_LIBRARIES = {"torch", "numpy", *sys.stdlib_module_names}
_SECOND = 10**9
_STAT, _LSTAT = os.stat, os.lstat

# What matters of a path: what kind of thing is there, a folder's modules, or everything.
Depth = Literal["kind", "modules", "all"]


class Read(NamedTuple):
    path: str
    depth: Depth

    def stamp(self) -> str:
        """What changes whenever it does. A file's time of change cannot be set back."""
        try:
            link = Path(self.path).readlink() if stat.S_ISLNK(_LSTAT(self.path).st_mode) else ""
            found = _STAT(self.path)
            if self.depth == "kind":
                return f"{link} {stat.S_IFMT(found.st_mode)}"
            if stat.S_ISDIR(found.st_mode):
                return f"{link} {zlib.crc32(ascii(self._names()).encode())}"
        except (OSError, ValueError):
            return "absent"
        changed = found.st_ctime_ns
        # Where times are in whole seconds, a recent one may yet stand for another edit too.
        is_unsettled = changed % _SECOND == 0 and time.time_ns() < changed + 2 * _SECOND
        return f"{link} {found.st_ino} {found.st_size} {found.st_mtime_ns} {changed} {is_unsettled}"

    def _names(self) -> list[str]:
        names = sorted(os.listdir(self.path))  # noqa: PTH208
        return names if self.depth == "all" else list(filter(_may_be_module, names))


def _may_be_module(name: str) -> bool:
    is_package = name.isidentifier() and name != "__pycache__"
    return is_package or (name.endswith((".py", ".pyc", ".so")) and not name.startswith("."))


Stamps = dict[Read, str]


def changed_among(stamps: Stamps) -> Read | None:
    return next((read for read, stamp in stamps.items() if read.stamp() != stamp), None)


def listen_if_watched() -> None:
    if WATCHER in os.environ:
        Reads()


def tell_watcher(stamps: Mapping[Read, str | None]) -> None:
    """``None`` stands for a path that the check writes."""
    if file := _watcher():
        own = (json.dumps([*r, s]) for r, s in stamps.items() if not r.path.startswith(INSTALLED))
        os.write(file, "".join(f"{line}\n" for line in own).encode())


def told_to_watcher(text: str) -> Stamps:
    """The inputs of a check, each as it was when it was first read."""
    rows = [json.loads(line) for line in reversed(text.splitlines())]
    written, cache = {path for path, _, stamp in rows if stamp is None}, f"{cache_folder()}/"
    return {
        Read(path, depth): stamp
        for path, depth, stamp in rows
        if path not in written and not f"{path}/".startswith(cache)
    }


@functools.cache
def _watcher() -> int | None:
    return os.open(path, os.O_WRONLY | os.O_APPEND) if (path := os.environ.get(WATCHER)) else None


class Reads:
    """It listens from its making to the end of the process.

    Attributes:
        stamps: each from just before the first read.
        is_complete: the process has written no file, and has had no way to read one unseen.
    """

    def __init__(self) -> None:
        self.stamps, self.is_complete, self._is_busy = Stamps(), True, False
        _watcher()
        sys.addaudithook(self._hear)
        for name in "stat", "lstat":  # which have no audit event
            setattr(os, name, self._listening_to(getattr(os, name)))

    def add(self, paths: Iterable[object], depth: Depth) -> None:
        if self._is_busy:
            return
        self._is_busy = True
        for read in (Read(name, depth) for name in map(_file_named, paths) if name):
            if read not in self.stamps:
                self.stamps[read] = read.stamp()
                tell_watcher({read: self.stamps[read]})
        self._is_busy = False

    def _hear(self, event: str, args: tuple[Any, ...]) -> None:
        if event == "open" and not args[2] & (os.O_WRONLY | os.O_RDWR):
            self.add(args[:1], "all")
        elif event in ("os.listdir", "os.scandir"):
            is_import = sys._getframe(1).f_code.co_name == "_fill_cache"
            self.add([args[0] or "."], "modules" if is_import else "all")
        elif event in ("open", "os.rename", "os.mkdir"):
            self._note_write(args[1] if event == "os.rename" else args[0])
        elif event in _STARTS or event in _OTHER_SOURCES:
            self.is_complete &= _is_for_a_library()

    def _note_write(self, path: object) -> None:
        if (name := _file_named(path)) and "__pycache__" not in str(path):
            self.is_complete &= _is_for_a_library()
            tell_watcher({Read(name, "all"): None})

    def _listening_to(self, function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def listening(path: object, *args: Any, **keywords: Any) -> Any:
            caller = sys._getframe(1)
            names = {frame.f_code.co_name for frame in (caller, caller.f_back) if frame}
            self.add([path], "kind" if names & _ONLY_ASK_FOR_KIND else "all")
            return function(path, *args, **keywords)

        for supported in os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks:
            supported |= {listening} if function in supported else set()
        return listening


def _file_named(path: object) -> str | None:
    if not isinstance(path, str | bytes | os.PathLike):
        return None
    name = str(Path(os.fsdecode(path)).absolute())
    with contextlib.suppress(ValueError):  # Python opens bytecode in place of its source
        name = importlib.util.source_from_cache(name)
    return None if name.startswith(_NO_FILES) else name


def _is_for_a_library() -> bool:
    """Whether this is part of importing torch or NumPy, which look about the machine."""
    frame: Any = sys._getframe()
    while frame and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    return bool(frame) and frame.f_globals["__name__"].partition(".")[0] in _LIBRARIES
