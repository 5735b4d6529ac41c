"""``make soak``: many random programs of each kind, with nothing left behind by any."""

import faulthandler
import functools
import gc
import sys
import threading
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from tests.soak.rings import rings_in_cpp, rings_in_python
from tests.soak.waits import waits_in_cpp, waits_in_python
from tmr_actors.post import Post

# For each hundred programs that are asked for. A run from C++ costs far more.
SHARES = {rings_in_python: 100, waits_in_python: 25, rings_in_cpp: 5, waits_in_cpp: 5}
BATCH = 100


def resources():
    gc.collect()
    lists = Path("/proc/self/task").glob("*/children")
    return {
        "threads": threading.active_count(),
        "open files": len(list(Path("/proc/self/fd").iterdir())),
        "children": [child for path in lists for child in path.read_text().split()],
        "runs": sum(isinstance(held, Post) for held in gc.get_objects()),
    }


def soak_batch(kind, seeds):
    faulthandler.dump_traceback_later(600, exit=True)  # a hang
    before, results = resources(), []
    for seed in seeds:
        try:
            results.append(kind(seed))
        except Exception as error:
            raise AssertionError(f"{kind.__name__}({seed}) failed") from error
    faulthandler.cancel_dump_traceback_later()
    assert (after := resources()) == before, f"{kind.__name__} on {seeds}: {before}, then {after}"
    return results


def main(programs=20_000):
    with ProcessPoolExecutor() as pool:
        for kind, share in SHARES.items():
            count = max(1, programs * share // 100)
            seeds = [range(first, min(first + BATCH, count)) for first in range(0, count, BATCH)]
            batches = pool.map(functools.partial(soak_batch, kind), seeds)
            completed, race_free = map(sum, zip(*(r for b in batches for r in b), strict=True))
            totals = f"{count:,} programs ({race_free:,} race-free), {completed:,} runs completed"
            print(f"{kind.__name__}: {totals}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
