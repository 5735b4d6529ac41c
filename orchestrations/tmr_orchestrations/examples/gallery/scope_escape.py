"""An output is read after its scope has closed, and its bytes are handed out again."""

from tmr_actors import Orchestrator
from tmr_orchestrations.examples.gallery import bug_and_fix
from tmr_orchestrations.examples.gallery.kernels import copy, double, doubled
from tmr_runtime import Arg, Config, Tensor, TensorCreateInfo


async def scope_escape(rt: Orchestrator, x: Tensor, out: Tensor, fixed: bool) -> None:
    info = TensorCreateInfo([8], name="twice")
    # The fix: allocate in a scope that outlives every use.
    outer = (await rt.alloc_tensors(info)).outputs if fixed else ()
    async with rt.scope():
        made = await rt.submit_aiv_task(double, Arg().add_input(x).add_output(*outer or [info]))
    (twice,) = outer or made.outputs
    await rt.submit_aiv_task(copy, Arg().add_input(twice).add_output(out))
    async with rt.scope():
        await rt.submit_aiv_task(copy, Arg().add_input(x).add_output(TensorCreateInfo([8])))


# A heap this small reuses its bytes at once. A large one only makes the bug rare.
scenario = bug_and_fix(scope_escape, doubled, Config(heap=1024))
