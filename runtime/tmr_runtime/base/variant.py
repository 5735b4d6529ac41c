"""How the device's two runtimes differ. Other modules ask about a trait, never about a name."""

import math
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
    # The rest differ only under the device profile.
    spare_slots: int = 1  # of a window, that no task can have
    sizes_by_ring: bool = True  # or else it ignores a size that is given as four values
    wait_deps: bool = True
    max_producers: float = math.inf  # of one task
    max_units: float = math.inf  # of one task
    max_ready: float = math.inf  # tasks in one queue


VARIANTS: dict[Runtime, Variant] = {
    "tensormap_and_ringbuffer": Variant(
        RINGS, concurrent=True, reclaims=True, initial_values=True, graphs=False
    ),
    "host_build_graph": Variant(
        1, concurrent=False, reclaims=False, initial_values=False, graphs=True
    ),
}

ON_DEVICE: dict[Runtime, Variant] = {
    "host_build_graph": attrs.evolve(
        VARIANTS["host_build_graph"],
        spare_slots=0,
        sizes_by_ring=False,
        wait_deps=False,
        max_producers=128,
        max_units=32_767,
        max_ready=8_192,
    )
}
