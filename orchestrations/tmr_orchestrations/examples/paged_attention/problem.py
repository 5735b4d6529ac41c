"""The inputs, the cases, and a reference that shares no code with the kernels."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from ml_dtypes import bfloat16

from tmr_orchestrations import Scenario
from tmr_orchestrations.examples import Array

MAX_TILE = 128  # heads

_TINY = {"head_dim": 16, "block_size": 16, "max_length": 256}
_FULL = {"head_dim": 128, "block_size": 128, "max_length": 32_768}
CASES: dict[str, dict[str, Any]] = {
    "small": _TINY | {"contexts": [33]},
    "ragged": _TINY | {"contexts": [33, 64, 128, 15]},
    "medium": _FULL | {"contexts": [4096] * 32},
    "production": _FULL | {"contexts": [8192] * 256},
}

# Rounding an exponential to bfloat16 changes its weight by up to 2**-8, and values lie in ±1.
# Those errors mostly cancel; the shortest context, of 15 tokens, leaves under half of this.
TOLERANCE = 2e-3


def make_args(
    contexts: Sequence[int], head_dim: int, block_size: int, max_length: int, heads: int = 16
) -> tuple[Any, ...]:
    random = np.random.default_rng(0)

    def uniform(limit: float, *shape: int) -> Array:
        array = np.empty(shape, bfloat16)
        for part in np.array_split(array, 1 + array.size // 2**20):  # to keep float32 copies small
            part[...] = (random.random(part.shape, np.float32) - 0.5) * (2 * limit)
        return array

    batch = len(contexts)
    pages = batch * -(-max(contexts) // block_size)
    return (
        uniform(0.5, batch, heads, head_dim),
        uniform(0.5, pages, block_size, 1, head_dim),
        uniform(1.0, pages, block_size, 1, head_dim),
        random.integers(0, pages, (batch, max_length // block_size), np.int32),
        np.array(contexts, np.int32),
        np.zeros((batch, heads, head_dim), np.float32),
        1.0,
    )


def reference(
    query: Array,
    keys: Array,
    values: Array,
    table: Array,
    contexts: Array,
    out: Array,
    scale: float,
) -> None:
    """Ordinary dense attention, in float64."""
    _, block_size, _, head_dim = keys.shape
    for row, length in enumerate(contexts):
        pages = table[row, : -(-length // block_size)]
        k = keys[pages].reshape(-1, head_dim)[:length].astype(np.float64)
        v = values[pages].reshape(-1, head_dim)[:length].astype(np.float64)
        scores = scale * query[row].astype(np.float64) @ k.T
        weights = np.exp(scores - scores.max(axis=1, keepdims=True))
        out[row] = weights @ v / weights.sum(axis=1, keepdims=True)


def scenario_of(orchestration: Any, cases: Mapping[str, Mapping[str, Any]] = CASES) -> Scenario:
    return Scenario(
        orchestration, make_args, cases=cases, reference=reference, rtol=0, atol=TOLERANCE
    )
