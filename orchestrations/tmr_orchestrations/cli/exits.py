"""Runs a subcommand, and turns however it ends or is stopped into a message and an exit status."""

import contextlib
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any, NoReturn, TextIO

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


_SIGNALLED, _BROKEN_PIPE = 128, 141  # as a shell reports signals


def finish(json: bool, command: Callable[[Any], Any]) -> NoReturn:
    """Call ``command`` with the module ``answers``, imported late so that help is quick."""
    with ending_cleanly():
        sys.exit(_run(json, command))


@contextlib.contextmanager
def ending_cleanly() -> Iterator[None]:
    """A signal to stop, and a failure of standard output itself, get a line and a status."""
    try:
        try:
            yield
        except SystemExit as ending:
            if isinstance(ending.__context__, BrokenPipeError):  # which Typer makes status 1
                raise ending.__context__ from None
            sys.stdout.flush()
            raise
    except KeyboardInterrupt:
        _complain("interrupted")
        sys.exit(_SIGNALLED + STOPPER.heard)
    except OSError as error:
        _abandon(sys.stdout)
        if isinstance(error, BrokenPipeError):
            sys.exit(_BROKEN_PIPE)
        _complain(f"cannot write the output: {error.strerror}")
        sys.exit(2)


def _complain(message: str) -> None:
    try:
        print(f"tmr: {message}", file=sys.stderr)
    except OSError:
        _abandon(sys.stderr)


def _abandon(stream: TextIO) -> None:
    """Point a stream that has failed at nothing, since Python flushes it once more at exit."""
    with contextlib.suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _run(json: bool, command: Callable[[Any], Any]) -> int:
    from tmr_orchestrations import UsageError
    from tmr_orchestrations.cli import answers
    from tmr_orchestrations.cli.terminal import Answer, as_text, show
    from tmr_runtime import FormatError

    def refuse(error: BaseException, message: str, status: int) -> int:
        _complain(as_text(message))
        fields = {"code": None, "name": type(error).__name__, "message": message}
        show(Answer(False, {"error": fields}, []), json)
        return status

    try:
        # What a kernel prints must not end up in the JSON.
        with contextlib.redirect_stdout(sys.stderr if json else sys.stdout):
            answer = command(answers)
    except (BrokenPipeError, KeyboardInterrupt):
        raise
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        return refuse(error, f"{where}{error.strerror or error}", 2)
    except (UsageError, FormatError, MemoryError) as error:
        return refuse(error, str(error) or "out of memory", 2)
    except BaseException as error:
        if isinstance(error, Exception):  # the user's are all caught by now, so this bug is ours
            raise
        place = "".join(getattr(error, "__notes__", ()))
        return refuse(error, f"the run was ended by {error!r}{place}", 1)
    show(answer, json)
    return 0 if answer.ok else 2 if answer.is_refused else 1
