"""The gallery's kernels. The bugs are all in the orchestrations."""

from tmr_orchestrations.examples import Array


def copy(source: Array, target: Array) -> None:
    target[...] = source


def double(source: Array, target: Array) -> None:
    target[...] = 2 * source


def doubled(x: Array, out: Array, fixed: bool) -> None:
    """The reference for every orchestration that should leave ``2 * x`` in ``out``."""
    out[...] = x + x
