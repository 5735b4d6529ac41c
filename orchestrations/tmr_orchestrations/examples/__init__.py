"""The bundled examples. Each is a module that holds one ``Scenario``."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]

EXAMPLES = {
    "paged_attention": "paged_attention.automatic",
    "paged_attention_cpp": "paged_attention.cpp",
    "paged_attention_tiles": "paged_attention.tiled",
    "paged_attention_manual_scope": "paged_attention.manual_scope",
    "paged_attention_unroll_manual_scope": "paged_attention.unrolled",
    "batch_paged_attention": "paged_attention.batched",
    "vector_example": "vector_example",
    "scalar_data": "scalar_data",
    "bgemm": "bgemm",
    "spmd": "spmd",
    "loop_carried_war": "gallery.loop_carried_war",
    "stale_read": "gallery.stale_read",
    "lost_write": "gallery.lost_write",
    "missing_dep": "gallery.missing_dep",
    "scope_escape": "gallery.scope_escape",
    "ring_deadlock": "gallery.ring_deadlock",
    "lane_handover": "gallery.lane_handover",
    "wide_barrier": "gallery.wide_barrier",
    "circular_wait": "gallery.circular_wait",
    "allreduce": "gallery.allreduce",
}
