"""What C++ costs, against the same work from Python. It is wall time, since a child takes part."""

import time
from pathlib import Path

from tests.benchmarks import workloads
from tests.benchmarks.measuring import best_times, command, print_table
from tests.benchmarks.speed import TASKS, TMR, in_seconds, per_task, row
from tests.support import nothing
from tmr_actors import CppOrchestration, run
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


def main():
    print_table(["Work", "Ratio", "Limit", "Aim", "Measured"], [*orchestrations(), *warm_check()])
