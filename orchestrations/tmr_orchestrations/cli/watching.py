"""``--watch``: runs the command again whenever something changes that it read.

Each run is a process of its own, so that it imports the target's modules afresh.
"""

import os
import subprocess
import sys
import tempfile
import time
from typing import NoReturn

from tmr_orchestrations.cli.terminal import one_line
from tmr_orchestrations.reads import (
    WATCHER,
    Read,
    Stamps,
    changed_among,
    listen_if_watched,
    told_to_watcher,
)

_SECONDS_BETWEEN_LOOKS = 0.2


def watch_or_be_watched() -> None:
    """It returns only in the process that is to make one run."""
    if WATCHER not in os.environ:
        _watch([sys.executable, "-P", "-m", "tmr_orchestrations", *sys.argv[1:]])
    listen_if_watched()


def _watch(command: list[str]) -> NoReturn:
    while True:
        status, stamps = _run(command)
        _tell(f"exit status {status}; watching for changes, until Ctrl-C")
        while not (changed := changed_among(stamps)):
            time.sleep(_SECONDS_BETWEEN_LOOKS)
        _tell(f"{os.path.relpath(changed.path)} has changed")
        time.sleep(_SECONDS_BETWEEN_LOOKS)  # an editor may save in several steps


def _run(command: list[str]) -> tuple[int, Stamps]:
    with tempfile.NamedTemporaryFile("r", prefix="tmr-watched-") as told:
        with subprocess.Popen(command, env=os.environ | {WATCHER: told.name}) as process:
            try:
                process.wait()
            finally:
                process.terminate()
        stamps = told_to_watcher(told.read())
    # The run's own outputs may have joined a folder since it looked there.
    return process.returncode, stamps | {r: r.stamp() for r in stamps if _is_listing(r)}


def _is_listing(read: Read) -> bool:
    return read.depth == "all" and os.path.isdir(read.path)  # noqa: PTH112


def _tell(news: str) -> None:
    print(one_line(f"tmr: {news}"), file=sys.stderr, flush=True)
