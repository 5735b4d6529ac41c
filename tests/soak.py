"""Random programs across profiles, tiny rings and every kind of schedule: ``make soak``."""

import faulthandler
import gc
import random
import sys
import threading
from concurrent.futures import ProcessPoolExecutor

from tests.programs import PLAIN, WILD, arrays, as_orchestration, random_rows
from tmr_actors import run
from tmr_actors.post import Post
from tmr_runtime import Config, ErrorCode, FatalError
from tmr_runtime.record.token import Token

IN_ORDER = str(Token("order"))
MISUSE = ErrorCode.INVALID_ARGS, ErrorCode.REQUIRE_SYNC_START_INVALID


def soak_one(seed):
    """Returns how many runs completed, and whether the program was free of races."""
    pick = random.Random(-seed)
    profile = pick.choice(["default", "device", "manual-v0"])
    rows = random_rows(seed, hybrid=profile == "manual-v0", **pick.choice([PLAIN, WILD]))
    orchestration = as_orchestration(rows)

    def attempt(config, schedule, check=True):
        data = arrays()
        result = run(orchestration, *data, config=config, schedule=schedule, check=check)
        return result, (result.value, [array.tolist() for array in data])

    first, expected = attempt(Config.profile(profile), IN_ORDER)
    race_free = all(finding.severity == "warning" for finding in first.findings)
    tiny = Config.profile(
        profile,
        clusters=pick.choice([2, 3, 24]),
        task_window=pick.choice([4, 8, 16, 64]),
        heap=1024 * pick.choice([1, 2, 3, 5, 16]),
        dep_pool=pick.choice([4, 8, 64]),
        tensormap_pool=pick.choice([8, 24, 256]),
    )
    witnesses = [finding.witness for finding in first.findings[:1] if finding.witness]
    completed, threads = 0, threading.active_count()
    for schedule in None, seed, seed + 1, "live", *witnesses:
        try:
            result, outcome = attempt(tiny, schedule, check=pick.random() < 0.7)
        except FatalError as error:
            assert error.code not in MISUSE, f"seed {seed}: {error}"
            continue
        completed += 1
        assert result.stats.tasks == first.stats.tasks, f"seed {seed}"
        assert outcome == expected or not race_free, f"seed {seed} differs under {schedule}"
    assert threading.active_count() == threads, f"seed {seed} left a thread"
    return completed, race_free


def soak_batch(seeds):
    faulthandler.dump_traceback_later(600, exit=True)  # a hang
    results = list(map(soak_one, seeds))
    faulthandler.cancel_dump_traceback_later()
    gc.collect()
    assert not any(isinstance(held, Post) for held in gc.get_objects()), "a run was leaked"
    return results


def main(programs=20_000):
    batches = [range(first, min(first + 250, programs)) for first in range(0, programs, 250)]
    with ProcessPoolExecutor() as pool:
        results = [result for batch in pool.map(soak_batch, batches) for result in batch]
    completed, race_free = map(sum, zip(*results, strict=True))
    print(f"{programs:,} programs ({race_free:,} race-free), {completed:,} runs completed")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
