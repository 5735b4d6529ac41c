"""The shape of a chip: clusters, each with one matrix core (AIC) and two vector cores (AIV).

A *lane* is a core's place in its cluster. Cores are numbered cluster by cluster, in lane order.
"""

import functools
from typing import Literal

import attrs

Lane = Literal["aic", "aiv0", "aiv1"]
LANES: tuple[Lane, ...] = ("aic", "aiv0", "aiv1")
CORE_KINDS = {"aic": (0,), "aiv": (1, 2)}  # the lanes of each kind, as indexes into LANES


def kind_of_lane(lane: Lane) -> str:
    return lane[:3]


@attrs.frozen
class Topology:
    clusters: int

    def cores(self, *lanes: int) -> list[int]:
        """The cores on these lanes of every cluster."""
        return [len(LANES) * cluster + lane for cluster in range(self.clusters) for lane in lanes]

    def count(self, kind: str) -> int:
        return self.clusters * len(CORE_KINDS[kind])

    @functools.cache  # noqa: B019 - a process sees few topologies
    def names(self) -> dict[int, str]:
        """A name such as ``aiv3`` for each core, in the device's order: the AICs come first."""
        return {
            core: f"{kind}{number}"
            for kind, lanes in CORE_KINDS.items()
            for number, core in enumerate(self.cores(*lanes))
        }
