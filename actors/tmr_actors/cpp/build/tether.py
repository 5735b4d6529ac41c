"""Runs a command, and sees that neither it nor its children outlive this process's interest.

A process that is killed cannot stop what it started. So the command runs under this file as a
script, in a process group of its own, and the script kills the group when its standard input ends.
"""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from typing import Any


def run_tethered(command: Sequence[str], **options: Any) -> "subprocess.CompletedProcess[bytes]":
    """As ``subprocess.run``, with the command's standard output captured."""
    theirs, ours = os.pipe()
    script = [sys.executable, "-I", "-S", __file__, *command]
    with os.fdopen(theirs) as lifeline, os.fdopen(ours, "w") as our_end:
        options |= {"stdin": lifeline, "stdout": subprocess.PIPE, "start_new_session": True}
        with subprocess.Popen(script, **options) as process, our_end:
            output, errors = process.communicate()
    return subprocess.CompletedProcess(command, process.returncode, output, errors)


def _end_with_parent() -> None:
    os.read(0, 1)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    threading.Thread(target=_end_with_parent, daemon=True).start()
    sys.exit(subprocess.call(sys.argv[1:], stdin=subprocess.DEVNULL))
