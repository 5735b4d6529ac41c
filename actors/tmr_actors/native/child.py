"""The child process in which one run of a C++ orchestration takes place."""

import contextlib
import signal
import socket
import struct
import subprocess
import time
from collections.abc import Iterator

import msgspec
import trio

from tmr_actors.native.building import Build
from tmr_actors.native.messages import End, Ending, Message
from tmr_runtime.base.errors import BuildError

_LENGTH = struct.Struct("=I")
_DECODER = msgspec.msgpack.Decoder(Message)
_STANDARD_ERROR = 2
_SECONDS_TO_STOP = 2


@contextlib.contextmanager
def start_child(build: Build, entry: str, configure: str, time_limit: float) -> Iterator["Child"]:
    """The process is killed when the block ends. What it prints goes to standard error."""
    ours, theirs = socket.socketpair()
    with ours:
        with theirs:
            command = [str(build.host), str(theirs.fileno()), str(build.library), entry, configure]
            try:
                # In a session of its own, so that Ctrl-C reaches only us.
                process = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=_STANDARD_ERROR,
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,
                )
            except OSError as error:
                advice = "set TMR_CACHE to a folder from which programs may be run"
                raise BuildError(f"{build.host}: {error.strerror}: {advice}") from None
        try:
            yield Child(process, ours, time_limit)
        finally:
            process.kill()
            process.wait()


class Child:
    """Whatever becomes of the process, its last message is an ``End``."""

    def __init__(self, process: subprocess.Popen[bytes], link: socket.socket, limit: float) -> None:
        self._process, self._socket, self._time_limit = process, link, limit
        self._received = bytearray()
        self._was_stopped = False

    def send(self, data: bytes) -> None:
        with contextlib.suppress(ConnectionError):  # receive() will say how it ended
            self._socket.sendall(data, socket.MSG_NOSIGNAL)

    async def receive(self) -> Message:
        """The next message. If none comes within the time limit, the process is stopped."""
        received = self._received
        while len(received) < 4 or len(received) < (end := 4 + _LENGTH.unpack_from(received)[0]):
            if not await self._read_more():
                return self._sudden_end()
        message = received[4:end]
        del received[:end]
        try:
            decoded: Message = _DECODER.decode(message)
        except msgspec.DecodeError:
            return End(Ending.CRASH, b"it overwrote memory that is not its own")
        return decoded

    async def _read_more(self) -> bool:
        """False if nothing more will come."""
        deadline = time.monotonic() + (_SECONDS_TO_STOP if self._was_stopped else self._time_limit)
        while True:
            try:
                data = self._socket.recv(1 << 16, socket.MSG_DONTWAIT)
            except BlockingIOError:
                # By the real clock, since a test may have given Trio one that jumps.
                if (left := deadline - time.monotonic()) > 0:
                    with trio.move_on_after(left):
                        await trio.lowlevel.wait_readable(self._socket)
                    continue
                if self._was_stopped:
                    return False
                self._was_stopped = True
                self._process.send_signal(signal.SIGALRM)  # to which it answers with its stack
                return True
            except ConnectionError:
                return False
            self._received += data
            return bool(data)

    def _sudden_end(self) -> End:
        if self._was_stopped:
            return End(Ending.STOPPED)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_SECONDS_TO_STOP)
        status = self._process.returncode
        how = signal.strsignal(-status) if status and status < 0 else f"status {status}"
        return End(Ending.CRASH, f"its process ended without a word ({how})".encode())
