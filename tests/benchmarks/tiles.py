"""Tile instructions on 128 by 128 float32 tiles, against NumPy on one thread."""

import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from tests.benchmarks.measuring import best_times, print_ratios, row
from tmr_actors import CppOrchestration, run

HERE = Path(__file__).parent
a, b, d = np.random.default_rng(0).uniform(0.5, 2, (3, 128, 128)).astype(np.float32)
halves, line, mask = a.astype(np.float16), a[0].copy(), b < 1

PEERS = {
    "TMATMUL": lambda: np.matmul(a, b, out=d),
    "TADD": lambda: np.add(a, b, out=d),
    "TMULS": lambda: np.multiply(a, 3, out=d),
    "TDIV": lambda: np.divide(a, b, out=d),
    "TMAX": lambda: np.maximum(a, b, out=d),
    "TEXP": lambda: np.exp(a, out=d),
    "TLOG": lambda: np.log(a, out=d),
    "TSQRT": lambda: np.sqrt(a, out=d),
    "TROWEXPANDSUB": lambda: np.subtract(a, line[:, None], out=d),
    "TCOLEXPANDMUL": lambda: np.multiply(a, line, out=d),
    "TCVT": lambda: np.copyto(halves, a, "unsafe"),
    "TCMPS": lambda: np.packbits(a < 1, 1, bitorder="little"),
    "TSEL": lambda: np.where(mask, a, b),
    "TROWSUM": lambda: a.sum(1),
    "TROWMAX": lambda: a.max(1),
    "TCOLSUM": lambda: a.sum(0),
    "TCOLMAX": lambda: a.max(0),
    "TROWARGMAX": lambda: a.argmax(1),
}


def instructions():
    """The time of a run with no turns of the loop is taken off."""
    cpp = CppOrchestration(HERE / "scalars/once.cpp", kernels=[HERE / "arithmetic/kernel.cpp"])
    for number, (name, peer) in enumerate(PEERS.items()):
        turns, limits = (3_000, (4, 1.5)) if name == "TMATMUL" else (20_000, (2, 1))

        def ours(count, number=number):
            return lambda: run(cpp, a.copy(), b.copy(), d.copy(), number, count)

        def theirs(peer=peer, turns=turns):
            for _ in range(turns):
                peer()

        with threadpool_limits(1):
            jobs = ours(turns), ours(0), theirs
            full, empty, numpy = best_times(*jobs, repeats=3, clock=time.perf_counter)
        times = (full - empty) / turns, numpy / turns
        yield row(f"`{name}`", *times, *limits, lambda seconds: f"{seconds * 1e6:.1f} µs")


def long_kernel():
    """One unit, whose pipes are checked all the way."""
    cpp = CppOrchestration(HERE / "scalars/once.cpp", kernels=[HERE / "arithmetic/stream.cpp"])
    rows = np.zeros((300_000, 8), np.float32)
    jobs = [lambda n=n: run(cpp, a.copy(), b.copy(), rows, 0, n) for n in (300_000, 30_000, 0)]
    long, short, empty = best_times(*jobs, repeats=3, clock=time.perf_counter)
    work = "A kernel of 900,000 instructions with flags, against a tenth of it"
    yield row(work, long - empty, short - empty, 20, 11, lambda seconds: f"{seconds:.2f} s")


def main():
    print_ratios(instructions, long_kernel)
