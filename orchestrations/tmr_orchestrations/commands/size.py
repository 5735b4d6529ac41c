"""``size``: the ring sizes that a program needs."""

from typing import Any

import attrs

from tmr_actors.analyses.pool.batch import in_new_trio
from tmr_actors.analyses.sizing import size_rings
from tmr_actors.emulator import Settings
from tmr_actors.programs.protocol import Program
from tmr_orchestrations.commands.results import ending, together
from tmr_orchestrations.commands.run import RunResult, run_fields
from tmr_orchestrations.targets.loading import Target, load
from tmr_orchestrations.targets.options import Options
from tmr_runtime.findings.finding import Finding
from tmr_runtime.rings.sizing import Sizes, of_each


@attrs.frozen(kw_only=True)
class SizeResult(RunResult):
    """What ``size`` returns. It has no sizes if the program fails even with unlimited rings."""

    minimum: Sizes[int] | None = None  # at which it completes under every schedule
    no_stall: Sizes[int] | None = None  # at which the timed run never waits
    set_by: dict[str, Sizes[str | None]] = attrs.Factory(dict)  # the scope behind each size
    any_heap_from: list[int] | None = None  # between the least heap and this, some sizes may fail
    confirmed: bool = False
    lifetimes: list[Finding] = attrs.Factory(list)


def size(
    target: Target, *, case: str | None = None, profile: str | None = None, **options: Any
) -> SizeResult:
    """Work out the ring sizes, as ``tmr size`` does. See ``check`` for the arguments."""
    chosen = Options(case, profile, **options)
    runs = load(target, chosen, check=False, verifies=False)
    chips = [_size(*each, chosen.strict) for each in runs]
    result = together(chips)
    if len(chips) > 1 and all(chip.minimum for chip in chips):
        safe = list(map(max, *(chip.any_heap_from or [] for chip in chips)))
        least, ample = (_for_all(chips, name, safe) for name in ("minimum", "no_stall"))
        return attrs.evolve(result, minimum=least, no_stall=ample, any_heap_from=safe)
    return result


def _for_all(chips: list[SizeResult], name: str, safe_heaps: list[int]) -> Sizes[int]:
    """Sizes that serve every chip. Where their heaps differ, the largest might not serve them."""
    each = [getattr(chip, name) for chip in chips]
    by_ring = zip(safe_heaps, *(sizes.heap for sizes in each), strict=True)
    return Sizes(
        list(map(max, *(sizes.task_window for sizes in each))),
        [max(safe, *heaps) if len(set(heaps)) > 1 else heaps[0] for safe, *heaps in by_ring],
        list(map(max, *(sizes.dep_pool for sizes in each))),
        max(sizes.tensormap_pool for sizes in each),
    )


def _size(program: Program, settings: Settings, strict: bool) -> SizeResult:
    result, sizing = in_new_trio(size_rings, program, settings)
    fields = run_fields(result)
    if sizing is None:
        stops = "stops before its end" if result.recording.incomplete else "fails"
        reason = f"the program {stops} even with unlimited rings, so it has no sizes"
        return SizeResult(ok=False, summary=f"{ending(program, result)}\n\n{reason}", **fields)
    summary = "\n".join(f"error: {doubt}" for doubt in sizing.doubts)
    summary = summary or f"confirmed by running {program.title} at both sizes"
    if assumptions := result.recording.assumptions:
        summary += f", assuming {' and '.join(assumptions)}"
    if bugs := sizing.lifetimes:
        summary += f"\n\nwarning: smaller rings reuse memory sooner, and {bugs[0].summary}.\n"
        summary += "At these sizes the results may be wrong: mend what `tmr check` reports first."
    set_by = {}
    for name, needs in sizing.needs.items():
        fields[name] = of_each(needs, lambda need: need.size)
        set_by[name] = of_each(needs, lambda need: str(need.scope) if need.scope else None)
    fields |= {"any_heap_from": sizing.any_heap_from, "confirmed": not sizing.doubts}
    ok = not sizing.doubts and not (strict and bugs)
    return SizeResult(ok=ok, summary=summary, set_by=set_by, lifetimes=bugs, **fields)
