"""Explains a submit that can never go ahead, well enough to fix it."""

from collections.abc import Sequence

from tmr_runtime.base.config import Config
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
    window = rings[task.id.ring].window
    shortage = Shortage("task_window", 1, 0, window - 1, window)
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
    fix = _enlarge(shortage, ring.number, config)
    if oldest and shortage.needed <= shortage.capacity and config.variant.reclaims:
        lines.append("fix      split the work into smaller scopes, which retire as they close;")
        lines.append(f"         or {fix}")
    else:
        lines.append(f"fix      {fix}")
    lines.append("         later submits may need more: `tmr size` gives sizes for the whole run")
    return FatalError(code or _CODES[shortage.resource], "\n  ".join(lines), task.site)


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


def _enlarge(shortage: Shortage, ring: int, config: Config) -> str:
    setting = shortage.resource.replace("spill", "dep")
    size = shortage.in_use + shortage.needed
    if setting == "task_window":
        size = 2 * shortage.capacity
    elif setting == "heap" and size <= shortage.capacity:
        size = shortage.capacity + size  # the bytes are there, but the wrap leaves them in pieces
    present, value = getattr(config, setting), str(size)
    if isinstance(present, tuple):
        value = ",".join(str(size if n == ring else old) for n, old in enumerate(present))
    where = "" if setting == "tensormap_pool" else f" of ring {ring}"
    return f"raise {setting}{where} to at least {size} (--{setting.replace('_', '-')} {value})"
