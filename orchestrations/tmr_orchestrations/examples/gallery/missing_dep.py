"""In a manual scope, a consumer waits for only the last of its four producers."""

from tmr_actors import Orchestrator
from tmr_orchestrations.examples.gallery import bug_and_fix
from tmr_orchestrations.examples.gallery.kernels import copy, double, doubled
from tmr_runtime import Arg, ScopeMode, Tensor, TensorCreateInfo


async def missing_dep(rt: Orchestrator, x: Tensor, out: Tensor, fixed: bool) -> None:
    async with rt.scope(ScopeMode.MANUAL):
        alloc = await rt.alloc_tensors(TensorCreateInfo([8], name="parts"))
        (parts,) = alloc.outputs
        producers = []
        for start in range(0, 8, 2):
            args = Arg().add_input(x[start : start + 2]).add_output(parts[start : start + 2])
            producers.append((await rt.submit_aiv_task(double, args)).task_id)
        args = Arg().add_input(parts).add_output(out).add_dep(alloc.task_id)
        await rt.submit_aiv_task(copy, args.add_dep(*producers if fixed else producers[-1:]))


scenario = bug_and_fix(missing_dep, doubled)
