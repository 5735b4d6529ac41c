"""How the orchestrations see their arguments: in two dimensions, cut into tiles of heads."""

from collections.abc import Iterator

from tmr_orchestrations.examples.paged_attention.problem import MAX_TILE
from tmr_runtime import Tensor


class Layout:
    def __init__(self, query: Tensor, key_cache: Tensor, value_cache: Tensor, out: Tensor) -> None:
        self.batch, self.heads, self.head_dim = query.shape
        self.block_size = key_cache.shape[1]
        self.query, self.keys, self.values, self.out = (
            tensor.reshape([-1, self.head_dim]) for tensor in (query, key_cache, value_cache, out)
        )

    def tiles(self, row: int) -> Iterator[tuple[Tensor, Tensor]]:
        """The query and the output of each tile of one batch row."""
        end = (row + 1) * self.heads
        for first in range(row * self.heads, end, MAX_TILE):
            heads = slice(first, min(first + MAX_TILE, end))
            yield self.query[heads], self.out[heads]

    def page(self, number: int) -> tuple[Tensor, Tensor]:
        """The keys and the values of one page of the cache."""
        shape, corner = (self.block_size, self.head_dim), (number * self.block_size, 0)
        return self.keys.view(shape, corner), self.values.view(shape, corner)

    def valid(self, scores: Tensor, length: int, block: int) -> Tensor:
        """The columns of a block's scores that lie within the context: all, but in its last."""
        tokens = length - block * self.block_size
        return scores if tokens >= self.block_size else scores[:, :tokens]

    def blocks(self, length: int) -> int:
        return -(-length // self.block_size)
