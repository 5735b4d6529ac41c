"""How many runs it takes to see each bug: by the checker, by seeds, and by live reruns."""

import statistics

import numpy as np

from tests.benchmarks.measuring import print_table
from tests.benchmarks.workloads import hidden_edge
from tmr_actors import run
from tmr_orchestrations.examples import EXAMPLES
from tmr_orchestrations.scenario import args_of, config_of
from tmr_orchestrations.targets.scenarios import find_scenario
from tmr_orchestrations.verification import expected_for
from tmr_runtime import Config, FatalError
from tmr_runtime.memory.externals import Snapshot

RUNS = 500


def bugs():
    """Each with its orchestration, its arguments, their right values and its configuration."""
    for name in (name for name, module in EXAMPLES.items() if module.startswith("gallery")):
        scenario = find_scenario(name)
        args = args_of(scenario, "buggy")
        own = config_of(scenario, "buggy")
        config = Config.profile("device", heap=own.heap, clusters=own.clusters)
        yield f"`{name}`", scenario.orchestration, args, expected_for(scenario, args), config
    orchestration, *args = hidden_edge()
    yield "an edge hidden behind 200 tasks", orchestration, args, ([1], [0], [1]), Config()


def row(name, orchestration, args, expected, config):
    snapshot = Snapshot(args)

    def shows(schedule, check=False):
        data = snapshot.fresh()
        try:
            result = run(orchestration, *data, config=config, schedule=schedule, check=check)
        except FatalError:
            return True
        return bool(result.findings) if check else not all(map(np.array_equal, data, expected))

    def runs_needed(schedules):
        rate = statistics.mean(map(shows, schedules))
        return f"{1 / rate:.1f}" if rate else f"not in {RUNS}"

    checker = "1" if shows(None, check=True) else "missed"
    return name, checker, runs_needed(range(RUNS)), runs_needed(["live"] * RUNS)


def main():
    print_table(["Bug", "Checker", "Seeded schedules", "Live reruns"], (row(*b) for b in bugs()))
