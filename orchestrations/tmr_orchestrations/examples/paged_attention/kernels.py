"""The four steps for one KV block. Products take bfloat16 and accumulate in float32."""

import numpy as np

from tmr_orchestrations.examples import Array
from tmr_runtime import TensorCreateInfo, kernel


@kernel(name="QK")
def qk(query: Array, keys: Array, scores: Array) -> None:
    scores[...] = query.astype(np.float32) @ keys.astype(np.float32).T


@kernel(name="SF")
def softmax(scores: Array, weights: Array, peak: Array, total: Array, scale: float) -> None:
    """``scores`` holds only the valid columns; the others get no weight."""
    scaled = scores * np.float32(scale)
    peak[...] = scaled.max(axis=1)
    valid = scores.shape[1]
    weights[:, :valid] = np.exp(scaled - peak[:, None])
    weights[:, valid:] = 0
    total[...] = weights.astype(np.float32).sum(axis=1)  # of the rounded weights, as PV sees them


@kernel(name="PV")
def pv(weights: Array, values: Array, partial: Array) -> None:
    partial[...] = weights.astype(np.float32) @ values.astype(np.float32)


@kernel(name="UP")
def update(
    mij: Array,
    lij: Array,
    oij: Array,
    mi: Array,
    li: Array,
    oi: Array,
    out: Array,
    first: bool,
    last: bool,
) -> None:
    """Fold one block's peak, total and product into the running ones."""
    if first:
        mi[...], li[...], oi[...] = mij, lij, oij
    else:
        peak = np.maximum(mi, mij)
        old, new = np.exp(mi - peak), np.exp(mij - peak)
        li[...] = old * li + new * lij
        oi[...] = old[:, None] * oi + new[:, None] * oij
        mi[...] = peak
    if last:
        out[...] = oi / li[:, None]


class Outputs:
    """The new tensors of those steps, for ``rows`` heads against ``columns`` tokens."""

    def __init__(self, rows: int, columns: int, head_dim: int) -> None:
        def per_row(*names: str) -> list[TensorCreateInfo]:
            return [TensorCreateInfo([rows], name=name) for name in names]

        self.scores = TensorCreateInfo([rows, columns], name="sij")
        self.softmax = [
            TensorCreateInfo([rows, columns], "bfloat16", name="pij"),
            *per_row("m", "l"),
        ]
        self.partial = TensorCreateInfo([rows, head_dim], name="o")
        self.accumulators = [TensorCreateInfo([rows, head_dim], name="oi"), *per_row("li", "mi")]
