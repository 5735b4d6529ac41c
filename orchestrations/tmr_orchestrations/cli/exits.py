"""Runs a subcommand, and turns however it ends into a message and an exit status."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any, NoReturn, TextIO

from tmr_orchestrations.cli.process import STOPPER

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
