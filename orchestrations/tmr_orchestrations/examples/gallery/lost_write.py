"""A set after a manual scope cannot discover the writer, which then overwrites it."""

from tmr_actors import Orchestrator
from tmr_orchestrations.examples import Array
from tmr_orchestrations.examples.gallery import bug_and_fix
from tmr_orchestrations.examples.gallery.kernels import double
from tmr_runtime import Arg, ScopeMode, Tensor


async def lost_write(rt: Orchestrator, x: Tensor, out: Tensor, fixed: bool) -> None:
    async with rt.scope(ScopeMode.MANUAL):
        writer = await rt.submit_aiv_task(double, Arg().add_input(x).add_output(out))
    await rt.set_tensor_data(out, [0], -1, deps=[writer.task_id] if fixed else [])


def reference(x: Array, out: Array, fixed: bool) -> None:
    out[...] = -1, *(2 * x[1:])


scenario = bug_and_fix(lost_write, reference)
