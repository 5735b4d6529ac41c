"""The machine and its runtime, the ring sizes, and the choice of dependency rules.

A *lane* is a core's place in its cluster. Cores are numbered cluster by cluster, in lane order.
"""

import functools
import math
from collections.abc import Sequence
from numbers import Integral
from typing import Any, Literal, get_args

import attrs

from tmr_runtime.base.ids import RINGS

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


ManualScope = Literal["bypass", "hybrid"]
Overlap = Literal["exact", "device"]
RingSetting = Literal["task_window", "heap", "dep_pool"]

RING_SETTINGS: tuple[RingSetting, ...] = get_args(RingSetting)
MAX_CLUSTERS = 1024
MAX_SIZE = 1 << 56
DEVICE_TENSORMAP = 65_536  # entries; fixed when its runtime is compiled

PROFILES: dict[str, dict[str, Any]] = {
    "default": {"track_readers": True, "manual_scope": "bypass", "overlap": "exact"},
    "device": {"track_readers": False, "manual_scope": "bypass", "overlap": "device"},
    "manual-v0": {"track_readers": True, "manual_scope": "hybrid", "overlap": "exact"},
}


def _one_of(*allowed: object) -> Any:
    def validate(_: object, field: "attrs.Attribute[Any]", value: object) -> None:
        if not any(value == choice and type(value) is type(choice) for choice in allowed):
            choices = " or ".join(map(repr, allowed))
            raise ValueError(f"{field.name} must be {choices}, not {value!r}")

    return validate


def _size(least: int, most: int = MAX_SIZE, *, power_of_two: bool = False) -> Any:
    def validate(_: object, field: "attrs.Attribute[Any]", value: object) -> None:
        if type(value) is not int or not least <= value <= most:
            bound = f"at least {least}" if most == MAX_SIZE else f"from {least} to {most}"
            if type(value) is int and value > MAX_SIZE:
                bound = "at most 2**56"
            raise ValueError(f"{field.name} must be a whole number, {bound}, not {value!r}")
        if power_of_two and value & (value - 1):
            raise ValueError(f"{field.name} must be a power of two, not {value}")

    return validate


def _per_ring(each: Any) -> Any:
    def validate(config: object, field: "attrs.Attribute[Any]", value: object) -> None:
        if isinstance(value, tuple) and len(value) != RINGS:
            raise ValueError(f"{field.name} takes one value or four, not {len(value)}")
        for size in value if isinstance(value, tuple) else (value,):
            each(config, field, size)

    return validate


def _plain(value: int | Sequence[int]) -> int | tuple[int, ...]:
    """Turn lists and NumPy integers into hashable, loggable values; leave the rest to fail."""

    def whole(item: Any) -> Any:
        return int(item) if isinstance(item, Integral) and not isinstance(item, bool) else item

    return tuple(map(whole, value)) if isinstance(value, list | tuple) else whole(value)


@attrs.frozen(kw_only=True)
class Config:
    """Everything about a run but its program and schedule.

    ``task_window``, ``heap`` and ``dep_pool`` take one value for all rings, or four.

    Raises:
        ValueError: a field has a value that the runtime does not allow.
    """

    track_readers: bool = attrs.field(default=True, validator=_one_of(True, False))
    manual_scope: ManualScope = attrs.field(
        default="bypass", validator=_one_of(*get_args(ManualScope))
    )
    overlap: Overlap = attrs.field(default="exact", validator=_one_of(*get_args(Overlap)))
    runtime: Runtime = attrs.field(default="tensormap_and_ringbuffer", validator=_one_of(*VARIANTS))
    clusters: int = attrs.field(default=24, validator=_size(1, MAX_CLUSTERS))
    task_window: int | tuple[int, ...] = attrs.field(
        default=16_384, converter=_plain, validator=_per_ring(_size(4, power_of_two=True))
    )
    heap: int | tuple[int, ...] = attrs.field(
        default=256 << 20, converter=_plain, validator=_per_ring(_size(1024))
    )
    dep_pool: int | tuple[int, ...] = attrs.field(
        default=16_384, converter=_plain, validator=_per_ring(_size(4))
    )
    tensormap_pool: int = attrs.field(default=DEVICE_TENSORMAP, validator=_size(1))

    @classmethod
    def profile(cls, name: str, **overrides: Any) -> "Config":
        """The profile ``"default"``, ``"device"`` or ``"manual-v0"``, with any fields changed."""
        if name not in PROFILES:
            raise ValueError(f"there is no profile {name!r}: choose from {', '.join(PROFILES)}")
        return cls(**PROFILES[name] | overrides)

    @property
    def profile_name(self) -> str:
        """The profile that these rules equal, or ``"custom"``."""
        for name, rules in PROFILES.items():
            if all(getattr(self, field) == value for field, value in rules.items()):
                return name
        return "custom"

    @property
    def has_slots(self) -> bool:
        """Whether each core has a second slot, and tasks can be staged early."""
        return self.profile_name == "device"

    @property
    def variant(self) -> Variant:
        if self.runtime in ON_DEVICE and self.profile_name == "device":
            return ON_DEVICE[self.runtime]
        return VARIANTS[self.runtime]

    @property
    def topology(self) -> Topology:
        return Topology(self.clusters)

    def sizes(self, setting: RingSetting) -> tuple[int, ...]:
        """What each ring really gets."""
        value: int | tuple[int, ...] = getattr(self, setting)
        if isinstance(value, tuple) and self.variant.sizes_by_ring:
            return value
        default = attrs.fields_dict(Config)[setting].default
        assert isinstance(default, int)
        return (default if isinstance(value, tuple) else value,) * RINGS


def size_warnings(config: Config) -> list[str]:
    """The sizes that the device profile allows, but that the device itself would not take."""
    warnings = [
        f"host_build_graph takes one {name}, not four, so it keeps {config.sizes(name)[0]:,}"
        for name in RING_SETTINGS[:2]  # it has no pools
        if isinstance(getattr(config, name), tuple) and not config.variant.sizes_by_ring
    ]
    if config.profile_name == "device" and config.tensormap_pool > DEVICE_TENSORMAP:
        given = f"tensormap_pool is {config.tensormap_pool:,}"
        warnings.append(f"{given}, and the device's is fixed at {DEVICE_TENSORMAP:,}")
    return warnings
