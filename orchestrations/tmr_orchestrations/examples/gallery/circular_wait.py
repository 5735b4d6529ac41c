"""A task waits for a signal, and the task that sends it is made to depend on the one that waits."""

import numpy as np

from tmr_actors import Orchestrator
from tmr_orchestrations.examples import Array
from tmr_orchestrations.examples.gallery import bug_and_fix
from tmr_orchestrations.examples.gallery.kernels import doubled
from tmr_runtime import Arg, Block, ScopeMode, Tensor, TensorCreateInfo


async def receive(ready: Array, parcel: Array, out: Array, *, block: Block) -> None:
    await block.wait(ready, 0, 1)
    out[...] = parcel


async def send(x: Array, parcel: Array, ready: Array, *, block: Block) -> None:
    parcel[...] = 2 * x
    block.notify(ready, 0, 1)


async def circular_wait(rt: Orchestrator, x: Tensor, out: Tensor, fixed: bool) -> None:
    flag = TensorCreateInfo([1], np.int32, initial_value=0, name="ready")
    ready, parcel = (await rt.alloc_tensors(flag, TensorCreateInfo([8], name="parcel"))).outputs
    async with rt.scope(ScopeMode.MANUAL):
        waiter = await rt.submit_aiv_task(receive, Arg().add_input(ready, parcel).add_output(out))
        args = Arg().add_input(x).add_output(parcel).add_inout(ready)
        await rt.submit_aiv_task(send, args if fixed else args.add_dep(waiter.task_id))


scenario = bug_and_fix(circular_wait, doubled)
