"""Random programs across profiles, tiny rings and every kind of schedule."""

import random
import tempfile
from pathlib import Path

from tests.cpp.interpreted import essence, in_cpp
from tests.programs import PLAIN, WILD, arrays, as_orchestration, random_rows
from tests.support import Log
from tmr_actors import run
from tmr_runtime import Config, ErrorCode, FatalError
from tmr_runtime.record.token import Token

IN_ORDER = str(Token("order"))
MISUSE = ErrorCode.INVALID_ARGS, ErrorCode.REQUIRE_SYNC_START_INVALID


def drawn(pick, seed):
    """A program's rows, its profile with the usual sizes, and the same with tiny ones."""
    profile = pick.choice(["default", "device", "manual-v0"])
    rows = random_rows(seed, hybrid=profile == "manual-v0", **pick.choice([PLAIN, WILD]))
    tiny = Config.profile(
        profile,
        clusters=pick.choice([2, 3, 24]),
        task_window=pick.choice([4, 8, 16, 64]),
        heap=1024 * pick.choice([1, 2, 3, 5, 16]),
        dep_pool=pick.choice([4, 8, 64]),
        tensormap_pool=pick.choice([8, 24, 256]),
    )
    return rows, Config.profile(profile), tiny


def attempt(orchestration, config, schedule, check=True):
    """The result, and then what the program got and what it left in its tensors."""
    data, log = arrays(), Log()
    is_python = callable(orchestration)
    options = {"config": config, "schedule": schedule, "check": check}
    result = run(orchestration, *data, log=None if is_python else log.logger, **options)
    got = result.value if is_python else [int(e["event"]) for e in log.events if e.get("user")]
    return result, (got, [array.tolist() for array in data])


def soak(orchestration, rows, roomy, tiny, pick, seed):
    """Returns how many runs completed, and whether the program was free of races."""
    first, expected = attempt(as_orchestration(rows), roomy, IN_ORDER)
    again, outcome = attempt(orchestration, roomy, IN_ORDER)
    assert list(map(essence, again.findings)) == list(map(essence, first.findings))
    assert outcome == expected
    race_free = all(finding.severity == "warning" for finding in first.findings)
    witnesses = [finding.witness for finding in first.findings[:1] if finding.witness]
    completed = 0
    for schedule in None, seed, seed + 1, "live", *witnesses:
        try:
            result, outcome = attempt(orchestration, tiny, schedule, check=pick.random() < 0.7)
        except FatalError as error:
            assert error.code not in MISUSE, error
            continue
        completed += 1
        assert result.stats.tasks == first.stats.tasks
        assert outcome == expected or not race_free, f"it differs under {schedule}"
    return completed, race_free


def rings_in_python(seed):
    rows, *configs = drawn(pick := random.Random(-seed), seed)
    return soak(as_orchestration(rows), rows, *configs, pick, seed)


def rings_in_cpp(seed):
    rows, *configs = drawn(pick := random.Random(-seed), seed)
    with tempfile.TemporaryDirectory() as folder, in_cpp(rows, Path(folder, "program")) as cpp:
        return soak(cpp, rows, *configs, pick, seed)
