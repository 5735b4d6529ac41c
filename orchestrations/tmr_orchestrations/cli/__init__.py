"""The ``tmr`` command: options and printing, over the public names of the three packages."""

from tmr_orchestrations.cli.app import app
from tmr_orchestrations.cli.exits import STOPPER, ending_cleanly, reopen_closed_streams


def main() -> None:
    reopen_closed_streams()
    with ending_cleanly():
        STOPPER.install()
        app(prog_name="tmr")
