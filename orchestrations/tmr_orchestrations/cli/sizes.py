"""Lays out what ``size`` found, with lines to paste."""

import json
from collections.abc import Iterator
from typing import Any

from rich.table import Table

from tmr_orchestrations import SizeResult
from tmr_orchestrations.cli.terminal import table
from tmr_runtime import Config, Sizes

_PER_RING = ("task_window", "heap", "dep_pool")


def page_of(result: SizeResult) -> list[str | Table]:
    """A bug comes before the sizes, since it matters more."""
    if not (result.minimum and result.safe and result.no_stall and result.any_heap_from):
        return [result.summary]
    settings = _PER_RING[:2] if result.runtime == "host_build_graph" else _PER_RING
    least = "minimum" if result.safe == result.minimum else "safe"
    columns = {"minimum": result.minimum, least: result.safe, "no stall": result.no_stall}
    cells: list[Sizes[Any]] = [*columns.values(), result.set_by["minimum"]]
    used = [ring for ring, scope in enumerate(result.set_by["minimum"].task_window) if scope]
    rows: list[tuple[object, ...]]
    rows = [(r, n, *(getattr(c, n)[r] for c in cells)) for r in used for n in settings]
    rows.append(("all", "tensormap_pool", *(column.tensormap_pool for column in cells)))
    headers = ["ring", "setting", *columns, "the minimum is set by"]
    promises = {
        "minimum": "which completes under every schedule",
        "safe": "at which no schedule overwrites anything that is still in use",
        "no stall": "at which the timed run never waits",
    }
    if not result.ok and not result.lifetimes:
        promises = dict.fromkeys(promises, "which is not confirmed")
    page: list[str | Table] = [
        table(headers, [(*row[:-1], row[-1] or "the least allowed") for row in rows]),
        *(_to_paste(n, promises[n], columns[n], result.runtime) for n in (least, "no stall")),
        "\n".join(_cautions(result)),
    ]
    is_sound = result.confirmed and not result.lifetimes
    return [*page, result.summary] if is_sound else [result.summary, *page]


def _to_paste(name: str, promise: str, sizes: Sizes[int], runtime: str) -> str:
    """As variables, and as a scene's ``runtime_env``."""
    values: dict[str, int | list[int]] = {setting: getattr(sizes, setting) for setting in _PER_RING}
    if runtime == "host_build_graph":
        values = {"task_window": sizes.task_window[0], "heap": sizes.heap[0]}
    variables = (
        f"PTO2_RING_{setting.upper()}={json.dumps(value).strip('[]').replace(' ', '')}"
        for setting, value in values.items()
    )
    scene = json.dumps({f"ring_{setting}": value for setting, value in values.items()})
    if sizes.tensormap_pool > Config().tensormap_pool:
        promise = f"given {sizes.tensormap_pool:,} TensorMap entries, which the device lacks"
    return f'{name}, {promise}:\n{" ".join(variables)}\n"runtime_env": {scene}'


def _cautions(result: SizeResult) -> Iterator[str]:
    """What a reader must know before pasting a value, or changing one."""
    if result.profile != "device":
        yield f"These hold under profile {result.profile}. For the device, pass --profile device."
    yield "A scene's runtime_env overrides the variables."
    if result.runtime == "host_build_graph":
        yield "host_build_graph takes one value for each, and any larger one works."
        return
    yield "Use each set whole: every dep_pool depends on the task_window of all rings. A larger"
    yield "window keeps more producers live, so after raising one the same pool can overflow."
    has_bug = result.lifetimes or result.safe != result.minimum
    if has_bug or (result.minimum and result.any_heap_from != list(result.minimum.heap)):
        yield "Do not round a heap up: because of how the ring wraps, a larger one can deadlock."
    if has_bug:
        yield "Until the bug is mended, another heap or a larger window can also corrupt results."
    else:
        yield f"Every heap from {','.join(map(str, result.any_heap_from or ()))} upwards completes."
