"""Paged attention in auto scopes: the runtime infers every edge."""

from tmr_actors import Orchestrator
from tmr_orchestrations.examples.paged_attention.kernels import Outputs, pv, qk, softmax, update
from tmr_orchestrations.examples.paged_attention.layout import Layout
from tmr_orchestrations.examples.paged_attention.problem import scenario_of
from tmr_runtime import Arg, Tensor


async def paged_attention(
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
            async with rt.scope():
                oi, li, mi = (await rt.alloc_tensors(*new.accumulators)).outputs
                for block in range(blocks):
                    async with rt.scope():
                        k, v = layout.page(await rt.get_tensor_data(block_table, [row, block]))
                        args = Arg().add_input(q, k).add_output(new.scores)
                        (sij,) = (await rt.submit_aic_task(qk, args)).outputs

                        valid = layout.valid(sij, length, block)
                        args = Arg().add_input(valid).add_output(*new.softmax).add_scalar(scale)
                        pij, mij, lij = (await rt.submit_aiv_task(softmax, args)).outputs

                        args = Arg().add_input(pij, v).add_output(new.partial)
                        (oij,) = (await rt.submit_aic_task(pv, args)).outputs

                        args = Arg().add_input(mij, lij, oij).add_inout(mi, li, oi, result)
                        args.add_scalar(block == 0, block == blocks - 1)
                        await rt.submit_aiv_task(update, args)


scenario = scenario_of(paged_attention)
