"""What C++ costs, against the same work from Python. It is wall time, since a child takes part."""

import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from tests.benchmarks import workloads
from tests.benchmarks.measuring import best_times, command, in_seconds, per_task, print_ratios, row
from tests.benchmarks.speed import TASKS, TMR
from tests.support import nothing
from tmr_actors import CppOrchestration, run
from tmr_actors.cpp.build.compiler import find_compiler
from tmr_actors.cpp.build.libraries import INCLUDE, KERNEL_INCLUDE
from tmr_orchestrations import check
from tmr_orchestrations.examples.paged_attention import automatic, cpp, problem

HERE = Path(__file__).parent


def orchestrations():
    python, *tensors = workloads.chains(TASKS)
    chains = CppOrchestration(HERE / "chains.cpp", kernels=[nothing])
    ours, peer = best_times(
        lambda: run(chains, *tensors, TASKS, check=False),
        lambda: run(python, *tensors, check=False),
        clock=time.perf_counter,
    )
    yield row("10,000 no-op tasks from C++, against Python", ours, peer, 1.5, 1, per_task(TASKS))
    args = problem.make_args(**problem.CASES["medium"])
    ours, peer = best_times(
        lambda: run(cpp.scenario.orchestration, *args, check=False),
        lambda: run(automatic.paged_attention, *args, check=False),
        clock=time.perf_counter,
    )
    yield row("`medium` paged attention, likewise", ours, peer, 1.5, 1, per_task(4128))


def warm_check():
    manifest = command(*TMR, "check", HERE / "chains.toml")
    ours, peer = best_times(
        manifest, command(*TMR, "check", "stale_read", status=1), clock=time.perf_counter
    )
    work = "A warm check of a small manifest, against `tmr check stale_read`"
    yield row(work, ours, peer, 2, 1, in_seconds)


def observing():
    model = HERE / "model/layers.toml"
    result = check(model)
    assert (result.findings, result.tasks_checked["declared"]) == ([], 0), result
    jobs = command(*TMR, "check", model), command(*TMR, "check", model, "--declared", status=1)
    ours, peer = best_times(*jobs, repeats=3, clock=time.perf_counter)
    work = f"A warm check of a model with {result.tasks:,} tasks, against `--declared`"
    yield row(work, ours, peer, 1.5, 1.2, in_seconds)


def tile_kernels():
    """Many small tasks, whose cost is in the trips to the kernels' process."""
    options = "--case", "medium"
    examples = "paged_attention_tiles", "paged_attention"
    jobs = [command(*TMR, "check", example, *options) for example in examples]
    jobs[0]()  # which compiles it
    ours, peer = best_times(*jobs, repeats=2, clock=time.perf_counter)
    work = "A check of `medium` paged attention with tile kernels, against NumPy ones"
    yield row(work, ours, peer, 3, 1.5, in_seconds)


def polling():
    cpp = CppOrchestration(HERE / "barrier/blocks.cpp", kernels=[HERE / "barrier/flags.cpp"])

    def rounds(count):
        return lambda: run(cpp, np.zeros(48 * 16, np.int32), count).assert_clean()

    rounds(1)()  # which compiles it
    ours, peer = best_times(rounds(4), rounds(1), repeats=3, clock=time.perf_counter)
    work = "A barrier of 48 blocks with a flag each: four rounds, against one"
    yield row(work, ours, peer, 4, 2, in_seconds)


def scalar_kernels():
    """Each side's time with no turns of the loop is taken off."""
    folder, turns = HERE / "scalars", 2000
    cpp = CppOrchestration(folder / "once.cpp", kernels=[folder / "kernel.cpp"])
    matrices = [np.zeros((256, 256), np.int32) for _ in range(3)]

    def per_access(seconds):
        return f"{seconds / (turns * sum(matrix.size for matrix in matrices)) * 1e9:.1f} ns"

    def under_hooks(*scalars):
        return lambda: run(cpp, *matrices, *scalars)

    with tempfile.TemporaryDirectory() as scratch:
        flags = "-std=gnu++20", "-O1", "-fsanitize=thread", f"-I{KERNEL_INCLUDE}", f"-I{INCLUDE}"
        sources = folder / "kernel.cpp", folder / "peer.cpp"
        find_compiler().run(*flags, *map(str, sources), "-o", f"{scratch}/peer", subject="the peer")

        def under_sanitizer(*scalars):
            # It cannot start under the widest address randomisation of recent kernels.
            words = ["setarch", "-R", f"{scratch}/peer", *map(str, scalars)]
            return lambda: subprocess.run(words, check=True)

        for loop, name in enumerate(["along rows", "down columns", "scattered"]):
            jobs = [side(loop, n) for side in (under_hooks, under_sanitizer) for n in (turns, 0)]
            ours, our_start, peer, its_start = best_times(*jobs, repeats=3, clock=time.perf_counter)
            work = f"A scalar kernel that reads {name}, against ThreadSanitizer"
            yield row(work, ours - our_start, peer - its_start, 1.5, 0.7, per_access)


def main():
    print_ratios(orchestrations, warm_check, observing, tile_kernels, polling, scalar_kernels)
