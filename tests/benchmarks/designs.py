"""What reader tracking costs, and what each manual mode saves."""

import functools

from tests.benchmarks import workloads
from tests.benchmarks.measuring import best_times, print_table
from tmr_actors import run
from tmr_orchestrations.examples.paged_attention import automatic, manual_scope, problem
from tmr_runtime import Config


def reader_tracking(medium):
    programs = {
        "paged attention, `medium`": (automatic.paged_attention, *medium),
        "20 rounds of 200 readers and a writer": workloads.reader_heavy(20),
    }
    for name, program in programs.items():
        configs = Config(track_readers=False), Config()
        jobs = [functools.partial(run, *program, config=c, check=False) for c in configs]
        times = best_times(*jobs)
        for tracking, job, seconds in zip(["off", "on"], jobs, times, strict=True):
            stats = job().stats
            spill = max(ring.peak_spill_pool for ring in stats.rings)
            cost = f"{seconds / stats.tasks * 1e6:.0f} µs ({seconds / times[0]:.2f}x)"
            tensormap = stats.tensormap
            yield name, tracking, tensormap.longest_chain, tensormap.peak_entries, spill, cost


def backlog(medium):
    """The pool's worst case: with one cluster, the orchestration runs far ahead of the cores."""
    for tracking in False, True:
        config = Config(track_readers=tracking, clusters=1)
        stats = run(automatic.paged_attention, *medium, config=config, check=False).stats
        yield tracking, stats.rings[2].peak_slots, stats.tensormap.peak_entries


def lookups(medium):
    runs = [
        ("auto scopes", automatic.paged_attention, "default"),
        ("manual, `bypass`", manual_scope.paged_attention_manual_scope, "default"),
        ("manual, `hybrid`", manual_scope.paged_attention_manual_scope, "manual-v0"),
    ]
    counts = {
        name: run(program, *medium, config=Config.profile(profile), check=False).stats.tensormap
        for name, program, profile in runs
    }
    for name, tensormap in counts.items():
        saved = 1 - tensormap.lookups / counts["auto scopes"].lookups
        yield name, f"{tensormap.lookups:,}", f"{saved:.0%}", tensormap.peak_entries


def main():
    medium = problem.make_args(**problem.CASES["medium"])
    headers = ["Program", "Tracking", "Longest chain", "Peak entries", "Peak spill", "CPU a submit"]
    print_table(headers, reader_tracking(medium))
    rows = [
        ("on" if tracking else "off", f"{tasks:,}", f"{entries:,}", f"{entries / tasks:.2f}")
        for tracking, tasks, entries in backlog(medium)
    ]
    print_table(["Tracking", "Peak live tasks", "Peak entries", "Entries a task"], rows)
    print_table(["Paged attention, `medium`", "Lookups", "Saved", "Peak entries"], lookups(medium))
