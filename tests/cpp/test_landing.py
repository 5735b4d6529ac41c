"""C++ kernels read memory at their start, and their writes land at their finish."""

import numpy as np
import pytest

from tests.cpp.launching import arrays, scalars, task, with_kernels
from tmr_actors import run, run_explore

LOOSE = {"unordered": True}
OVERLAPPING = "1:o:r1t0f-r1t1:datf"
TIMED_IN_THE_FIRST_RELEASE = "1:t:vaut"


def y_after(*tasks, kernels=(), **options):
    x, y = arrays()
    run(with_kernels(*kernels), x, y, *scalars(*tasks), **options)
    return y


def test_two_overlapping_updates_lose_one_and_the_witness_shows_it():
    tasks = task("increment", 3, **LOOSE), task("increment", 3, **LOOSE)
    found = run_explore(with_kernels(), *arrays(), *scalars(*tasks), runs=0).findings
    lost = next(finding for finding in found if finding.kind == "waw")
    assert lost.confirmed
    assert "[3] is 2 in submit order, 1 under" in lost.seen
    assert y_after(*tasks, schedule=lost.witness)[3] == 1


def test_the_default_schedule_says_in_its_token_that_writes_are_delayed():
    tasks = task("increment", 3, **LOOSE), task("increment", 3, **LOOSE)
    result = run(with_kernels(), *arrays(), *scalars(*tasks))
    assert y_after(*tasks, schedule=result.schedule)[3] == 1
    assert y_after(*tasks, schedule=TIMED_IN_THE_FIRST_RELEASE)[3] == 2


def test_a_tile_store_waits_for_its_finish_too():
    tasks = task("tile_copy", **LOOSE), task("increment", 3, **LOOSE)
    assert y_after(*tasks, check=False)[3] == 4 + 1
    assert y_after(*tasks, schedule=OVERLAPPING)[3] == 4


def test_atomic_updates_land_at_once():
    assert y_after(task("count", **LOOSE), task("count", **LOOSE), schedule=OVERLAPPING)[0] == 4


@pytest.mark.parametrize("is_numpy_first", [True, False])
def test_numpy_and_cpp_kernels_work_on_the_same_bytes_by_the_same_rule(is_numpy_first):
    def increment(x, y, fresh, case, n, address):
        y[n] += 10

    tasks = [task("increment", 3, **LOOSE), task("nothing", 3, kernel=1, uses="rwo", **LOOSE)]
    tasks = tasks[::-1] if is_numpy_first else tasks
    assert y_after(*tasks, kernels=[increment], check=False)[3] == 11
    lost = y_after(*tasks, kernels=[increment], schedule=OVERLAPPING)
    assert np.flatnonzero(lost).tolist() == [3]
    assert lost[3] == (10 if is_numpy_first else 1)
