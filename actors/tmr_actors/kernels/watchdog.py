"""Stops a NumPy kernel that never returns, which would otherwise hang the run in silence."""

import ctypes
import sys
import threading
import time

NUMPY_TIME_LIMIT = 30.0

_LOOKS = 10  # in each time limit


class Overdue(BaseException):
    """Raised inside such a kernel. It is no ``Exception``, so that the kernel does not catch it."""


class Watchdog:
    """A thread puts something new in ``calls`` before a kernel, and takes it out afterwards."""

    def __init__(self, limit: float) -> None:
        self.limit = limit
        self.calls: dict[int, object] = {}  # by thread
        self._thread: threading.Thread | None = None
        self._stopping = threading.Event()

    def start(self) -> None:
        self._thread = threading.Thread(target=self._watch, name="tmr watchdog", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        if self._thread:
            self._stopping.set()
            self._thread.join()

    def _watch(self) -> None:
        since: dict[int, tuple[object, float]] = {}
        while not self._stopping.wait(min(self.limit / _LOOKS, threading.TIMEOUT_MAX)):
            for thread, call in self.calls.copy().items():
                if thread not in since or since[thread][0] is not call or _is_debugged(thread):
                    since[thread] = call, time.monotonic()
                elif time.monotonic() - since[thread][1] > self.limit:
                    del since[thread]
                    interrupt = ctypes.pythonapi.PyThreadState_SetAsyncExc
                    interrupt(ctypes.c_ulong(thread), ctypes.py_object(Overdue))


def _is_debugged(thread: int) -> bool:
    """Whether it is stopped at a breakpoint."""
    frame = sys._current_frames().get(thread)
    while frame and not str(frame.f_globals.get("__name__")).startswith(
        ("bdb", "pdb", "pydevd", "_pydevd")
    ):
        frame = frame.f_back
    return frame is not None
