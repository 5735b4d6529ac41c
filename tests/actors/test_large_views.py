"""Large views with small footprints are compared through windows, and scattered writes are runs.

Neither may change a result or a finding.
"""

import ctypes

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.lib.stride_tricks import as_strided

from tmr_actors import run
from tmr_orchestrations import Scenario, check
from tmr_runtime import Arg, Config, TensorCreateInfo, kernel
from tmr_runtime.memory import shadows
from tmr_runtime.regions import elements

ROWS, WIDTH = 1024, 128


@pytest.fixture(autouse=True)
def windows_at_once(monkeypatch):
    monkeypatch.setattr(shadows, "_FIRST_COMPARED", 0)


def set_item(array, index, value=9):
    array[index] = value


# Each changes row 7, and nothing else.
STRAYS = {
    "an element": lambda c: set_item(c, (7, 3)),
    "at": lambda c: np.add.at(c, (7, [1, 1]), 1),
    "another dtype": lambda c: set_item(c.view(np.uint8), 7, 1),
    "past a row's end": lambda c: set_item(as_strided(c[6], (2 * WIDTH,)), WIDTH),
    "its address": lambda c: ctypes.memset(c[6].ctypes.data + c[6].nbytes, 1, 4),
    "a buffer": lambda c: set_item(np.frombuffer(memoryview(c), c.dtype), 7 * WIDTH),
}


def appending(stray, slots=3):
    """Tasks update their own rows, and the second also does ``stray``."""
    calls = []

    @kernel(footprint=lambda cache, slot: {0: cache[slot]})
    def append(cache, slot):
        calls.append((slot, type(cache)))
        cache[slot] += 1
        if slot == 1:
            stray(cache)

    async def orchestration(rt, cache):
        for slot in range(slots):
            await rt.submit_aiv_task(append, Arg().add_inout(cache).add_scalar(slot))

    return Scenario(orchestration, lambda: [np.ones((ROWS, WIDTH), np.float32)]), calls


@pytest.mark.parametrize("name", STRAYS)
@pytest.mark.parametrize("slots", [3, 9], ids=["left there", "overwritten later"])
def test_a_write_outside_the_footprint_is_found_however_it_is_made(name, slots):
    scenario, calls = appending(STRAYS[name], slots)
    (unattributed,) = run(scenario.orchestration, *scenario.make_args()).findings
    assert "some task of append writes cache[7, " in unattributed.summary
    assert calls == [(slot, np.ndarray) for slot in range(slots)]
    (finding,) = check(scenario).findings
    assert (finding.kind, finding.second.name) == ("footprint_violation", "r0t1")


@pytest.mark.parametrize("schedule", [3, "live"])
def test_so_it_is_under_other_schedules(schedule):
    (finding,) = check(appending(STRAYS["at"])[0], schedule=schedule).findings
    assert (finding.kind, finding.second.name) == ("footprint_violation", "r0t1")


def test_a_short_run_names_the_task_by_itself(monkeypatch):
    monkeypatch.undo()
    scenario, _ = appending(STRAYS["at"])
    assert run(scenario.orchestration, *scenario.make_args()).findings[0].second.name == "r0t1"


@kernel(footprint=lambda cache, slot: {0: cache[slot]})
def add_to_row(cache, slot):
    cache[slot] += 1


async def signal(cache, *, block):
    cache[3] = 5
    block.notify(cache, (4, 0))


@pytest.mark.parametrize("schedule", [None, 1])
@pytest.mark.parametrize("is_output", [False, True])
def test_no_other_kind_of_write_is_taken_for_a_stray(schedule, is_output):
    async def orchestration(rt, cache, out):
        for _ in range(3):  # so that an output's bytes are reused
            async with rt.scope():
                if is_output:
                    info = TensorCreateInfo((ROWS, WIDTH), "int32", initial_value=0)
                    (cache,) = (await rt.alloc_tensors(info)).outputs
                await rt.submit_aiv_task(add_to_row, Arg().add_inout(cache).add_scalar(0))
                await rt.set_tensor_data(cache, (1, 0), 7)
                await rt.submit_aiv_task(lambda part: part.fill(2), Arg().add_inout(cache[2, ::2]))
                await rt.submit_aiv_task(signal, Arg().add_inout(cache))
                await rt.submit_aiv_task(np.copyto, Arg().add_inout(out).add_input(cache[:5, 0]))

    out, config = np.zeros(5, np.int32), Config(heap=ROWS * WIDTH * 4)
    result = run(
        orchestration, np.zeros((ROWS, WIDTH), "i4"), out, config=config, schedule=schedule
    )
    assert {finding.kind for finding in result.findings} <= {"needs_reader_tracking"}
    assert out.tolist() == ([1, 7, 2, 5, 1] if is_output else [3, 7, 2, 5, 3])


@given(st.data(), st.sampled_from([np.int8, ml_dtypes.bfloat16, np.complex128]))
def test_a_window_finds_just_what_changed_in_it(data, dtype):
    memory = np.zeros((5, 8, 6), dtype)
    view = memory[1:, ::2].transpose(1, 0, 2)
    places = np.arange(memory.size).reshape(memory.shape)[1:, ::2].ravel() - memory[0].size
    window, expected = shadows.Window(view, places), data.draw(arrays.arrays(bool, view.shape))
    view[...] = expected
    change = window.close()
    assert not memory.any()
    if change:
        view[change.where] = change.values
    assert (view.astype(bool) == expected).all()


def test_views_that_share_memory_are_compared_whole():
    @kernel(footprint=lambda cache, again: {0: cache[0], 1: again[0]})
    def write(cache, again):
        again[7] = 9
        cache[7] += 1

    async def orchestration(rt, cache):
        await rt.submit_aiv_task(write, Arg().add_inout(cache, cache))

    cache = np.zeros((ROWS, WIDTH), np.float32)
    assert [f.second.name for f in run(orchestration, cache).findings] == ["r0t0"]
    assert (cache[7] == 10).all()


@pytest.mark.parametrize(("read", "kinds"), [(0, []), (1, ["uninitialized_read"])])
def test_poison_is_still_found_in_an_output_with_a_window(read, kinds):
    @kernel(footprint=lambda cache: {0: cache[:2]})
    def fill_one_of_two(cache):
        cache[0] = 1

    @kernel(footprint=lambda cache, out: {0: cache[read]})
    def gather(cache, out):
        out[...] = cache[read]

    async def orchestration(rt, out):
        args = Arg().add_output(TensorCreateInfo((ROWS, WIDTH)))
        (cache,) = (await rt.submit_aiv_task(fill_one_of_two, args)).outputs
        await rt.submit_aiv_task(gather, Arg().add_input(cache).add_output(out))

    assert [f.kind for f in run(orchestration, np.zeros(WIDTH, np.float32)).findings] == kinds


def rectified(columns_of, footprint=None):
    @kernel(footprint=footprint)
    def rectify(x, *, block):
        part = x[columns_of(block.index)]
        np.maximum(part, 0, out=part)

    async def orchestration(rt, x):
        await rt.submit_aiv_task(rectify, Arg(block_num=3).add_inout(x))

    x = np.random.default_rng(0).standard_normal(3000)
    return [(f.kind, f.count, f.summary) for f in run(orchestration, x).findings]


def thirds(block, excess=0):
    return slice(1000 * block, 1000 * (block + 1) + excess * (block == 1))


def own_third(x, *, block):
    return {0: x[thirds(block.index)]}


@pytest.mark.parametrize(
    ("columns_of", "footprint", "kinds"),
    [
        (thirds, None, []),
        (lambda block: slice(block, None, 3), None, []),
        (lambda block: thirds(block, 9), None, ["block_conflict"]),
        (lambda block: slice(None), None, ["block_conflict"]),
        (thirds, own_third, []),
        (lambda block: thirds(block, 9), own_third, ["footprint_violation"]),
    ],
)
def test_scattered_writes_give_what_their_regions_would(columns_of, footprint, kinds, monkeypatch):
    findings = rectified(columns_of, footprint)
    assert [kind for kind, _, _ in findings] == kinds
    monkeypatch.setattr(elements, "_MOST_LISTED", 10**9)
    assert rectified(columns_of, footprint) == findings


def test_scattered_writes_that_meet_nothing_never_become_regions(monkeypatch):
    monkeypatch.setattr(elements.Runs, "__iter__", pytest.fail)
    assert rectified(lambda block: slice(block, None, 3)) == []
