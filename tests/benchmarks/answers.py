"""How the commands that explain a run grow with it."""

import functools
import tempfile
from pathlib import Path

import numpy as np

from tests.benchmarks import shapes
from tests.benchmarks.measuring import best_times, in_seconds, print_ratios, row
from tmr_orchestrations import Scenario, advise, check, why
from tmr_runtime import Arg, export


def scenario(shape, size):
    orchestration, *args = shape(size)
    return Scenario(orchestration, lambda: args)


def growth():
    works = {
        "`why` on `kv`": lambda n: why(scenario(shapes.kv, n), "r1t0", f"r1t{2 * n - 1}"),
        "`advise` on `kv`": lambda n: advise(scenario(shapes.kv, n)),
        "`check` on `kv_signals`": lambda n: check(scenario(shapes.kv_signals, n)),
        "`check` on `one_cell`": lambda n: check(scenario(shapes.one_cell, n)),
    }
    for work, job in works.items():
        times = best_times(*(functools.partial(job, n) for n in (1000, 100)), repeats=2)
        yield row(f"{work}, 1,000 against 100", *times, 20, 11, in_seconds)


def exports():
    """Three must list quadratically many edges. A page's own code is not counted as written."""
    with tempfile.TemporaryDirectory() as folder:
        logs = [Path(folder, f"{size}.jsonl") for size in (500, 50, 1)]
        for log in logs:
            check(scenario(shapes.kv, int(log.stem)), log=log)
        for format in "program", "perfetto", "deps", "swimlane", "html":
            outputs = [log.with_suffix(f".{format}") for log in logs]
            jobs = (
                functools.partial(export, log, format, log.with_suffix(f".{format}"))
                for log in logs
            )
            large, small, _ = best_times(*jobs, repeats=2)
            *sizes, fixed = (sum(f.stat().st_size for f in [o, *o.glob("*")]) for o in outputs)
            many, few = (size - fixed for size in sizes)
            work = f"`{format}` of `kv`, 500 against 50, which writes {many / few:.0f}x the bytes"
            yield row(work, large, small, 2 * max(10, many / few), max(11, many / few), in_seconds)


def large_arguments():
    def mark(table, number):
        table[number] = 1

    async def marking(rt, table):
        for number in range(table.shape[0]):
            await rt.submit_aiv_task(mark, Arg().add_inout(table).add_scalar(number))

    target = Scenario(marking, lambda: [np.zeros((100, 40_000), np.float32)])
    assert advise(target).advice
    times = best_times(lambda: advise(target), lambda: check(target), repeats=2)
    yield row(
        "`advise` on 100 updates of a 16 MB tensor, against `check`", *times, 3, 2, in_seconds
    )


def main():
    print_ratios(growth, exports, large_arguments)
