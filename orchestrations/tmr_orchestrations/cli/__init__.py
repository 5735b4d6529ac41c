"""The ``tmr`` command: options and printing, over the public names of the three packages."""

import os
import sys
from pathlib import Path

from tmr_orchestrations.cli.app import app
from tmr_orchestrations.cli.exits import ending_cleanly


def main() -> None:
    sys.stdout = sys.stdout or Path(os.devnull).open("w")  # noqa: SIM115 - it was closed, by >&-
    with ending_cleanly():
        app(prog_name="tmr")
