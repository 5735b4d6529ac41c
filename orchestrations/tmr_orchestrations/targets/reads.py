"""Notes all that a process reads, so that others can tell when any of it has changed."""

import contextlib
import functools
import importlib.util
import json
import os
import stat
import sys
import time
import zlib
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

WATCHER = "TMR_WATCHER"  # names a file, to which each process of a check adds what it reads

_NO_FILES = "/proc/", "/sys/", "/dev/"
_ONLY_ASK_FOR_KIND = {"exists", "lexists", "is_file", "is_dir", "isfile", "isdir", "islink"}
_ONLY_ASK_FOR_KIND |= {"resolve", "realpath", "_joinrealpath", "_realpath", "is_symlink"}
_STARTS = {"subprocess.Popen", "os.system", "os.exec", "os.fork", "os.posix_spawn", "os.spawn"}
_OTHER_SOURCES = {"socket.connect", "socket.getaddrinfo", "sqlite3.connect", "ctypes.dlopen"}
_SECOND = 10**9
_STAT, _LSTAT, _LIST = os.stat, os.lstat, os.listdir


class Read(NamedTuple):
    path: str
    is_whole: bool  # or else all that matters is what kind of thing is there

    def stamp(self) -> str:
        """What changes whenever it does. A file's time of change cannot be set back."""
        try:
            link = os.readlink(self.path) if stat.S_ISLNK(_LSTAT(self.path).st_mode) else ""  # noqa: PTH115
            found = _STAT(self.path)
            if not self.is_whole:
                return f"{link} {stat.S_IFMT(found.st_mode)}"
            if stat.S_ISDIR(found.st_mode):
                return f"{link} {zlib.crc32(ascii(sorted(_LIST(self.path))).encode())}"
        except (OSError, ValueError):
            return "absent"
        changed = found.st_ctime_ns
        # Where times are in whole seconds, a recent one may yet stand for another edit too.
        is_unsettled = changed % _SECOND == 0 and time.time_ns() < changed + 2 * _SECOND
        return f"{link} {found.st_ino} {found.st_size} {found.st_mtime_ns} {changed} {is_unsettled}"


Stamps = dict[Read, str]


def changed_among(stamps: Stamps) -> Read | None:
    return next((read for read, stamp in stamps.items() if read.stamp() != stamp), None)


def tell_watcher(stamps: Stamps) -> None:
    if file := _watcher():
        os.write(file, "".join(f"{json.dumps([*r, s])}\n" for r, s in stamps.items()).encode())


@functools.cache
def _watcher() -> int | None:
    return os.open(path, os.O_WRONLY | os.O_APPEND) if (path := os.environ.get(WATCHER)) else None


def listen_if_watched() -> None:
    if WATCHER in os.environ:
        Reads()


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

    def add(self, reads: Iterable[Read]) -> None:
        self._is_busy = True
        for read in reads:
            if read not in self.stamps and not read.path.startswith(_NO_FILES):
                self.stamps[read] = read.stamp()
                tell_watcher({read: self.stamps[read]})
        self._is_busy = False

    def _note(self, path: object, is_whole: bool) -> None:
        if isinstance(path, str | bytes | os.PathLike) and not self._is_busy:
            name = os.path.join(os.getcwd(), os.fsdecode(path))  # noqa: PTH109, PTH118
            with contextlib.suppress(ValueError):  # Python opens bytecode in place of its source
                name = importlib.util.source_from_cache(name)
            self.add([Read(name, is_whole)])

    def _hear(self, event: str, args: tuple[Any, ...]) -> None:
        if event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR):
            if not isinstance(args[0], int) and not os.fsdecode(args[0]).startswith(_NO_FILES):
                self.is_complete &= _is_for_a_library()
        elif event in ("open", "os.listdir", "os.scandir"):
            self._note("." if args[0] is None else args[0], True)
        elif event in _STARTS or event in _OTHER_SOURCES:
            self.is_complete &= _is_for_a_library()

    def _listening_to(self, function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def listening(path: object, *args: Any, **keywords: Any) -> Any:
            caller = sys._getframe(1)
            names = {frame.f_code.co_name for frame in (caller, caller.f_back) if frame}
            self._note(path, not names & _ONLY_ASK_FOR_KIND)
            return function(path, *args, **keywords)

        for supported in os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks:
            supported |= {listening} if function in supported else set()
        return listening


def _is_for_a_library() -> bool:
    """Whether this is part of importing torch or NumPy, which look about the machine."""
    frame: Any = sys._getframe()
    while frame and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    return bool(frame) and frame.f_globals["__name__"].partition(".")[0] in _LIBRARIES


_LIBRARIES = {"torch", "numpy", *sys.stdlib_module_names}
