"""``@pytest.mark.tmr_schedules(n)`` runs a test once for each of ``n`` seeded schedules.

Every pytest run imports this module, so it imports only pytest until a test uses it.
"""

from collections.abc import Generator

import pytest

_DEFAULT_RUNS = 20


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("tmr", "tmr-emulator")
    group.addoption("--tmr-runs", type=int, metavar="N", help="schedules for each marked test")
    group.addoption("--tmr-schedule", metavar="TOKEN", help="run marked tests under this alone")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "tmr_schedules(runs=20): run once for each value of the schedule fixture"
    )
    if (runs := config.getoption("tmr_runs")) is not None and runs < 1:
        raise pytest.UsageError(f"--tmr-runs must be at least 1, not {runs}")
    if (schedule := config.getoption("tmr_schedule")) is not None:
        try:
            _token(schedule)
        except ValueError as error:
            raise pytest.UsageError(f"--tmr-schedule: {error}") from None


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    marker = metafunc.definition.get_closest_marker("tmr_schedules")
    if marker is None:
        return
    if "schedule" not in metafunc.fixturenames:
        problem = "tmr_schedules does nothing for a test that takes no `schedule` fixture"
        metafunc.definition.warn(pytest.PytestWarning(problem))
        return
    runs = marker.args[0] if marker.args else marker.kwargs.get("runs", _DEFAULT_RUNS)
    if type(runs) is not int or runs < 1:
        pytest.fail(f"tmr_schedules takes a count of 1 or more, not {runs!r}", pytrace=False)
    if replay := metafunc.config.getoption("tmr_schedule"):
        metafunc.parametrize("schedule", [_token(replay)], ids=["replay"])
    else:
        seeds = range(metafunc.config.getoption("tmr_runs") or runs)
        metafunc.parametrize("schedule", list(map(_token, seeds)), ids=[f"seed{s}" for s in seeds])


@pytest.fixture
def schedule(request: pytest.FixtureRequest) -> str | None:
    """A schedule for ``emulate``. In a test without the mark: the timed one, or the replay."""
    replay = request.config.getoption("tmr_schedule")
    return _token(replay) if replay else None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    token = item.callspec.params.get("schedule") if hasattr(item, "callspec") else None
    if report.failed and token and item.get_closest_marker("tmr_schedules"):
        hint = f"replay this failure with --tmr-schedule {token}"
        if add_section := getattr(report.longrepr, "addsection", None):
            add_section("tmr", hint)  # shown whatever --show-capture says
        else:
            report.sections.append(("tmr", hint))
    return report


def _token(schedule: int | str) -> str:
    from tmr_actors.schedules import plan_for

    return str(plan_for(schedule, check=True, delays_cpp=True, has_slots=True))
