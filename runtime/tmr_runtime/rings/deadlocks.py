"""Explains a submit that can never go ahead, well enough to fix it."""

from collections.abc import Sequence

from tmr_runtime.base.config import DEVICE_TENSORMAP, Config, RingSetting
from tmr_runtime.base.errors import ErrorCode, FatalError
from tmr_runtime.base.wording import at
from tmr_runtime.calls.call import Task
from tmr_runtime.rings.ring import Resource, Ring, Shortage

_CODES: dict[Resource, ErrorCode] = {
    "task_window": ErrorCode.FLOW_CONTROL_DEADLOCK,
    "heap": ErrorCode.HEAP_RING_DEADLOCK,
    "dep_pool": ErrorCode.DEP_POOL_OVERFLOW,
    "spill_pool": ErrorCode.DEP_POOL_OVERFLOW,
    "tensormap_pool": ErrorCode.TENSORMAP_OVERFLOW,
}


def scope_deadlock(task: Task, rings: Sequence[Ring], config: Config) -> FatalError:
    """The task's own scope fills the window, so no wait could help."""
    ring = rings[task.id.ring]
    shortage = Shortage("task_window", 1, 0, ring.usable_slots, ring.window)
    return deadlock(task, shortage, rings, config, ErrorCode.SCOPE_DEADLOCK)


def deadlock(
    task: Task,
    shortage: Shortage,
    rings: Sequence[Ring],
    config: Config,
    code: ErrorCode | None = None,
) -> FatalError:
    shared = shortage.resource == "tensormap_pool"
    ring = rings[task.id.ring]
    lines = [
        f"{task} can never be submitted to ring {ring.number}",
        f"needs    {_needs(shortage)}",
        f"has      {_has(shortage)}",
    ]
    oldest = [r.live[0].task for r in (rings if shared else [ring]) if r.live]
    oldest = [holder for holder in oldest if holder is not task]
    if code is ErrorCode.SCOPE_DEADLOCK:
        lines.append(f"because  {task.scope} already owns {shortage.in_use} tasks")
    for holder in oldest:
        lines.append(f"oldest   {holder} on ring {holder.id.ring}, submitted{at(holder.site)}")
        if not config.variant.reclaims:
            lines.append("pinned   by host_build_graph, which reclaims nothing")
        elif holder.scope.encloses(task.scope):
            lines.append(f"pinned   by {holder.scope}, which is still open")
    lines.append("fix      " + ";\n           or ".join(_fixes(shortage, ring, rings, config)))
    lines.append("         later submits may need more: `tmr size` gives sizes for the whole run")
    if config.variant.concurrent and _is_small(config.sizes("dep_pool")):
        lines.append(
            "note     with more room, more producers stay live, so dep_pool may need more too"
        )
    return FatalError(code or _CODES[shortage.resource], "\n  ".join(lines), task.site)


def _is_small(dep_pools: Sequence[int]) -> bool:
    return min(dep_pools) < min(Config().sizes("dep_pool"))


def _needs(shortage: Shortage) -> str:
    count = shortage.needed
    return {
        "task_window": "1 slot of the task window",
        "heap": f"{count} bytes of heap, in one block",
        "dep_pool": f"{count} dependency pool entries, one for each unfinished producer",
        "spill_pool": f"{count} spill pool entries, one for each producer past 64",
        "tensormap_pool": f"{count} TensorMap entries",
    }[shortage.resource]


def _has(shortage: Shortage) -> str:
    used, capacity = shortage.in_use, shortage.capacity
    if shortage.resource == "task_window":
        return f"0 free: a window of {capacity} holds {used} live tasks"
    if shortage.resource == "heap":
        return f"{used} of {capacity} bytes in use; the largest block on offer is {shortage.free}"
    return f"{shortage.free} free: {used} of {capacity} are in use"


def _fixes(shortage: Shortage, ring: Ring, rings: Sequence[Ring], config: Config) -> list[str]:
    """Each of these gets past the submit."""
    fixes = []
    if shortage.in_use and shortage.needed <= shortage.capacity and config.variant.reclaims:
        where = "" if ring.number else " and take their room on ring 1"
        fixes.append(f"split the work into smaller scopes, which retire as they close{where}")
        fixes[0] += ",\n           and make each output in a scope that outlasts its uses"
    if shortage.resource != "tensormap_pool":
        return [*fixes, _enlarge_ring(shortage, ring, rings, config)]
    size = shortage.in_use + shortage.needed
    enlarge = f"raise tensormap_pool to at least {size} (--tensormap-pool {size})"
    if size <= DEVICE_TENSORMAP:
        return [*fixes, enlarge]
    limit = f"the device's TensorMap is fixed at {DEVICE_TENSORMAP} entries"
    if config.profile_name == "device":
        return [*fixes, f"pass fewer, larger views, or use a manual scope: {limit}"]
    return [*fixes, f"{enlarge}, though {limit}"]


def _enlarge_ring(shortage: Shortage, ring: Ring, rings: Sequence[Ring], config: Config) -> str:
    setting: RingSetting
    if shortage.resource == "task_window":
        setting, size = "task_window", 2 * ring.window
    elif shortage.resource == "heap":
        setting, size = "heap", ring.heap.ample(shortage.needed)
    else:
        setting, size = "dep_pool", ring.device_pool.held()
    sizes = [size if n == ring.number else old for n, old in enumerate(config.sizes(setting))]
    # One value would change the other rings too, and a larger heap can fail where a smaller works.
    is_one_enough = isinstance(getattr(config, setting), int) and (
        setting != "heap" or all(other.heap.ample(0) <= size for other in rings)
    )
    value = size if is_one_enough or config.variant.rings == 1 else ",".join(map(str, sizes))
    option = f"--{setting.replace('_', '-')} {value}"
    return f"raise {setting} of ring {ring.number} to at least {size} ({option})"
