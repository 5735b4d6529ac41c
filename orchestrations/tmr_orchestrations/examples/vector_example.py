"""A diamond of five vector tasks: f = (a + b + 1) * (a + b + 2) + (a + b)."""

import numpy as np

from tmr_actors import Orchestrator
from tmr_orchestrations import Scenario
from tmr_orchestrations.examples import Array
from tmr_runtime import Arg, Tensor, TensorCreateInfo


def add(x: Array, y: Array, result: Array) -> None:
    result[...] = x + y


def add_scalar(x: Array, result: Array, value: float) -> None:
    result[...] = x + value


def multiply(x: Array, y: Array, result: Array) -> None:
    result[...] = x * y


async def vector_example(rt: Orchestrator, a: Tensor, b: Tensor, f: Tensor) -> None:
    new = TensorCreateInfo(a.shape)
    (c,) = (await rt.submit_aiv_task(add, Arg().add_input(a, b).add_output(new))).outputs
    async with rt.scope():
        args = Arg().add_input(c).add_output(new).add_scalar(1.0)
        (d,) = (await rt.submit_aiv_task(add_scalar, args)).outputs
        args = Arg().add_input(c).add_output(new).add_scalar(2.0)
        (e,) = (await rt.submit_aiv_task(add_scalar, args)).outputs
        (g,) = (await rt.submit_aiv_task(multiply, Arg().add_input(d, e).add_output(new))).outputs
        await rt.submit_aiv_task(add, Arg().add_input(g, c).add_output(f))


def make_args(size: int = 16_384) -> tuple[Array, ...]:
    a, b = np.random.default_rng(0).random((2, size), np.float32)
    return a, b, np.zeros(size, np.float32)


def reference(a: Array, b: Array, f: Array) -> None:
    c = a.astype(np.float64) + b
    f[...] = c * c + 4 * c + 2


scenario = Scenario(vector_example, make_args, reference=reference)
