"""``tmr size``"""

from typing import Any

import attrs
import trio
from rich.table import Table

from tmr_actors.analyses.sizing import Sizing, size_rings
from tmr_orchestrations.cli import describe
from tmr_orchestrations.cli.options import Options
from tmr_orchestrations.cli.terminal import Answer, progress, table
from tmr_orchestrations.targets.loading import load_target
from tmr_runtime.base.ids import RINGS
from tmr_runtime.findings.fields import finding_fields
from tmr_runtime.rings.sizing import Need, Sizes

_PER_RING = ("task_window", "heap", "dep_pool")


def main(options: Options) -> Answer:
    target = load_target(options, check=False, reruns=True, verifies=False)
    with progress("tasks completed") as advance:
        settings = attrs.evolve(target.settings, on_completed=advance)
        run, sizing = trio.run(size_rings, target.new_script, settings)
    fields = describe.run_fields(target, run, None) | {"verified": None}
    if sizing is None:
        reason = "the program fails even with unlimited rings, so it has no sizes"
        fields |= {"minimum": None, "no_stall": None}
        return Answer(False, fields, [describe.outcome(target, run, None), reason])
    minimum, no_stall = sizing.minimum, sizing.no_stall
    fields |= {
        "minimum": minimum.settings(),
        "no_stall": no_stall.settings(),
        "set_by": {"minimum": _setters(minimum), "no_stall": _setters(no_stall)},
        "any_heap_from": minimum.any_heap_from,
        "confirmed": not sizing.doubts,
        "lifetimes": list(map(finding_fields, sizing.lifetimes)),
    }
    confirmation = "\n".join(f"error: {doubt}" for doubt in sizing.doubts)
    paragraphs: list[str | Table] = [
        table(["ring", "setting", "minimum", "no stall", "the minimum is set by"], _rows(sizing)),
        f"minimum, which completes under every schedule:\n{_variables(minimum)}",
        f"no stall, at which the timed run never waits:\n{_variables(no_stall)}",
        "Do not round a heap up: because of how the ring wraps, a larger one can deadlock.\n"
        f"Every heap from {','.join(map(str, minimum.any_heap_from))} upwards completes.",
        confirmation or f"confirmed by running {target.title} at both sizes",
    ]
    if sizing.lifetimes:
        paragraphs.append(
            f"warning: smaller rings reuse memory sooner, and {sizing.lifetimes[0].summary}.\n"
            "At these sizes the results may be wrong: mend what `tmr check` reports first."
        )
    ok = not sizing.doubts and not (options.strict and sizing.lifetimes)
    return Answer(ok, fields, paragraphs)


def _rows(sizing: Sizing) -> list[tuple[object, ...]]:
    rows: list[tuple[object, ...]] = []
    for ring in range(RINGS):
        for name in _PER_RING if sizing.minimum.task_window[ring].scope else ():
            least, ample = (
                getattr(sizes, name)[ring] for sizes in (sizing.minimum, sizing.no_stall)
            )
            rows.append((ring, name, least.size, ample.size, _setter(least) or "the least allowed"))
    least, ample = sizing.minimum.tensormap_pool, sizing.no_stall.tensormap_pool
    rows.append(
        ("all", "tensormap_pool", least.size, ample.size, _setter(least) or "the least allowed")
    )
    return rows


def _setter(need: Need) -> str | None:
    return str(need.scope) if need.scope else None


def _setters(sizes: Sizes) -> dict[str, Any]:
    rings = {name: list(map(_setter, getattr(sizes, name))) for name in _PER_RING}
    return rings | {"tensormap_pool": _setter(sizes.tensormap_pool)}


def _variables(sizes: Sizes) -> str:
    values = sizes.settings()
    return " ".join(f"PTO2_RING_{n.upper()}={','.join(map(str, values[n]))}" for n in _PER_RING)
