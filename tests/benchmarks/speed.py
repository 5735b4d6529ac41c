"""Speed and memory, each as a ratio against a peer in the same run."""

import functools
import tempfile
import time
from pathlib import Path

import dask.threaded
import numpy as np

from tests.benchmarks import workloads
from tests.benchmarks.measuring import (
    best_times,
    command,
    footprint,
    in_mebibytes,
    in_seconds,
    per_task,
    print_ratios,
    row,
)
from tmr_actors import run
from tmr_orchestrations.examples.paged_attention import automatic, kernels, problem

TASKS = 10_000
TMR = "-m", "tmr_orchestrations"


def no_op_tasks():
    program, graph = workloads.chains(TASKS), workloads.chains_for_dask(TASKS)
    with tempfile.TemporaryDirectory() as folder:
        peer, plain, checked, logged = best_times(
            lambda: dask.threaded.get(*graph),
            lambda: run(*program, check=False),
            lambda: run(*program),
            lambda: run(*program, check=False, log=Path(folder, "log.jsonl")),
        )
    each = per_task(TASKS)
    yield row(
        "10,000 no-op tasks in 64 chains, against `dask.threaded.get`", plain, peer, 2, 1, each
    )
    yield row("The same with the checker, against `dask.threaded.get`", checked, peer, 1.2, 1, each)
    yield row("The same with the checker, against without", checked, plain, 2, 1.3, each)
    yield row("The same with a log file, against without", logged, plain, 2, 1.5, each)


def kernels_in_a_loop(query, keys, values, table, contexts, out, scale):
    size, (_, heads, depth) = keys.shape[1], query.shape
    sij, pij = np.empty((heads, size), np.float32), np.empty((heads, size), query.dtype)
    oij, oi = np.empty((2, heads, depth), np.float32)
    mij, lij, mi, li = np.empty((4, heads), np.float32)
    for sequence, length in enumerate(contexts):
        blocks = length // size
        for block, page in enumerate(table[sequence, :blocks]):
            kernels.qk(query[sequence], keys[page, :, 0], sij)
            kernels.softmax(sij, pij, mij, lij, scale)
            kernels.pv(pij, values[page, :, 0], oij)
            kernels.update(
                mij, lij, oij, mi, li, oi, out[sequence], block == 0, block == blocks - 1
            )


def paged_attention():
    args = problem.make_args(**problem.CASES["production"])
    peer, ours = best_times(
        lambda: kernels_in_a_loop(*args),
        lambda: run(automatic.paged_attention, *args, check=False),
        repeats=3,
    )
    work = "`production` paged attention, against its kernels in a plain loop"
    yield row(work, ours, peer, 12, 5, per_task(65_792))


def scaling():
    shapes = {
        "chains": workloads.chains,
        "live tiles of one tensor": workloads.tiles,
        "readers of one tensor": workloads.readers,
        "wide fan-in": workloads.fan_in,
    }
    for name, shape in shapes.items():
        jobs = [functools.partial(run, *shape(n), config=workloads.ROOMY) for n in (1000, TASKS)]
        few, many = best_times(*jobs)
        yield row(f"10,000 tasks against 1,000, checked: {name}", many, few, 13, 11, in_seconds)


def memory():
    def peak(tasks, check):
        imports = "from tests.benchmarks.workloads import chains; from tmr_actors import run"
        return footprint(f"{imports}; run(*chains({tasks}), check={check})")[1]

    work, unit = "Peak memory at 1,000,000 tasks", in_mebibytes
    yield row(f"{work}, against 100,000", peak(10**6, False), peak(10**5, False), 1.2, 1, unit)
    yield row(f"{work}, checked, against 2 GiB", peak(10**6, True), 2048, 1, 500 / 2048, unit)


def two_jobs():
    for target, runs in ("paged_attention --case ragged", 2000), ("paged_attention", 20_000):
        explore = *TMR, "explore", *target.split(), "--runs", str(runs), "--jobs"
        jobs = command(*explore, "1"), command(*explore, "2")
        one, two = best_times(*jobs, repeats=2, clock=time.perf_counter)
        work = f"`explore {target} --runs {runs}`: one job, against two (wall time)"
        ratio = f"{one / two:.2f}x" + (" MISSED" if one / two < 1.6 else "")
        yield work, ratio, "at least 1.6x", "1.9x", f"{in_seconds(one)} against {in_seconds(two)}"


def start_up():
    jobs = command(*TMR, "--help"), command("-c", "import numpy, trio")
    ours, peer = best_times(*jobs, clock=time.perf_counter)
    work = "`tmr --help`, against importing NumPy and Trio (wall time)"
    yield row(work, ours, peer, 2, 1, in_seconds)


def main():
    print_ratios(no_op_tasks, paged_attention, scaling, memory, two_jobs, start_up)
