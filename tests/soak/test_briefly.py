"""A few programs of each kind, so that the soak itself keeps working."""

import threading

import pytest

from tests.soak.rings import rings_in_cpp, rings_in_python
from tests.soak.waits import waits_in_cpp, waits_in_python


def totals(kind, programs):
    """How many runs completed, and how many programs were free of races."""
    threads, results = threading.active_count(), []
    for seed in range(programs):
        results.append(kind(seed))
        assert threading.active_count() == threads, f"seed {seed} left a thread"
    return map(sum, zip(*results, strict=True))


@pytest.mark.parametrize("kind", [rings_in_python, waits_in_python])
def test_from_python(kind):
    completed, race_free = totals(kind, 60)
    assert completed > 40
    assert 15 < race_free < 60


@pytest.mark.usefixtures("any_compiler")
@pytest.mark.parametrize("kind", [rings_in_cpp, waits_in_cpp])
def test_from_cpp(kind):
    completed, race_free = totals(kind, 8)
    assert completed > 4
    assert 0 < race_free < 8
