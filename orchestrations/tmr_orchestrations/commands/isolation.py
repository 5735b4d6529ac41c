"""Calls a function in a Python process of its own.

Two folders' scenarios may each import a module named ``kernels``, and one may crash the
interpreter. With a process each, neither can change what another's check says.
"""

import contextlib
import math
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Callable
from concurrent.futures import Executor
from pathlib import Path
from typing import Any, TypeVar

import attrs
import trio

from tmr_actors.analyses.runner import in_new_trio
from tmr_actors.kernels.numpy.inline import result_of
from tmr_orchestrations.commands.ci.checked import REFUSALS
from tmr_orchestrations.reads import listen_if_watched
from tmr_orchestrations.targets.options import UsageError
from tmr_runtime.base.sites import raised_at

T = TypeVar("T")

_SECONDS_TO_TIDY = 3
_INSIDE = "TMR_ISOLATED"


class OutOfTime(Exception):
    """The process was stopped, as it had used up its seconds."""


async def in_own_process(
    function: Callable[..., T],
    *args: object,
    seconds: float | None = None,
    executor: Executor | None = None,
) -> T:
    """What it prints goes to standard error. Cancelling lets it tidy up, and waits for its end.

    With an ``executor``, a worker of that starts the process, in a folder of the same name as ours.

    Raises:
        OutOfTime: as its name says.
        One of ``REFUSALS``: the function raised that, or anything else, or the process died.
    """
    if _INSIDE in os.environ:
        raise UsageError('a target calls check_all: put that under `if __name__ == "__main__":`')
    request = _Request(pickle.dumps((function, args)), Path.cwd(), seconds or math.inf)
    answer = await (_through(executor, request) if executor else request.answer())
    value: T = pickle.loads(answer)
    if isinstance(value, Exception):
        raise value
    return value


@attrs.frozen
class _Request:
    pickled: bytes
    folder: Path
    seconds: float
    name: str = attrs.Factory(lambda: uuid.uuid4().hex)  # or Dask would reuse an earlier answer

    def answer_now(self) -> bytes:
        return in_new_trio(self.answer)

    async def answer(self) -> bytes:
        process = await trio.lowlevel.open_process(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=self.folder,
            env=os.environ | {_INSIDE: "1"},
            start_new_session=True,
        )
        assert process.stdin and process.stdout
        answer = pickle.dumps(OutOfTime())
        try:
            async with process.stdin, process.stdout:
                with trio.move_on_after(self.seconds):
                    with contextlib.suppress(trio.BrokenResourceError):
                        await process.stdin.send_all(self.pickled)
                    answer = b"".join([chunk async for chunk in process.stdout])
        finally:
            with trio.move_on_after(2 * _SECONDS_TO_TIDY, shield=True):
                await process.wait()
            process.kill()
        if not answer:
            code = process.returncode or 0
            cause = signal.strsignal(-code) if code < 0 else f"status {code}"
            raise UsageError(f"Python ended before the check did ({cause})")
        return answer


async def _through(executor: Executor, request: _Request) -> bytes:
    future = None
    try:
        return await result_of(future := executor.submit(_Request.answer_now, request))
    except REFUSALS:
        raise
    except Exception as error:  # such as the death of its worker
        raise UsageError(f"the executor failed: {type(error).__name__}: {error}") from None
    finally:
        if future:
            future.cancel()


class _Pickler(pickle.Pickler):
    """The user's own exception classes cannot be imported at home, so stand-ins travel."""

    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        if not isinstance(value, BaseException) or kind.__module__.startswith("tmr_"):
            return NotImplemented
        if kind.__module__ == "builtins" and all(type(arg) in (str, int) for arg in value.args):
            return NotImplemented
        return type(self).stand_in, (kind.__name__, str(value))

    @staticmethod
    def stand_in(name: str, text: str) -> object:
        return type(name, (Exception,), {})(text)


def _serve() -> None:
    # The user's code gets neither pipe: it may read its input, and it may print.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    function, args = pickle.load(requests)
    listen_if_watched()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if sys.platform != "win32":  # a background job passes on that it ignores or blocks this
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    threading.Thread(target=_stop_at_end_of, args=[requests.fileno()], daemon=True).start()
    try:
        value = function(*args)
    except KeyboardInterrupt:
        return
    except REFUSALS as error:
        value = error
    except BaseException as error:
        value = UsageError(f"the check was ended by {error!r}{raised_at(error)}")
    sys.stdout.flush()
    _Pickler(answers).dump(value)
    answers.flush()
    os._exit(0)  # a thread that the user's code left running must not keep us


def _stop_at_end_of(requests: int) -> None:
    """The pipe ends when the caller is cancelled, and also when it is killed."""
    os.read(requests, 1)
    os.kill(os.getpid(), signal.SIGINT)
    time.sleep(_SECONDS_TO_TIDY)
    os._exit(1)


if __name__ == "__main__":
    from tmr_orchestrations.commands import isolation  # so that pickles name this module

    with contextlib.suppress(KeyboardInterrupt, BrokenPipeError, EOFError):
        isolation._serve()
