"""What a NumPy kernel does that its arguments do not show: stray writes, poison, blocks' reads."""

import itertools

import numpy as np
import pytest

from tests.support import copy, zeros
from tmr_actors import emulate, explore
from tmr_runtime import Arg, MixedKernels, TensorCreateInfo, kernel
from tmr_runtime.memory.shadows import LARGEST_COMPARED

LARGE = LARGEST_COMPARED


def one_task(body, make_args):
    async def orchestration(rt, *tensors):
        await rt.submit_aiv_task(body, make_args(*tensors))

    return orchestration


def on_blocks(body, count=3):
    return one_task(body, lambda *tensors: Arg(block_num=count).add_inout(*tensors))


async def checked(orchestration, *args):
    return await explore(orchestration, *args, runs=0)


def kinds(result):
    return [finding.kind for finding in result.findings]


def scatter(x):
    np.add.at(x, [0, 0], 1)


def scatter_into_a_view(x):
    np.maximum.at(x[2:].reshape(-1, 2), (0, 1), 5)


def scatter_past_the_guard(x):
    np.add.at(np.asarray(x), [0], 1)


@pytest.mark.parametrize("size", [4, LARGE])
@pytest.mark.parametrize("body", [scatter, scatter_into_a_view, scatter_past_the_guard])
async def test_a_write_that_ignores_the_read_only_flag_is_found(body, size):
    result = await emulate(one_task(body, lambda x: Arg().add_input(x)), zeros(size))
    (finding,) = result.findings
    assert (finding.kind, finding.second.kernel) == ("undeclared_write", body.__name__)
    assert "add_inout" in finding.fix


async def test_such_a_write_races_too():
    async def both(rt, x, y):
        await rt.submit_aiv_task(scatter, Arg().add_input(x))
        await rt.submit_aiv_task(copy, Arg().add_input(x).add_output(y))

    assert sorted(kinds(await emulate(both, zeros(), zeros()))) == ["raw", "undeclared_write"]


async def test_a_large_input_may_be_written_by_a_task_that_declares_it():
    def histogram(x, y):
        np.add.at(counts := x.copy(), [0], 1)
        y[...] = counts + x

    async def there_and_back(rt, x, y):
        await rt.submit_aiv_task(histogram, Arg().add_input(x).add_output(y))
        await rt.submit_aiv_task(histogram, Arg().add_input(y).add_output(x))

    assert not (await emulate(there_and_back, zeros(LARGE), zeros(LARGE))).findings


def half_written(use, dtype, lanes=("aiv0",)):
    def fill_own_half(y, *, block):
        y[int(block.lane == "aiv1")] = 3

    async def orchestration(rt, out):
        y, z = (await rt.alloc_tensors(*[TensorCreateInfo((2, 4), dtype)] * 2)).outputs
        await rt.submit_task(
            MixedKernels(**dict.fromkeys(lanes, fill_own_half)), Arg().add_output(y)
        )
        await rt.submit_aiv_task(copy, Arg().add_input(y).add_output(z))
        await rt.submit_aiv_task(use, Arg().add_input(z).add_output(out))

    return orchestration


def halve(y, out):
    out[...] = y // 2


def largest(y, out):
    out[...] = np.nanmin(y) + np.nanmax(y)


def first_row(y, out):
    out[...] = y[0]


@pytest.mark.parametrize("dtype", ["float32", "float16", "int32", "int8"])
@pytest.mark.parametrize("use", [copy, halve, largest])
async def test_poison_that_reaches_a_result_blames_the_task_that_left_it(use, dtype):
    (finding,) = (await checked(half_written(use, dtype), zeros(2, 4, dtype=dtype))).findings
    assert (finding.kind, finding.severity) == ("uninitialized_read", "error")
    assert (finding.first.kernel, finding.cause) == ("fill_own_half", "left_unwritten")
    whole = await checked(half_written(use, dtype, ["aiv0", "aiv1"]), zeros(2, 4, dtype=dtype))
    assert not whole.findings


async def test_padding_that_nothing_uses_is_clean_once_other_poison_has_shown_that():
    program, doubt = half_written(first_row, "float32"), "unwritten elements"
    assert doubt in (await emulate(program, zeros(2, 4))).verdict
    result = await checked(program, zeros(2, 4))
    assert not result.findings
    assert doubt not in result.verdict


async def test_a_get_of_poison_blames_the_writer():
    def first_only(y):
        y[0] = 1

    async def peek(rt):
        made = await rt.submit_aiv_task(first_only, Arg().add_output(TensorCreateInfo((2,))))
        return await rt.get_tensor_data(made.outputs[0], [1])

    (finding,) = (await emulate(peek)).findings
    assert (finding.first.kernel, finding.second.kernel) == ("first_only", "get_tensor_data")


def shift(x, *, block):
    x[block.index + 1] = x[block.index] + 1


def pull(x, *, block):
    x[block.index] = x[block.index + 1] + 1


@kernel(atomic=[1])
def shift_and_count(x, count, *, block):
    shift(x, block=block)
    count += 1


@kernel(atomic=[1])
def flag_and_count(x, count, *, block):
    x[0] = 7
    count += 1


@pytest.mark.parametrize("body", [shift, pull, shift_and_count, flag_and_count])
async def test_blocks_that_depend_on_their_order_conflict(body):
    arrays = [zeros(dtype=np.int32)] + [zeros(1)] * (body not in (shift, pull))
    assert kinds(await checked(on_blocks(body), *arrays)) == ["block_conflict"]


async def test_lanes_that_depend_on_their_order_conflict():
    def produce(x):
        x[0] = 1

    def consume(x):
        x[1] = x[0] + 1

    async def mixed(rt, x):
        await rt.submit_task(MixedKernels(aic=produce, aiv0=consume), Arg().add_inout(x))

    (finding,) = (await checked(mixed, zeros())).findings
    assert "on aiv0 of produce+consume (r0t0) reads what block 0 on aic writes" in finding.summary


def own_nan(x, _, *, block):
    x[block.index] = np.nan


@kernel(atomic=[1])
def take_a_ticket(x, count, *, block):
    x[int(count[0])] = block.index + 1
    count += 1


@kernel(atomic=[1])
def sum_floats(x, total, *, block):
    total += [1e8, 1, -1e8][block.index]


def draw(x, _, *, block, numbers=itertools.count()):  # noqa: B008 - it keeps state on purpose
    x[block.index] = next(numbers)


@pytest.mark.parametrize("body", [own_nan, take_a_ticket, sum_floats, draw])
async def test_other_differences_between_the_two_orders_are_no_conflict(body):
    assert not (await checked(on_blocks(body), zeros(), zeros(1))).findings


async def test_a_change_counts_for_the_argument_that_can_explain_it():
    @kernel(atomic=[0])
    def add(part, whole):
        part += 1

    @kernel(footprint=lambda octets, words: {0: octets[0:1], 1: words[1:2]})
    def poke(octets, words):
        octets[0] = 1

    adds = one_task(add, lambda x: Arg(block_num=2).add_inout(x[0:1]).add_no_dep(x))
    assert not (await checked(adds, zeros(dtype=np.int32))).findings
    words = zeros(2, dtype=np.int32)
    assert not (await checked(on_blocks(poke, 1), words.view(np.uint8), words)).findings


def reshape_in_place(x):
    x.shape = 2, 2
    x[0] = 1


def add_rows(x):
    for row in x:
        row += 1


@pytest.mark.parametrize("schedule", [None, 3, "live"])
@pytest.mark.parametrize(
    ("body", "view", "expected"),
    [
        (reshape_in_place, lambda x: x, [1, 1, 0, 0]),
        (add_rows, lambda x: x.as_strided((3, 2), (1, 1), 0), [1, 2, 2, 1]),
    ],
)
async def test_checking_changes_no_result(body, view, expected, schedule):
    x = zeros(4)
    await emulate(one_task(body, lambda x: Arg().add_inout(view(x))), x, schedule=schedule)
    assert x.tolist() == expected


async def test_a_write_through_a_kept_array_reaches_memory():
    kept = []

    async def keeping(rt, x):
        await rt.submit_aiv_task(lambda x: kept.append(x), Arg().add_inout(x))
        await rt.submit_aiv_task(lambda _: kept[0].fill(5), Arg().add_inout(x))

    await emulate(keeping, x := zeros(2))
    assert x.tolist() == [5, 5]


async def test_an_array_is_writable_although_a_read_only_view_of_it_came_first():
    base = zeros(2)
    frozen = base.view()
    frozen.flags.writeable = False

    def plus_one(x, y):
        y[...] = x + 1

    await emulate(one_task(plus_one, lambda x, y: Arg().add_input(x).add_inout(y)), frozen, base)
    assert base.tolist() == [1, 1]
