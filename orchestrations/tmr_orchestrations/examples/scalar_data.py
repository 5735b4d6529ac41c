"""Accessors against kernels in each order, and a loop whose bound a kernel computes."""

import numpy as np

from tmr_actors import Orchestrator
from tmr_orchestrations import Scenario
from tmr_orchestrations.examples import Array
from tmr_runtime import Arg, Tensor, TensorCreateInfo


def count_positive(x: Array, count: Array) -> None:
    count[0] = np.count_nonzero(x > 0)


def add_step(step: Array, total: Array) -> None:
    total += step


async def scalar_data(rt: Orchestrator, x: Tensor, results: Tensor) -> int:
    step, total = (
        await rt.alloc_tensors(
            TensorCreateInfo([1], initial_value=0.5, name="step"),
            TensorCreateInfo([1], initial_value=10, name="total"),
        )
    ).outputs
    await rt.set_tensor_data(results, [0], await rt.get_tensor_data(total, [0]))

    # A get after a kernel waits for it.
    args = Arg().add_input(x).add_output(TensorCreateInfo([1], "int32", name="count"))
    (count,) = (await rt.submit_aiv_task(count_positive, args)).outputs
    bound: int = await rt.get_tensor_data(count, [0])

    for turn in range(bound):
        # A kernel after a set sees it, and the next set waits for that kernel to have read it.
        await rt.set_tensor_data(step, [0], turn + 1)
        await rt.submit_aiv_task(add_step, Arg().add_input(step).add_inout(total))
    await rt.set_tensor_data(results, [1], await rt.get_tensor_data(total, [0]))

    # A set after a kernel waits for it, and so is not overwritten.
    await rt.submit_aiv_task(add_step, Arg().add_input(step).add_inout(results[2:]))
    await rt.set_tensor_data(results, [3], -1)
    return bound


def make_args() -> tuple[Array, ...]:
    return np.array([3, -1, 4, -1, 5, -9, 2, 6], np.float32), np.zeros(4, np.float32)


def reference(x: Array, results: Array) -> None:
    bound = sum(value > 0 for value in x)
    results[...] = 10, 10 + bound * (bound + 1) / 2, bound, -1


scenario = Scenario(scalar_data, make_args, reference=reference)
