"""Readies the command's process for however it was started, and however it is told to stop."""

import os
import signal
import sys
import time
from types import FrameType

_SECONDS_TO_TIDY = 5


class Stopper:
    """Makes SIGTERM and SIGHUP unwind the command as Ctrl-C does, so that it tidies up."""

    def __init__(self) -> None:
        self.heard: int = signal.SIGINT
        self._deaf_until = 0.0

    def install(self) -> None:
        if sys.platform == "win32":
            return
        for number in signal.SIGTERM, signal.SIGHUP:
            if signal.getsignal(number) is signal.SIG_DFL:  # nohup ignores one on purpose
                signal.signal(number, self._interrupt)
        # A background job ignores Ctrl-C, but Trio unwinds safely only if it finds the usual
        # handler to replace. So the signal is blocked instead.
        if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            signal.signal(signal.SIGINT, signal.default_int_handler)

    def _interrupt(self, number: int, frame: FrameType | None) -> None:
        if time.monotonic() < self._deaf_until:  # `timeout` signals us, and then our group
            return
        self.heard, self._deaf_until = number, time.monotonic() + _SECONDS_TO_TIDY
        handler = signal.getsignal(signal.SIGINT)
        (handler if callable(handler) else signal.default_int_handler)(signal.SIGINT, frame)


STOPPER = Stopper()


def reopen_closed_streams() -> None:
    """Point each at nothing. Otherwise the next file that we open would take its descriptor."""
    for name, mode in ("stdin", "r"), ("stdout", "w"), ("stderr", "w"):
        if getattr(sys, name) is None:
            descriptor = os.open(os.devnull, os.O_RDWR)  # the lowest that is free, so its own
            os.set_inheritable(descriptor, True)
            setattr(sys, name, os.fdopen(descriptor, mode, errors="backslashreplace"))
