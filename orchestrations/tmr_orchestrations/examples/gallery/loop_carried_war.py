"""A loop overwrites a buffer under its reader: a race only without reader tracking."""

from tmr_actors import Orchestrator
from tmr_orchestrations.examples.gallery import bug_and_fix
from tmr_orchestrations.examples.gallery.kernels import copy, double, doubled
from tmr_runtime import Arg, Tensor, TensorCreateInfo


async def loop_carried_war(rt: Orchestrator, x: Tensor, out: Tensor, fixed: bool) -> None:
    async with rt.scope():
        (buffer,) = (await rt.alloc_tensors(TensorCreateInfo([2], name="buffer"))).outputs
        for start in range(0, 8, 2):
            part = slice(start, start + 2)
            await rt.submit_aiv_task(copy, Arg().add_input(x[part]).add_inout(buffer))
            # The fix for today's device: a reader that claims to write gets a TensorMap entry.
            args = Arg().add_inout(buffer) if fixed else Arg().add_input(buffer)
            await rt.submit_aiv_task(double, args.add_output(out[part]))


scenario = bug_and_fix(loop_carried_war, doubled)
