"""Four chips sum their rows. Each tells its peers that its row has come before it has sent it."""

import numpy as np

from tmr_actors import Host, Orchestrator, System
from tmr_orchestrations import Scenario
from tmr_orchestrations.examples import Array
from tmr_runtime import Arg, Block, Tensor

CHIPS, WIDTH = 4, 16


async def send(x: Array, slot: Array, arrived: Array, fixed: int, *, block: Block) -> None:
    if not fixed:
        block.notify(arrived, 0)
    slot[...] = x
    if fixed:
        block.notify(arrived, 0)


async def reduce(inbox: Array, arrived: Array, total: Array, *, block: Block) -> None:
    await block.wait(arrived, 0, CHIPS)
    total[...] = inbox.sum(axis=0)


async def one_rank(
    rt: Orchestrator,
    x: Tensor,
    total: Tensor,
    rank: int,
    *,
    inboxes: list[Tensor],
    counters: list[Tensor],
    fixed: bool,
) -> None:
    for inbox, arrived in zip(inboxes, counters, strict=True):
        args = Arg().add_input(x).add_output(inbox.view([1, WIDTH], [rank, 0])).add_inout(arrived)
        await rt.submit_aiv_task(send, args.add_scalar(int(fixed)))
    args = Arg().add_input(inboxes[rank], counters[rank]).add_output(total)
    await rt.submit_aiv_task(reduce, args)


def allreduce(host: Host, x: Tensor, totals: Tensor, fixed: bool) -> None:
    inboxes = host.window("inbox", [CHIPS, WIDTH], chips=range(CHIPS))
    counters = host.window("arrived", [1], np.int32, chips=range(CHIPS))
    for chip in range(CHIPS):
        row = [1, WIDTH], [chip, 0]
        args = Arg().add_input(x.view(*row)).add_output(totals.view(*row)).add_scalar(chip)
        host.launch(one_rank, args, chip=chip, inboxes=inboxes, counters=counters, fixed=fixed)


def make_args(fixed: bool) -> tuple[Array, Array, bool]:
    x = np.arange(1, CHIPS * WIDTH + 1, dtype=np.float32).reshape(CHIPS, WIDTH)
    return x, np.zeros_like(x), fixed


def reference(x: Array, totals: Array, fixed: bool) -> None:
    totals[...] = x.sum(axis=0)


CASES = {"buggy": {"fixed": False}, "fixed": {"fixed": True}}
scenario = Scenario(System(allreduce), make_args, cases=CASES, reference=reference)
