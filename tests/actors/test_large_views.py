"""Large views with small footprints are lent, and scattered writes are kept as runs.

Neither may change a result or a finding.
"""

import collections
import contextlib
import copy
import ctypes
import pickle

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.lib.stride_tricks import as_strided

from tmr_actors import run
from tmr_runtime import Arg, KernelError, TensorCreateInfo, kernel
from tmr_runtime.memory.writes import loans, write_buffer
from tmr_runtime.memory.writes.loans import Loan
from tmr_runtime.memory.writes.proxies import Proxy
from tmr_runtime.regions import runs

ROWS, WIDTH = 1024, 128


@pytest.fixture(autouse=True)
def lent_at_once(monkeypatch, request):
    if "as_shipped" not in request.fixturenames:
        monkeypatch.setattr(loans, "_is_compared_whole", lambda count, nbytes: False)


@pytest.fixture
def as_shipped():
    pass


def set_item(array, index, value=9):
    array[index] = value


def add_to(array, index):
    array[index] += 9


def reshaped_in_place(cache):
    cache.resize(ROWS * WIDTH)
    cache[7 * WIDTH] = 9


def element_by_element(cache):
    for column in range(WIDTH):
        cache[7, column] = 9


def before_and_after_a_call_in(cache):
    cache[7, 0] = 9
    np.asarray(cache)[7, 1] = cache[7, 0] + 1
    cache[7, 2] = 9


def through_a_copy(cache):
    scratch = np.empty(WIDTH, cache.dtype)
    scratch[:] = cache[6]
    cache[7] = scratch + np.array(cache[5]) + copy.deepcopy(cache[4])


def catching(cache):
    with contextlib.suppress(TypeError):
        np.random.RandomState(0).shuffle(cache[7].reshape(8, -1))


# Each changes row 7, and nothing else.
FOLLOWED = {
    "an element": lambda c: set_item(c, (7, 3)),
    "from the end": lambda c: set_item(c, (7 - ROWS, -1)),
    "an update": lambda c: add_to(c, 7),
    "a slice of a slice": lambda c: set_item(c[4:][3], slice(None, None, -2)),
    "a list": lambda c: set_item(c, ([7, 7], [1, 5])),
    "a mask": lambda c: set_item(c, np.arange(ROWS) == 7),
    "a mask of its own": lambda c: set_item(c[7], c[7] > 0, -1),
    "reshaped": lambda c: set_item(c.reshape(-1, 8, WIDTH), (0, 7)),
    "flattened": lambda c: set_item(np.ravel(c), np.array([7 * WIDTH])),
    "transposed": lambda c: set_item(c.T, (..., None, 7)),
    "fill": lambda c: c[7].fill(9),
    "copyto": lambda c: np.copyto(c[7], c[6]),
    "out": lambda c: np.add(c[6], 1, out=c[7]),
    "a method's out": lambda c: c[:2].sum(axis=0, out=c[7]),
    "a real array's out": lambda c: np.ones(WIDTH, c.dtype).clip(0, 1, out=c[7]),
    "at": lambda c: np.add.at(c, (7, [1, 1]), 1),
    "split": lambda c: np.split(c[7], 2)[1].fill(9),
    "iterated": lambda c: [row.fill(9) for row in c[7:8]],
    "a copy": through_a_copy,
    "a builtin": lambda c: set_item(c, 7, max(c[6]) + sum(c[:2])),
}
CALLED_IN = {
    "asarray": lambda c: set_item(np.asarray(c), 7),
    "flat": lambda c: set_item(c.flat, 7 * WIDTH),
    "put": lambda c: np.put(c, 7 * WIDTH, 9),
    "another dtype": lambda c: set_item(c.view(np.uint8), 7, 1),
    "past a row's end": lambda c: set_item(as_strided(c[6], (2 * WIDTH,)), WIDTH),
    "its address": lambda c: ctypes.memset(c[6].ctypes.data + c[6].nbytes, 1, 4),
    "its data": lambda c: set_item(np.frombuffer(c.data, c.dtype), 7 * WIDTH),
    "resized": reshaped_in_place,
    "many parts": element_by_element,
    "around a call-in": before_and_after_a_call_in,
}
REFUSED = {
    "a buffer": lambda c: set_item(np.frombuffer(memoryview(c), c.dtype), 7 * WIDTH),
    "its interface": lambda c: ctypes.memset(c[7].__array_interface__["data"][0], 1, 4),
    "an unbound method": lambda c: np.ndarray.fill(c[7], 9),
    "an unchecked cast": lambda c: np.random.default_rng(0).random(dtype=c.dtype, out=c[7]),
    "a sequence": lambda c: np.random.RandomState(0).shuffle(c[7].reshape(8, -1)),
    "another axis": lambda c: np.random.default_rng(0).shuffle(c[7].reshape(8, -1), axis=1),
    "a deque": lambda c: set_item(c, 7, np.hstack(collections.deque([c[5, :64], c[6, 64:]]))),
    "a refusal that is caught": catching,
}


def outcome(stray, schedule=None):
    """Three tasks update their own rows, and the second also does ``stray``."""
    calls = []

    @kernel(footprint=lambda cache, slot: {0: cache[slot]})
    def append(cache, slot):
        calls.append(slot)
        cache[slot] += 1
        if slot == 1:
            stray(cache)

    async def orchestration(rt, cache):
        for slot in range(3):
            await rt.submit_aiv_task(append, Arg().add_inout(cache).add_scalar(slot))

    cache = np.arange(ROWS * WIDTH, dtype=np.float32).reshape(ROWS, WIDTH)
    findings = run(orchestration, cache, schedule=schedule).findings
    return [(f.kind, f.count, f.summary) for f in findings], cache.tobytes(), calls


@pytest.fixture
def whole_comparisons(monkeypatch):
    made, remember = [], write_buffer.WriteBuffer._remember

    def counting(buffer, number):
        made.append(number)
        remember(buffer, number)

    monkeypatch.setattr(write_buffer.WriteBuffer, "_remember", counting)
    return made


@pytest.mark.filterwarnings("ignore:you are shuffling")
@pytest.mark.parametrize("name", FOLLOWED | CALLED_IN | REFUSED)
def test_a_write_outside_the_footprint_is_found_however_it_is_made(
    name, monkeypatch, whole_comparisons
):
    stray = (FOLLOWED | CALLED_IN | REFUSED)[name]
    findings, memory, calls = outcome(stray)
    ((kind, count, summary),) = findings
    assert (kind, count, "r0t1" in summary) == ("footprint_violation", 1, True)
    assert len(whole_comparisons) == (name in CALLED_IN)
    assert calls == ([0, 1, 1, 2] if name in REFUSED else [0, 1, 2])
    monkeypatch.setattr(write_buffer, "SMALLEST_LENT", 1 << 60)
    assert outcome(stray) == (findings, memory, [0, 1, 2])


def appending(body, cache):
    append = kernel(footprint=lambda cache, slot: {0: cache[slot]})(body)

    async def orchestration(rt, cache):
        for slot in range(ROWS - 1):
            await rt.submit_aiv_task(append, Arg().add_inout(cache).add_scalar(slot))

    return run(orchestration, cache)


@pytest.mark.usefixtures("as_shipped")
def test_early_calls_and_ever_fewer_later_ones_get_real_arrays():
    kinds = []
    appending(lambda cache, slot: kinds.append(type(cache)), np.zeros((ROWS, WIDTH), np.float32))
    real = [count for count, kind in enumerate(kinds, 1) if kind is np.ndarray]
    assert real == [*range(1, 129), 256, 512]


@pytest.mark.usefixtures("as_shipped")
@pytest.mark.parametrize("first", [0, 300])
def test_a_kernel_that_keeps_writing_through_a_global_is_found(first):
    whole = np.zeros((ROWS, WIDTH), np.float32)

    def by_the_wrong_name(cache, slot):
        whole[-1] += slot >= first

    assert [f.kind for f in appending(by_the_wrong_name, whole).findings] == ["footprint_violation"]


@pytest.mark.parametrize("schedule", [3, "live"])
def test_so_it_is_under_other_schedules(schedule):
    assert outcome(FOLLOWED["an update"], schedule) == outcome(FOLLOWED["an update"])


def test_a_write_that_is_taken_back_is_no_change():
    def there_and_back(cache):
        cache[7] += 1
        cache[6:9] -= np.array([[0], [1], [0]])

    assert outcome(there_and_back) == outcome(lambda cache: None)


@pytest.mark.parametrize("error", [TypeError, KeyError])
def test_a_kernels_own_error_is_still_reported(error):
    def fail(cache):
        raise error("no such slot")

    with pytest.raises(KernelError, match=f"raised {error.__name__}: .?no such slot"):
        outcome(fail)


def test_an_error_that_would_not_come_twice_does_not_pass_in_silence():
    def failing_once(error):
        errors = [error]

        def body(cache, slot):
            if errors:
                raise errors.pop()

        return appending(body, np.zeros((ROWS, WIDTH), np.float32))

    with pytest.raises(KernelError, match="AssertionError"):
        failing_once(AssertionError())
    (warning,) = failing_once(ValueError("odd")).warnings
    assert "called twice, as a proxy for a large array gave it ValueError('odd')" in warning


def test_a_proxy_reads_as_its_array():
    array = np.arange(12.0).reshape(3, 4)
    lent = Proxy(array, Loan(array, pytest.fail))
    assert isinstance(lent, np.ndarray)
    uses = [
        lambda x: (x.shape, x.dtype, len(x), 5 in x, float(x[1, 1]), f"{x}", repr(x[0])),
        lambda x: (2 - x**2 @ x.T / x[1, 1], -x[::2] % 3, np.float64(2) * x, np.ones(4) < x),
        lambda x: (np.exp(x), x[[2, 0]], pickle.loads(pickle.dumps(x)), np.array(x, np.int8)),
    ]
    for use in uses:
        np.testing.assert_equal(use(lent), use(array))


@given(st.data(), st.sampled_from([np.int8, ml_dtypes.bfloat16, np.complex128]))
def test_a_loan_finds_just_what_any_index_changes(data, dtype):
    memory = np.zeros((5, 8, 6), dtype)
    view = memory[1:, ::2].transpose(1, 0, 2)
    shape, expected = view.shape, view.copy()
    picks = arrays.integer_array_indices(shape[:2])
    indexes = st.one_of(
        arrays.basic_indices(shape, allow_newaxis=True),
        arrays.arrays(bool, shape[:2]),
        picks,
        picks.map(lambda pick: (pick[0], ..., pick[1])),
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(loans, "_ELEMENT_COST", 0)
        patch.setattr(loans, "_PART_COST", 0)
        lent = Proxy(view, loan := Loan(view, pytest.fail))
        for value, index in enumerate(data.draw(st.lists(indexes, max_size=3)), 1):
            lent[index] = expected[index] = value
    change = loan.close()
    assert not memory.any()
    if change:
        view[change.where] = change.values
    assert (view == expected).all()
    assert np.count_nonzero(memory) == np.count_nonzero(expected)


def test_views_that_share_memory_are_not_lent():
    @kernel(footprint=lambda cache, again: {0: cache[0], 1: again[0]})
    def write(cache, again):
        again[7] = 9
        cache[7] += 1

    async def orchestration(rt, cache):
        await rt.submit_aiv_task(write, Arg().add_inout(cache, cache))

    cache = np.zeros((ROWS, WIDTH), np.float32)
    assert [f.kind for f in run(orchestration, cache).findings] == ["footprint_violation"]
    assert (cache[7] == 10).all()


@pytest.mark.parametrize(("read", "kinds"), [(0, []), (1, ["uninitialized_read"])])
def test_poison_is_still_found_in_a_lent_output(read, kinds):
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
    monkeypatch.setattr(runs, "_MOST_LISTED", 10**9)
    assert rectified(columns_of, footprint) == findings


def test_scattered_writes_that_meet_nothing_never_become_regions(monkeypatch):
    monkeypatch.setattr(runs.Runs, "__iter__", pytest.fail)
    assert rectified(lambda block: slice(block, None, 3)) == []
