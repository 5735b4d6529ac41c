"""Four blocks meet at a barrier on a chip with two vector cores, so the first two wait for ever."""

import numpy as np

from tmr_actors import Orchestrator
from tmr_orchestrations.examples import Array
from tmr_orchestrations.examples.gallery import bug_and_fix
from tmr_orchestrations.examples.gallery.kernels import doubled
from tmr_runtime import Arg, Block, Config, Tensor, TensorCreateInfo


async def exchange(x: Array, shared: Array, out: Array, *, block: Block) -> None:
    """Each block doubles its own share, and stores the share of the next."""
    shares = np.array_split(np.arange(len(x)), block.count)
    own, following = shares[block.index], shares[(block.index + 1) % block.count]
    shared[own] = 2 * x[own]
    await block.barrier()
    out[following] = shared[following]


async def wide_barrier(rt: Orchestrator, x: Tensor, out: Tensor, fixed: bool) -> None:
    (shared,) = (await rt.alloc_tensors(TensorCreateInfo([8], name="shared"))).outputs
    args = Arg(block_num=rt.available_aiv_count, sync_start=True) if fixed else Arg(block_num=4)
    await rt.submit_aiv_task(exchange, args.add_input(x).add_inout(shared).add_output(out))


scenario = bug_and_fix(wide_barrier, doubled, Config(clusters=1))
