"""Fixes."""

from tmr_runtime.checks.graph import Graph
from tmr_runtime.tensors.buffer import Buffer


def clearing_fix(graph: Graph, buffer: Buffer) -> str:
    return f"clear {buffer.name} with a kernel"
