"""How a check grows on the shapes that language models have, and what a witness adds to it."""

import functools
import time

from tests.benchmarks import shapes
from tests.benchmarks.measuring import (
    best_times,
    in_mebibytes,
    in_seconds,
    peak_allocated,
    print_ratios,
    row,
)
from tmr_actors import run, run_explore
from tmr_runtime import Config

# Each has the smaller of its two sizes, a profile, and whether it races.
SHAPES = {
    shapes.paged: (300, "default", False),
    shapes.kv: (300, "default", False),
    shapes.kv_heads: (300, "default", False),
    shapes.blocks: (300, "default", False),
    shapes.relu: (30_000, "default", False),
    shapes.columns: (300, "device", False),
    shapes.all_race: (10_000, "default", True),
}


def at_both_sizes(shape, build):
    size, profile, is_racy = SHAPES[shape]

    def job(size):
        result = run(*build(size), config=Config.profile(profile))
        # Scalar C++ stores into neighbouring columns really do share cache lines.
        kinds = [f.kind for f in result.findings if f.kind != "cache_line_conflict"]
        assert bool(kinds) == is_racy, result

    return f"`{shape.__name__}`, {10 * size:,} against {size:,}", [
        functools.partial(job, each) for each in (10 * size, size)
    ]


def in_python():
    for shape in SHAPES:
        work, jobs = at_both_sizes(shape, shape)
        yield row(f"{work}: time", *best_times(*jobs, repeats=3), 20, 11, in_seconds)
        yield row(f"{work}: memory", *map(peak_allocated, jobs), 12, 11, in_mebibytes)


def in_cpp():
    for shape in SHAPES:
        work, jobs = at_both_sizes(shape, functools.partial(shapes.in_cpp, shape))
        jobs[1]()  # which compiles it
        times = best_times(*jobs, repeats=2, clock=time.perf_counter)
        yield row(f"{work}: in C++", *times, 20, 11, in_seconds)


def witnesses():
    for shape in shapes.stale_get, shapes.lost_update:

        def confirm(shape=shape):
            [finding] = run_explore(*shape(100_000), runs=0).findings
            assert finding.confirmed, finding

        ours, peer = best_times(confirm, lambda shape=shape: run(*shape(100_000)), repeats=2)
        work = f"`{shape.__name__}`, 100,000 tasks: a check and its witness, against the check"
        yield row(work, ours, peer, 2, 1.5, in_seconds)


def main():
    print_ratios(in_python, in_cpp, witnesses)
