"""Blocks in waves, a MIX task, a sync-start task with an atomic sum, and a predicate."""

import numpy as np

from tmr_actors import Orchestrator
from tmr_orchestrations import Scenario
from tmr_orchestrations.examples import Array
from tmr_runtime import Arg, Block, MixedKernels, Tensor, kernel

THIRDS = {"aic": 0, "aiv0": 1, "aiv1": 2}


def own_row(x: Tensor, squares: Tensor, *, block: Block) -> dict[int, Tensor]:
    return {0: x[block.index], 1: squares[block.index]}


@kernel(footprint=own_row)
def square(x: Array, squares: Array, *, block: Block) -> None:
    squares[block.index] = x[block.index] ** 2


def add_lane(squares: Array, *, block: Block) -> None:
    """With no footprint, the checker goes by the writes that it sees."""
    lane = THIRDS[block.lane]
    squares[block.index :: block.count, lane::3] += lane


@kernel(atomic=[1])
def add_up(squares: Array, total: Array, *, block: Block) -> None:
    total += squares[block.index :: block.count].sum()


def negate(total: Array) -> None:
    total *= -1


async def spmd(rt: Orchestrator, x: Tensor, squares: Tensor, total: Tensor) -> None:
    async with rt.scope():
        args = Arg(block_num=x.shape[0]).add_input(x).add_output(squares)
        await rt.submit_aiv_task(square, args)

        lanes = MixedKernels(aic=add_lane, aiv0=add_lane, aiv1=add_lane)
        await rt.submit_task(lanes, Arg(block_num=4).add_inout(squares))

        args = Arg(block_num=rt.available_aiv_count, sync_start=True)
        await rt.submit_aiv_task(add_up, args.add_input(squares).add_inout(total))

        # An operand adds no edge: taking total as an argument is what orders these.
        for op in "<", ">":
            await rt.submit_aiv_task(
                negate, Arg().add_inout(total).set_predicate(total, [0], op, 0)
            )


def make_args(rows: int = 100) -> tuple[Array, ...]:
    x = np.random.default_rng(0).integers(1, 10, (rows, 12), np.int32)
    return x, np.zeros_like(x), np.zeros(1, np.int32)


def reference(x: Array, squares: Array, total: Array) -> None:
    squares[...] = x * x + np.arange(x.shape[1]) % 3
    total[0] = -squares.sum()


scenario = Scenario(spmd, make_args, reference=reference)
