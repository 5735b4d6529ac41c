"""Runs a subcommand, and turns however it ends into a message and an exit status."""

import contextlib
import functools
import os
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NoReturn, ParamSpec, TextIO

from tmr_orchestrations.cli.options import UsageError

if TYPE_CHECKING:
    from tmr_orchestrations.cli.terminal import Answer

P = ParamSpec("P")

_INTERRUPTED, _BROKEN_PIPE = 130, 141  # as a shell reports those signals


def finish(
    json: bool, command: Callable[P, "Answer"], *args: P.args, **kwargs: P.kwargs
) -> NoReturn:
    with ending_cleanly():
        sys.exit(_run(json, functools.partial(command, *args, **kwargs)))


@contextlib.contextmanager
def ending_cleanly() -> Iterator[None]:
    """Ctrl-C, and a failure of standard output itself, get a line and a status."""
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
        sys.exit(_INTERRUPTED)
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
    """Or Python would try to flush it again, and change the status."""
    with contextlib.suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _run(json: bool, command: Callable[[], "Answer"]) -> int:
    from tmr_orchestrations.cli.terminal import Answer, as_text, show
    from tmr_orchestrations.targets.scenarios import raised_at
    from tmr_runtime import FormatError

    def refuse(error: BaseException, message: str, status: int) -> int:
        _complain(as_text(message))
        fields = {"code": None, "name": type(error).__name__, "message": message}
        show(Answer(False, {"error": fields}, []), json)
        return status

    try:
        # What a kernel prints must not end up in the JSON.
        with contextlib.redirect_stdout(sys.stderr if json else sys.stdout):
            answer = command()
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
        return refuse(error, f"the run was ended by {error!r}{raised_at(error)}", 1)
    show(answer, json)
    return 0 if answer.ok else 1
