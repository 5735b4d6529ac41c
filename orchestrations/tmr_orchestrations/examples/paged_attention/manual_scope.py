"""Paged attention in manual scopes: the orchestration states every edge."""

from tmr_actors import Orchestrator
from tmr_orchestrations.examples.paged_attention.kernels import Outputs, pv, qk, softmax, update
from tmr_orchestrations.examples.paged_attention.layout import Layout
from tmr_orchestrations.examples.paged_attention.problem import scenario_of
from tmr_runtime import Arg, ScopeMode, TaskId, Tensor


async def paged_attention_manual_scope(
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
        blocks = layout.blocks(length)
        for q, result in layout.tiles(row):
            new = Outputs(q.shape[0], layout.block_size, layout.head_dim)
            async with rt.scope(ScopeMode.MANUAL):
                alloc = await rt.alloc_tensors(*new.accumulators)
                oi, li, mi = alloc.outputs
                previous: list[TaskId] = []
                for block in range(blocks):
                    k, v = layout.page(await rt.get_tensor_data(block_table, [row, block]))
                    scored = await rt.submit_aic_task(
                        qk, Arg().add_input(q, k).add_output(new.scores)
                    )

                    valid = layout.valid(scored.outputs[0], length, block)
                    args = Arg().add_input(valid).add_output(*new.softmax).add_scalar(scale)
                    weighted = await rt.submit_aiv_task(softmax, args.add_dep(scored.task_id))
                    pij, mij, lij = weighted.outputs

                    args = Arg().add_input(pij, v).add_output(new.partial)
                    mixed = await rt.submit_aic_task(pv, args.add_dep(weighted.task_id))

                    last = block == blocks - 1
                    args = Arg().add_input(mij, lij, *mixed.outputs).add_inout(mi, li, oi, result)
                    args.add_scalar(block == 0, last).add_dep(mixed.task_id, *previous)
                    if last:
                        # This one pin holds the alloc, and so all that is behind it in the ring.
                        args.add_dep(alloc.task_id)
                    previous = [(await rt.submit_aiv_task(update, args)).task_id]


scenario = scenario_of(paged_attention_manual_scope)
