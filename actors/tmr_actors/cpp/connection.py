"""A child process in which a user's C++ runs, and the socket to it."""

import contextlib
import os
import select
import signal
import socket
import struct
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Generic, TypeVar

import msgspec
import trio

from tmr_actors.cpp.messages import End, Ending
from tmr_runtime.base.errors import BuildError

M = TypeVar("M")

_LENGTH = struct.Struct("=I")
_STANDARD_ERROR = 2
_SECONDS_TO_STOP = 2
_LONGEST_SLEEP = 3600
CORRUPT = End(Ending.CRASH, b"it overwrote memory that is not its own")


class Child(Generic[M]):
    """Whatever becomes of the process, its last message is an ``End``. ``close`` must be called.

    What it prints goes to standard error. If a message takes over ``time_limit`` seconds to come,
    the process is stopped.
    """

    def __init__(
        self,
        host: Path,
        words: Sequence[str],
        decoder: msgspec.msgpack.Decoder[M],
        time_limit: float,
        files: Sequence[int] = (),
    ) -> None:
        self._decoder, self._time_limit = decoder, time_limit
        self._received, self._was_stopped = bytearray(), False
        self._socket, theirs = socket.socketpair()
        with theirs:
            try:
                # In a session of its own, so that Ctrl-C reaches only us.
                self._process = subprocess.Popen(
                    [str(host), str(theirs.fileno()), *words],
                    stdin=subprocess.DEVNULL,
                    stdout=_STANDARD_ERROR,
                    pass_fds=[theirs.fileno(), *files],
                    start_new_session=True,
                )
            except OSError as error:
                self._socket.close()
                advice = "set TMR_CACHE to a folder from which programs may be run"
                raise BuildError(f"{host}: {error.strerror}: {advice}") from None

    def close(self) -> None:
        """Kill it, and whatever it has started."""
        with self._socket, contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()

    def send(self, data: bytes | bytearray) -> None:
        with contextlib.suppress(ConnectionError):  # the next message will say how it ended
            self._socket.sendall(data, socket.MSG_NOSIGNAL)

    async def receive(self) -> M | End:
        # By the real clock, since a test may have given Trio one that jumps.
        since = time.monotonic()
        while isinstance(news := self._poll(since), float):
            with trio.move_on_after(news):
                await trio.lowlevel.wait_readable(self._socket)
        return news

    def receive_now(self) -> M | End:
        """The same, without letting any other Trio task run meanwhile."""
        since, readable = time.monotonic(), select.poll()
        readable.register(self._socket, select.POLLIN)
        while isinstance(news := self._poll(since), float):
            readable.poll(1000 * news)
        return news

    def _poll(self, since: float) -> M | End | float:
        """The next message, or else for how many seconds to wait for it before asking again."""
        received = self._received
        while len(received) < 4 or len(received) < (end := 4 + _LENGTH.unpack_from(received)[0]):
            try:
                data = self._socket.recv(1 << 16, socket.MSG_DONTWAIT)
            except BlockingIOError:
                return self._time_left(since)
            except ConnectionError:
                data = b""
            if not data:
                return self._sudden_end()
            received += data
        message = received[4:end]
        del received[:end]
        try:
            return self._decoder.decode(message)
        except msgspec.DecodeError:
            return CORRUPT

    def _time_left(self, since: float) -> End | float:
        left = since + self._time_limit - time.monotonic()
        if left <= 0 and not self._was_stopped:
            self._was_stopped = True
            self._process.send_signal(signal.SIGALRM)  # to which it answers with its stack
            return float(_SECONDS_TO_STOP)
        left += _SECONDS_TO_STOP * self._was_stopped
        return float(min(left, _LONGEST_SLEEP)) if left > 0 else self._sudden_end()

    def _sudden_end(self) -> End:
        if self._was_stopped:
            return End(Ending.STOPPED)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_SECONDS_TO_STOP)
        status = self._process.returncode
        how = signal.strsignal(-status) if status and status < 0 else f"status {status}"
        return End(Ending.CRASH, f"its process ended without a word ({how})".encode())
