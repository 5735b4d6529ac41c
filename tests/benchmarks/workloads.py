"""The programs that the benchmarks run. Each takes a size, and returns what ``run`` takes."""

import numpy as np

from tests.support import nothing
from tmr_runtime import Arg, Config, ScopeMode

CHAINS = 64
ROOMY = Config(task_window=1 << 16, dep_pool=1 << 17, tensormap_pool=1 << 18)


def chains(tasks):
    async def orchestration(rt, *tensors):
        for first in range(0, tasks, 1024):
            async with rt.scope():
                for number in range(first, min(first + 1024, tasks)):
                    await rt.submit_aiv_task(nothing, Arg().add_inout(tensors[number % CHAINS]))

    return orchestration, *(np.zeros(1, np.float32) for _ in range(CHAINS))


def chains_for_dask(tasks):
    graph = {
        ("t", n): (nothing, ("t", n - CHAINS)) if n >= CHAINS else (nothing,) for n in range(tasks)
    }
    return graph, [("t", n) for n in range(tasks - CHAINS, tasks)]


def tiles(tasks):
    """All tiles are live at once. Their ranges interleave, which is the hard case."""

    async def orchestration(rt, x):
        for number in range(tasks):
            row, column = divmod(number, 100)
            tile = x.view((4, 4), (4 * row, 4 * column))
            await rt.submit_aiv_task(nothing, Arg().add_inout(tile))

    return orchestration, np.zeros((4 * -(-tasks // 100), 400), np.float32)


def readers(tasks):
    async def orchestration(rt, x):
        await rt.submit_aiv_task(nothing, Arg().add_inout(x))
        for _ in range(tasks):
            await rt.submit_aiv_task(nothing, Arg().add_input(x))
        await rt.submit_aiv_task(nothing, Arg().add_inout(x))

    return orchestration, np.zeros(8, np.float32)


def fan_in(tasks):
    async def orchestration(rt, x):
        for number in range(tasks):
            await rt.submit_aiv_task(nothing, Arg().add_output(x[number]))
        await rt.submit_aiv_task(nothing, Arg().add_input(x))

    return orchestration, np.zeros((tasks, 4), np.float32)


def write_one(x):
    x[...] = 1


def copy_first(source, target):
    target[...] = source[0]


def hidden_edge(length=200):
    """The reader needs the writer, and comes after it only because a long chain is slow."""

    async def orchestration(rt, x, y, out):
        async with rt.scope(ScopeMode.MANUAL):
            await rt.submit_aiv_task(write_one, Arg().add_output(x))
            last = []
            for _ in range(length):
                args = Arg().add_inout(y).add_dep(*last)
                last = [(await rt.submit_aiv_task(nothing, args)).task_id]
            await rt.submit_aiv_task(copy_first, Arg().add_input(x).add_output(out).add_dep(*last))

    return orchestration, *(np.zeros(1, np.float32) for _ in range(3))
