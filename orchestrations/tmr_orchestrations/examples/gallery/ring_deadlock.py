"""One scope around a whole loop keeps more outputs alive than the heap can hold."""

import contextlib

from tmr_actors import Orchestrator
from tmr_orchestrations.examples.gallery import bug_and_fix
from tmr_orchestrations.examples.gallery.kernels import copy, double, doubled
from tmr_runtime import Arg, Config, Tensor, TensorCreateInfo


async def ring_deadlock(rt: Orchestrator, x: Tensor, out: Tensor, fixed: bool) -> None:
    async with rt.scope():
        for i in range(8):
            # The fix: a scope for each turn, so that its output retires.
            async with rt.scope() if fixed else contextlib.nullcontext():
                args = Arg().add_input(x[i]).add_output(TensorCreateInfo([1], name="twice"))
                (twice,) = (await rt.submit_aiv_task(double, args)).outputs
                await rt.submit_aiv_task(copy, Arg().add_input(twice).add_output(out[i]))


scenario = bug_and_fix(ring_deadlock, doubled, Config(heap=4096))
