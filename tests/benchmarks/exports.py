"""What each export costs, against the run that wrote its log."""

import tempfile
from pathlib import Path
from typing import get_args

from tests.benchmarks.measuring import footprint, print_table
from tmr_orchestrations.cli.app import Format


def tmr(*words):
    """The CPU time and the peak memory of one command."""
    return footprint(
        f"import sys; from tmr_orchestrations.cli import main; sys.argv[1:] = {words!r}; main()"
    )


def mebibytes_in(path):
    return sum(file.stat().st_size for file in [path, *path.glob("*")]) / 2**20


def rows(folder):
    log = folder / "run.jsonl"
    commands = {log: ("run", "paged_attention", "--case", "production", "--log")}
    commands |= {folder / f: ("export", str(log), "--format", f, "-o") for f in get_args(Format)}
    peer = None
    for output, words in commands.items():
        seconds, peak = tmr(*words, str(output))
        peer = peer or seconds
        name = "The run, with its inputs and reference" if output == log else f"`{output.name}`"
        time = f"{seconds:.0f} s ({seconds / peer:.2f}x)"
        yield name, time, f"{peak:,.0f} MiB", f"{mebibytes_in(output):.0f} MiB"


def main():
    with tempfile.TemporaryDirectory() as folder:
        print_table(["Format", "CPU time", "Peak memory", "Output"], rows(Path(folder)))
