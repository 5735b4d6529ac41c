"""Runs a subcommand, and turns however it ends into a message and an exit status."""

import contextlib
import functools
import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, NoReturn, ParamSpec

from tmr_orchestrations.cli.options import UsageError

if TYPE_CHECKING:
    from tmr_orchestrations.cli.terminal import Answer

P = ParamSpec("P")

_INTERRUPTED, _BROKEN_PIPE = 130, 141  # as a shell reports those signals


def finish(
    json: bool, command: Callable[P, "Answer"], *args: P.args, **kwargs: P.kwargs
) -> NoReturn:
    try:
        status = _run(json, functools.partial(command, *args, **kwargs))
        sys.stdout.flush()
    except KeyboardInterrupt:
        print("tmr: interrupted", file=sys.stderr)
        status = _INTERRUPTED
    except OSError as error:  # standard output itself has failed
        status = _BROKEN_PIPE if isinstance(error, BrokenPipeError) else 2
        if status == 2:
            print(f"tmr: cannot write the output: {error.strerror}", file=sys.stderr)
        with contextlib.suppress(OSError):  # or Python would try to flush it again, and complain
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(status)


def _run(json: bool, command: Callable[[], "Answer"]) -> int:
    from tmr_orchestrations.cli.scenarios import raised_at
    from tmr_orchestrations.cli.terminal import Answer, as_text, show
    from tmr_runtime import FormatError

    def refuse(error: BaseException, message: str, status: int) -> int:
        print(f"tmr: {as_text(message)}", file=sys.stderr)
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
