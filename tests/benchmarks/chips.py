"""How a check grows with the number of chips. Each is a whole command, with its child processes."""

import tempfile
import time
from pathlib import Path

import tomli_w

from tests.benchmarks.measuring import (
    best_times,
    command,
    in_mebibytes,
    in_seconds,
    peak_with_children,
    print_ratios,
    row,
)
from tests.benchmarks.speed import TMR

SOURCES = Path(__file__).parent / "ranks"


def checking(folder, chips, steps):
    kernels = enumerate(["square.cpp", "barrier.cpp"])
    launch = {"args": [{"inout": "x"}, {"inout": "cells"}], "scalars": ["context", steps]}
    manifest = {
        "version": 1,
        "source": str(SOURCES / "orch.cpp"),
        "chips": chips,
        "tensors": [{"name": "x", "shape": [16, 64], "dtype": "float32", "values": 1}],
        "windows": [{"name": "cells", "shape": [64], "dtype": "int32"}],
        "kernels": [{"id": number, "source": str(SOURCES / name)} for number, name in kernels],
        "launches": [launch],
    }
    (path := Path(folder, f"{chips}x{steps}.toml")).write_text(tomli_w.dumps(manifest))
    return *TMR, "check", path


def growth():
    with tempfile.TemporaryDirectory() as folder:
        works = {
            "2,000 tasks on each of 16 chips, against one chip": ((16, 1), 2000, 20, 16),
            "A barrier among 64 ranks, against 16": ((64, 16), 0, 10, 4),
        }
        for work, (counts, steps, *bounds) in works.items():
            both = [checking(folder, chips, steps) for chips in counts]
            jobs = [command(*words) for words in both]
            jobs[1]()  # which compiles it
            times = best_times(*jobs, repeats=2, clock=time.perf_counter)
            yield row(f"{work}: time", *times, *bounds, in_seconds)
            yield row(f"{work}: memory", *map(peak_with_children, both), *bounds, in_mebibytes)


def main():
    print_ratios(growth)
