"""The shapes that language models have. Each takes a size, and returns what ``run`` takes.

The C++ ones make the same calls, and their kernels have no footprints because they are observed.
"""

from pathlib import Path

import numpy as np

from tests.support import nothing
from tmr_actors import CppOrchestration
from tmr_runtime import Arg, ScopeMode, kernel

NATIVE = Path(__file__).parent / "native_shapes"


def increment(view):
    view += 1


@kernel(footprint=lambda cache, slot: {0: cache[slot]})
def increment_slot(cache, slot):
    cache[slot] += 1


@kernel(footprint=lambda x, *, block: {0: x[block.index]})
def increment_own_row(x, *, block):
    x[block.index] += 1


def rectify_own_row(x, *, block):
    np.maximum(x[block.index], 0, out=x[block.index])


def paged(steps):
    async def orchestration(rt, cache):
        for slot in range(steps):
            async with rt.scope():
                await rt.submit_aiv_task(increment_slot, Arg().add_inout(cache).add_scalar(slot))

    return orchestration, np.zeros((steps, 4096), np.float32)


def kv(steps, heads=1):
    async def orchestration(rt, cache):
        for step in range(steps):
            async with rt.scope():
                await rt.submit_aiv_task(increment, Arg().add_inout(cache[:, step : step + 1]))
                await rt.submit_aic_task(nothing, Arg().add_input(cache[:, : step + 1]))

    return orchestration, np.zeros((heads, steps, 16), np.float32)


def kv_heads(steps):
    return kv(steps, heads=4)


async def send(cell, *, block):
    block.notify(cell, 0)


async def wait(cell, count, *, block):
    await block.wait(cell, 0, count)


def kv_signals(steps):
    """Each step's reader also waits for a signal from its writer."""

    async def write(row, cell, *, block):
        row += 1
        block.notify(cell, 0)

    async def read(rows, cell, *, block):
        await block.wait(cell, 0)

    async def orchestration(rt, cache, cells):
        for step in range(steps):
            async with rt.scope():
                cell, args = cells[step : step + 1], Arg().add_inout(cache[:, step : step + 1])
                await rt.submit_aiv_task(write, args.add_no_dep(cell))
                await rt.submit_aic_task(
                    read, Arg().add_input(cache[:, : step + 1]).add_no_dep(cell)
                )

    return orchestration, np.zeros((1, steps, 16), np.float32), np.zeros(steps, np.int32)


def one_cell(count):
    """Senders that all add to one cell, and as many waiters for their sum."""

    async def orchestration(rt, cell):
        async with rt.scope(ScopeMode.MANUAL):
            for _ in range(count):
                await rt.submit_aiv_task(send, Arg().add_inout(cell))
            for _ in range(count):
                await rt.submit_aic_task(wait, Arg().add_input(cell).add_scalar(count))

    return orchestration, np.zeros(1, np.int32)


def blocks(count):
    async def orchestration(rt, x):
        await rt.submit_aiv_task(increment_own_row, Arg(block_num=count).add_inout(x))

    return orchestration, np.zeros((count, 1024), np.float32)


def relu(width):
    async def orchestration(rt, x):
        await rt.submit_aiv_task(rectify_own_row, Arg(block_num=x.shape[0]).add_inout(x))

    return orchestration, np.random.default_rng(0).standard_normal((8, width), np.float32)


def columns(count):
    async def orchestration(rt, x):
        for column in range(count):
            await rt.submit_aiv_task(increment, Arg().add_inout(x[:, column : column + 1]))

    return orchestration, np.zeros((4, count), np.float32)


def all_race(tasks):
    async def orchestration(rt, x):
        for first in range(0, tasks, 1000):
            async with rt.scope(ScopeMode.MANUAL):
                for _ in range(min(1000, tasks - first)):
                    await rt.submit_aiv_task(increment, Arg().add_inout(x))

    return orchestration, np.zeros(4, np.float32)


async def chain(rt, x, tasks):
    last = []
    for first in range(0, tasks, 1000):
        async with rt.scope(ScopeMode.MANUAL):
            for _ in range(min(1000, tasks - first)):
                args = Arg().add_inout(x).add_dep(*last)
                last = [(await rt.submit_aiv_task(increment, args)).task_id]


def stale_get(tasks):
    """A chain, and then a get that does not wait for it."""

    async def orchestration(rt, x):
        await chain(rt, x, tasks)
        return await rt.get_tensor_data(x, (0,))

    return orchestration, np.zeros(4, np.float32)


def lost_update(tasks):
    """Two updates that race, and then a chain."""

    async def orchestration(rt, x, y):
        async with rt.scope(ScopeMode.MANUAL):
            for _ in range(2):
                await rt.submit_aiv_task(increment, Arg().add_inout(y))
        await chain(rt, x, tasks - 2)

    return orchestration, *np.zeros((2, 4), np.float32)


def in_cpp(shape, size):
    kernels = ["increment", "read", "increment_slot", "increment_own_row", "rectify_own_row"]
    cpp = CppOrchestration(
        NATIVE / "orchestrations.cpp",
        entry=shape.__name__,
        kernels=[NATIVE / f"{name}.cpp" for name in kernels],
    )
    return cpp, shape(size)[1], size
