"""Stops a NumPy kernel that never returns, and puts any kernel's failure in words."""

import ctypes
import sys
import threading
import time

from tmr_runtime.base.errors import KernelError
from tmr_runtime.base.sites import raised_at, raising_site
from tmr_runtime.base.wording import at, one_line
from tmr_runtime.calls.call import Task

NUMPY_TIME_LIMIT = 600.0
NOTICE_AFTER = 30.0  # seconds, after which the user is told which kernel is still running
_LOOKS = 10  # in the shorter of those two


class Overdue(BaseException):
    """Raised inside such a kernel. It is no ``Exception``, so that the kernel does not catch it."""


class Watchdog:
    """A thread puts a new tuple in ``calls`` before a kernel, and takes it out afterwards."""

    def __init__(self, limit: float) -> None:
        self.limit = limit
        self.calls: dict[int, tuple[Task, int]] = {}  # a task and its unit, by thread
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
        noticed: set[str] = set()
        while not self._stopping.wait(min(self.limit, NOTICE_AFTER) / _LOOKS):
            for thread, call in self.calls.copy().items():
                if thread not in since or since[thread][0] is not call or _is_debugged(thread):
                    since[thread] = call, time.monotonic()
                elif time.monotonic() - since[thread][1] > self.limit:
                    del since[thread]
                    interrupt = ctypes.pythonapi.PyThreadState_SetAsyncExc
                    interrupt(ctypes.c_ulong(thread), ctypes.py_object(Overdue))
                elif time.monotonic() - since[thread][1] > NOTICE_AFTER:
                    self._give_notice(call[0], noticed)

    def _give_notice(self, task: Task, noticed: set[str]) -> None:
        if task.name not in noticed:
            noticed.add(task.name)
            notice = f"{task}, submitted{at(task.site)}, is still running after {NOTICE_AFTER:g} s"
            limit = f"it will be stopped at {self.limit:g} s (--time-limit)"
            print(one_line(f"tmr: {notice}; {limit}"), file=sys.stderr, flush=True)


def _is_debugged(thread: int) -> bool:
    """Whether it is stopped at a breakpoint."""
    frame = sys._current_frames().get(thread)
    while frame and not str(frame.f_globals.get("__name__")).startswith(
        ("bdb", "pdb", "pydevd", "_pydevd")
    ):
        frame = frame.f_back
    return frame is not None


ONLY_THE_BLOCK = (
    "a kernel can await only block.wait, block.barrier, block.push and block.pop, "
    "and cannot use Trio's nurseries or time-outs"
)
_HINTS = {  # by words in the error
    "read-only": "INPUT views are read-only: use add_inout",
    "running event loop": ONLY_THE_BLOCK,
    "from async context": ONLY_THE_BLOCK,
    "NoneType can't be used in 'await'": "block.notify takes no `await`",
    "'NoneType' object can't be awaited": "block.notify takes no `await`",
}


def blame(task: Task, unit: int, error: BaseException, time_limit: float) -> KernelError:
    return KernelError(_told(task, unit, error, time_limit)).of(task.id, raising_site(error))


def _told(task: Task, unit: int, error: BaseException, time_limit: float) -> str:
    block, lane, _ = task.unit(unit)
    who = one_line(f"{task}, submitted{at(task.site)},")
    part = f" in block {block} on {lane}" if task.units > 1 else ""
    if isinstance(error, Overdue):
        return (
            f"{who} is still running{part}{raised_at(error)} after {time_limit:g} s\n"
            "  why    nothing else runs meanwhile, so a loop that polls can never end\n"
            "  fix    make it an `async def`, and await block.wait; if it is only long, "
            "raise --time-limit"
        )
    hint = "".join(f" ({hint})" for words, hint in _HINTS.items() if words in str(error))
    return f"{who} raised {type(error).__name__}{part}: {error}{hint}"
