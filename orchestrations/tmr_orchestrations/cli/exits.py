"""Runs a subcommand, and turns however it ends into a message and an exit status."""

import contextlib
import importlib
import os
import sys
from typing import NoReturn

from tmr_orchestrations.cli.options import UsageError

_INTERRUPTED, _BROKEN_PIPE = 130, 141  # as a shell reports those signals


def finish(command: str, json: bool, *args: object) -> NoReturn:
    try:
        status = _run(command, json, *args)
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


def _run(command: str, json: bool, *args: object) -> int:
    from tmr_orchestrations.cli.terminal import Answer, as_text, show
    from tmr_runtime import FormatError

    module = importlib.import_module(f"tmr_orchestrations.cli.{command}")
    try:
        # What a kernel prints must not end up in the JSON.
        with contextlib.redirect_stdout(sys.stderr if json else sys.stdout):
            answer: Answer = module.main(*args)
    except BrokenPipeError:
        raise
    except (UsageError, FormatError, OSError, MemoryError) as error:
        message = str(error) or "out of memory"
        if isinstance(error, OSError) and error.filename:
            message = f"{error.filename}: {error.strerror}"
        print(f"tmr: {as_text(message)}", file=sys.stderr)
        fields = {"code": None, "name": type(error).__name__, "message": message}
        show(Answer(False, {"error": fields}, []), json)
        return 2
    show(answer, json)
    return 0 if answer.ok else 1
