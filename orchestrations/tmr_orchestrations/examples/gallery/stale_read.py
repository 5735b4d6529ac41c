"""A get after a manual scope cannot discover the writer, and reads the old value."""

from tmr_actors import Orchestrator
from tmr_orchestrations.examples.gallery import bug_and_fix
from tmr_orchestrations.examples.gallery.kernels import double, doubled
from tmr_runtime import Arg, ScopeMode, Tensor


async def stale_read(rt: Orchestrator, x: Tensor, out: Tensor, fixed: bool) -> None:
    async with rt.scope(ScopeMode.MANUAL):
        writer = await rt.submit_aiv_task(double, Arg().add_input(x[:7]).add_output(out[:7]))
    first = await rt.get_tensor_data(out, [0], deps=[writer.task_id] if fixed else [])
    await rt.set_tensor_data(out, [7], 8 * first)


scenario = bug_and_fix(stale_read, doubled)
