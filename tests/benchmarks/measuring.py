"""Timing, memory, and the Markdown tables that the docs hold."""

import contextlib
import gc
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path


def best_times(*jobs, repeats=9, clock=time.process_time):
    """The least time of each job. They take turns, so that noise falls on all alike."""
    times = [[] for _ in jobs]
    for _ in range(repeats):
        for job, taken in zip(jobs, times, strict=True):
            gc.collect()
            started = clock()
            job()
            taken.append(clock() - started)
    return [min(taken) for taken in times]


def command(*words, status=0):
    def job():
        ran = subprocess.run([sys.executable, *words], capture_output=True)
        assert ran.returncode == status, ran.stderr
        return ran

    return job


def footprint(code):
    """The CPU seconds, and the peak memory in MiB, of a fresh process that runs ``code``."""
    # Linux's ru_maxrss would count the pages of the process that started it too.
    peak = "open('/proc/self/status').read().split('VmHWM:')[1].split()[0]"
    report = f"import atexit, time; atexit.register(lambda: print(time.process_time(), {peak}))"
    *_, seconds, kibibytes = command("-c", f"{report}\n{code}")().stdout.split()
    return float(seconds), int(kibibytes) / 1024


def peak_with_children(words):
    """The most MiB of a command and its descendants, sampled. Shared pages count once."""
    ran, peak = subprocess.Popen([sys.executable, *words], stdout=subprocess.DEVNULL), 0
    while ran.poll() is None:
        with contextlib.suppress(OSError, IndexError):  # one of them has just ended
            peak = max(peak, _kibibytes(ran.pid))
        with contextlib.suppress(subprocess.TimeoutExpired):
            ran.wait(0.05)
    return peak / 1024


def _kibibytes(pid):
    own = Path(f"/proc/{pid}/smaps_rollup").read_text().split("\nPss:")[1].split()[0]
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return int(own) + sum(_kibibytes(n) for each in lists for n in each.read_text().split())


def peak_allocated(job):
    """The most MiB that Python and NumPy hold for ``job`` at one time."""
    gc.collect()  # which empties the free lists, whose reuse would not be counted
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


def row(work, ours, peer, limit, aim, unit):
    verdict = "" if ours / peer <= limit else " MISSED"
    measured = f"{unit(ours)} against {unit(peer)}"
    return work, f"{ours / peer:.2f}x{verdict}", f"{limit:.3g}x", f"{aim:.3g}x", measured


def per_task(tasks):
    return lambda seconds: f"{seconds / tasks * 1e6:.0f} µs"


def in_seconds(seconds):
    return f"{seconds:.2f} s"


def in_mebibytes(size):
    return f"{size:,.{int(size < 100)}f} MiB"


def print_ratios(*parts):
    rows = (row for part in parts for row in part())
    print_table(["Work", "Ratio", "Limit", "Aim", "Measured"], rows)


def print_table(headers, rows):
    print("|", " | ".join(headers), "|")
    print("|", " | ".join("---" for _ in headers), "|")
    for row in rows:
        print("|", " | ".join(map(str, row)), "|", flush=True)
    print()
