"""How the device's two runtimes differ. Other modules ask about a trait, never about a name."""

from typing import Literal

import attrs

from tmr_runtime.base.ids import RINGS

Runtime = Literal["tensormap_and_ringbuffer", "host_build_graph"]


@attrs.frozen
class Variant:
    rings: int
    concurrent: bool  # tasks run while the orchestration goes on, so it can wait for them
    reclaims: bool  # a task that retires gives its slot, heap block and entries back
    initial_values: bool
    graphs: bool  # it has rt_submit_graph


VARIANTS: dict[Runtime, Variant] = {
    "tensormap_and_ringbuffer": Variant(
        RINGS, concurrent=True, reclaims=True, initial_values=True, graphs=False
    ),
    "host_build_graph": Variant(
        1, concurrent=False, reclaims=False, initial_values=False, graphs=True
    ),
}
