"""The ``tmr`` command. ``app`` declares the subcommands, and each has a module that does it."""

from tmr_orchestrations.cli.app import app


def main() -> None:
    app(prog_name="tmr")
