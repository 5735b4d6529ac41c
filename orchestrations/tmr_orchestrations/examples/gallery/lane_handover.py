"""A MIX task's vector lane reads the cube lane's product, with nothing to say that it is there."""

from tmr_actors import Orchestrator
from tmr_orchestrations.examples import Array
from tmr_orchestrations.examples.gallery import bug_and_fix
from tmr_orchestrations.examples.gallery.kernels import doubled
from tmr_runtime import Arg, Block, MixedKernels, Tensor, TensorCreateInfo, kernel


@kernel(footprint=lambda x, product, out, fixed: {2: []})
async def multiply(x: Array, product: Array, out: Array, fixed: bool, *, block: Block) -> None:
    product[...] = 2 * x
    if fixed:
        await block.push("aiv0", None)


# A NumPy kernel's reads cannot be seen, so only a footprint lets the checker compare them.
@kernel(footprint=lambda x, product, out, fixed: {0: [], 1: product})
async def store(x: Array, product: Array, out: Array, fixed: bool, *, block: Block) -> None:
    if fixed:
        await block.pop("aic")
    out[...] = product


async def lane_handover(rt: Orchestrator, x: Tensor, out: Tensor, fixed: bool) -> None:
    (product,) = (await rt.alloc_tensors(TensorCreateInfo([8], name="product"))).outputs
    args = Arg().add_input(x).add_inout(product).add_output(out).add_scalar(fixed)
    await rt.submit_task(MixedKernels(aic=multiply, aiv0=store), args)


scenario = bug_and_fix(lane_handover, doubled)
