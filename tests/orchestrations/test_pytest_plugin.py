import re

import pytest

RACY = """
import pytest
from tests.actors.test_exploring import two_updates, zeros
from tmr_actors import emulate

@pytest.mark.trio
@pytest.mark.tmr_schedules(12)
async def test_racy(schedule):
    await emulate(two_updates, x := zeros(), schedule=schedule)
    assert x[0] == 2

def test_unmarked(schedule):
    assert schedule is None or schedule.startswith("2:")
"""


@pytest.fixture
def session(pytester):
    import tests.actors.test_exploring  # noqa: F401 - NumPy cannot be imported twice

    pytester.makepyfile(RACY)
    return pytester.runpytest


def test_a_failure_prints_the_option_that_replays_it(session):
    result = session()
    counts = result.parseoutcomes()
    assert (counts["passed"] + counts["failed"], counts["passed"] > 1) == (13, True)
    options = re.findall(r"--tmr-schedule \S+", result.stdout.str())
    assert len(options) == counts["failed"] > 0
    session(*options[0].split()).assert_outcomes(failed=1, passed=1)


def test_the_count_can_be_changed(session):
    assert "4 tests collected" in session("--tmr-runs", "3", "--collect-only").stdout.str()


@pytest.mark.parametrize(
    ("option", "message"), [("--tmr-schedule=1:o:zzzz", "damaged"), ("--tmr-runs=0", "at least 1")]
)
def test_a_bad_option_is_a_usage_error(session, option, message):
    result = session(option)
    assert (result.ret, message in result.stderr.str()) == (pytest.ExitCode.USAGE_ERROR, True)
