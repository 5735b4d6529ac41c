"""Paged attention in manual scopes, with up to 64 blocks a task."""

from tmr_actors import Orchestrator
from tmr_orchestrations.examples import Array
from tmr_orchestrations.examples.paged_attention import kernels
from tmr_orchestrations.examples.paged_attention.layout import Layout
from tmr_orchestrations.examples.paged_attention.problem import CASES, scenario_of
from tmr_runtime import Arg, ScopeMode, TaskId, Tensor, kernel

UNROLL = 64


def gather(cache: Array, pages: Array, tokens: int) -> Array:
    """The rows of these pages, which hold ``tokens`` between them, end to end."""
    by_page = cache.reshape(-1, tokens // len(pages), cache.shape[1])
    return by_page[pages].reshape(tokens, -1)


@kernel(name="QK")
def qk(q: Array, keys: Array, table: Array, scores: Array, row: int, first: int, end: int) -> None:
    kernels.qk(q, gather(keys, table[row, first:end], scores.shape[1]), scores)


@kernel(name="PV")
def pv(p: Array, values: Array, table: Array, o: Array, row: int, first: int, end: int) -> None:
    kernels.pv(p, gather(values, table[row, first:end], p.shape[1]), o)


@kernel(name="SF")
def softmax(scores: Array, p: Array, peak: Array, total: Array, scale: float, valid: int) -> None:
    kernels.softmax(scores[:, :valid], p, peak, total, scale)


async def paged_attention_unroll_manual_scope(
    rt: Orchestrator,
    query: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    block_table: Tensor,
    context_lens: Tensor,
    out: Tensor,
    scale: float,
) -> None:
    layout = Layout(query, key_cache, value_cache, out)
    for row in range(layout.batch):
        length = await rt.get_tensor_data(context_lens, [row])
        for q, result in layout.tiles(row):
            async with rt.scope(ScopeMode.MANUAL):
                await _attend(
                    rt, layout, block_table, row, length, q, result.with_manual_dep(), scale
                )


async def _attend(
    rt: Orchestrator,
    layout: Layout,
    table: Tensor,
    row: int,
    length: int,
    q: Tensor,
    result: Tensor,
    scale: float,
) -> None:
    heads, blocks = q.shape[0], layout.blocks(length)
    alloc = await rt.alloc_tensors(*kernels.Outputs(heads, 0, layout.head_dim).accumulators)
    oi, li, mi = alloc.outputs
    previous: list[TaskId] = []
    for first in range(0, blocks, UNROLL):
        end = min(first + UNROLL, blocks)
        new = kernels.Outputs(heads, (end - first) * layout.block_size, layout.head_dim)
        args = Arg().add_input(q, layout.keys, table).add_output(new.scores)
        scores = await rt.submit_aic_task(qk, args.add_scalar(row, first, end))

        args = Arg().add_input(*scores.outputs).add_output(*new.softmax).add_dep(scores.task_id)
        args.add_scalar(scale, length - first * layout.block_size)
        weights = await rt.submit_aiv_task(softmax, args)

        args = Arg().add_input(weights.outputs[0], layout.values, table).add_output(new.partial)
        partial = await rt.submit_aic_task(
            pv, args.add_scalar(row, first, end).add_dep(weights.task_id)
        )

        args = Arg().add_input(*weights.outputs[1:], *partial.outputs).add_inout(mi, li, oi, result)
        args.add_scalar(first == 0, end == blocks).add_dep(partial.task_id, *previous)
        if end == blocks:
            args.add_dep(alloc.task_id)
        previous = [(await rt.submit_aiv_task(kernels.update, args)).task_id]


_SMALL = CASES["small"] | {"head_dim": 128, "block_size": 128}
scenario = scenario_of(paged_attention_unroll_manual_scope, CASES | {"small": _SMALL})
