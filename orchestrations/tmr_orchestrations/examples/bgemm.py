"""A tiled batched product: for each tile of the result, a chain of MIX tasks accumulates it."""

import itertools

import numpy as np

from tmr_actors import Orchestrator
from tmr_orchestrations import Scenario
from tmr_orchestrations.examples import Array
from tmr_runtime import Arg, Block, MixedKernels, Tensor, kernel

TILE = 64
# Lanes cannot signal each other here, so each works out its own rows of the tile.
ROWS = {"aic": slice(0, 32), "aiv0": slice(32, 48), "aiv1": slice(48, 64)}


def own_rows(a: Tensor, b: Tensor, c: Tensor, *, block: Block) -> dict[int, Tensor]:
    return {0: a[ROWS[block.lane]], 2: c[ROWS[block.lane]]}


@kernel(name="GEMM", footprint=own_rows)
def gemm(a: Array, b: Array, c: Array, *, block: Block) -> None:
    rows = ROWS[block.lane]
    c[rows] += a[rows] @ b


async def bgemm(rt: Orchestrator, a: Tensor, b: Tensor, c: Tensor) -> None:
    """Each tensor is [batch, tile row, tile column, 64, 64]."""
    lanes = MixedKernels(aic=gemm, aiv0=gemm, aiv1=gemm)
    for batch, m, n in itertools.product(*map(range, c.shape[:3])):
        async with rt.scope():
            for k in range(a.shape[2]):
                args = Arg().add_input(a[batch, m, k], b[batch, k, n]).add_inout(c[batch, m, n])
                await rt.submit_task(lanes, args)


def make_args(batch: int = 2, tiles: int = 4) -> tuple[Array, ...]:
    shape = batch, tiles, tiles, TILE, TILE
    a, b = np.random.default_rng(0).random((2, *shape), np.float32) - np.float32(0.5)
    return a, b, np.zeros(shape, np.float32)


def reference(a: Array, b: Array, c: Array) -> None:
    c[...] = np.einsum("zmkij,zknjl->zmnil", a.astype(np.float64), b, optimize=True)


scenario = Scenario(bgemm, make_args, reference=reference, atol=1e-4)
