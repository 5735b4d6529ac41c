"""Paged attention on 16 batch rows a task, which takes whole tensors and picks rows by scalars."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from tmr_actors import Orchestrator
from tmr_orchestrations.examples import Array
from tmr_orchestrations.examples.paged_attention import kernels
from tmr_orchestrations.examples.paged_attention.layout import Layout
from tmr_orchestrations.examples.paged_attention.problem import CASES, MAX_TILE, scenario_of
from tmr_runtime import Arg, Config, Tensor, kernel

CHUNK = 16


def spans(first: int, end: int, heads: int, head: int) -> Iterator[tuple[int, slice, slice]]:
    """Each batch row of a chunk, with its tile's rows in the chunk and in the whole tensor."""
    tile = min(MAX_TILE, heads - head)
    for place, row in enumerate(range(first, end)):
        start = row * heads + head
        yield row, slice(place * tile, (place + 1) * tile), slice(start, start + tile)


@kernel(name="QK")
def qk(query: Array, keys: Array, table: Array, scores: Array, block: int, *chunk: int) -> None:
    pages = keys.reshape(-1, scores.shape[1], keys.shape[1])
    for row, own, whole in spans(*chunk):
        kernels.qk(query[whole], pages[table[row, block]], scores[own])


@kernel(name="SF")
def softmax(
    scores: Array,
    lengths: Array,
    p: Array,
    m: Array,
    total: Array,
    scale: float,
    block: int,
    *chunk: int,
) -> None:
    for row, own, _ in spans(*chunk):
        if (valid := lengths[row] - block * scores.shape[1]) > 0:
            kernels.softmax(scores[own, :valid], p[own], m[own], total[own], scale)
        else:  # this row's context has ended
            p[own], m[own], total[own] = 0, -np.inf, 0


@kernel(name="PV")
def pv(p: Array, values: Array, table: Array, partial: Array, block: int, *chunk: int) -> None:
    pages = values.reshape(-1, p.shape[1], values.shape[1])
    for row, own, _ in spans(*chunk):
        kernels.pv(p[own], pages[table[row, block]], partial[own])


def rows_of_out(*args: Any) -> dict[int, list[Tensor]]:
    """Without this, chunks would seem to race, since each takes all of ``out``."""
    out, _, _, *chunk = args[6:]
    return {6: [out[whole] for _, _, whole in spans(*chunk)]}


@kernel(name="UP", footprint=rows_of_out)
def update(*args: Any) -> None:
    tensors, (out, first, last, *chunk) = args[:6], args[6:]
    for _, own, whole in spans(*chunk):
        mij, lij, oij, mi, li, oi = (tensor[own] for tensor in tensors)
        kernels.update(mij, lij, oij, mi, li, oi, out[whole], first, last)


async def batch_paged_attention(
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
    lengths = [await rt.get_tensor_data(context_lens, [row]) for row in range(layout.batch)]
    blocks, result = layout.blocks(max(lengths)), layout.out.with_manual_dep()
    corners = itertools.product(range(0, layout.heads, MAX_TILE), range(0, layout.batch, CHUNK))
    for head, first in corners:
        end = min(first + CHUNK, layout.batch)
        chunk = first, end, layout.heads, head
        rows = (end - first) * min(MAX_TILE, layout.heads - head)
        new = kernels.Outputs(rows, layout.block_size, layout.head_dim)
        async with rt.scope():
            oi, li, mi = (await rt.alloc_tensors(*new.accumulators)).outputs
            for block in range(blocks):
                async with rt.scope():
                    args = Arg().add_input(layout.query, layout.keys, block_table)
                    args.add_output(new.scores).add_scalar(block, *chunk)
                    (sij,) = (await rt.submit_aic_task(qk, args)).outputs

                    args = Arg().add_input(sij, context_lens).add_output(*new.softmax)
                    args.add_scalar(scale, block, *chunk)
                    pij, mij, lij = (await rt.submit_aiv_task(softmax, args)).outputs

                    args = Arg().add_input(pij, layout.values, block_table)
                    args.add_output(new.partial).add_scalar(block, *chunk)
                    (oij,) = (await rt.submit_aic_task(pv, args)).outputs

                    args = Arg().add_input(mij, lij, oij).add_inout(mi, li, oi, result)
                    await rt.submit_aiv_task(
                        update, args.add_scalar(block == 0, block == blocks - 1, *chunk)
                    )


_TIGHT = {"config": Config(task_window=64, heap=4 << 20, dep_pool=256)}
scenario = scenario_of(batch_paged_attention, CASES | {"ringbuffer": CASES["medium"] | _TIGHT})
