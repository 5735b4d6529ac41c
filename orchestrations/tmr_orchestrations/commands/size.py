"""``size``: the ring sizes that a program needs."""

from typing import Any

import attrs

from tmr_actors.analyses.pool.batch import in_new_trio
from tmr_actors.analyses.sizing import size_rings
from tmr_orchestrations.commands.results import ending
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
    program, settings = load(target, chosen, check=False, verifies=False)
    result, sizing = in_new_trio(size_rings, program, settings)
    fields = run_fields(program, result)
    if sizing is None:
        reason = "the program fails even with unlimited rings, so it has no sizes"
        return SizeResult(ok=False, summary=f"{ending(program, result)}\n\n{reason}", **fields)
    summary = "\n".join(f"error: {doubt}" for doubt in sizing.doubts)
    summary = summary or f"confirmed by running {program.title} at both sizes"
    if bugs := sizing.lifetimes:
        summary += f"\n\nwarning: smaller rings reuse memory sooner, and {bugs[0].summary}.\n"
        summary += "At these sizes the results may be wrong: mend what `tmr check` reports first."
    set_by = {}
    for name, needs in sizing.needs.items():
        fields[name] = of_each(needs, lambda need: need.size)
        set_by[name] = of_each(needs, lambda need: str(need.scope) if need.scope else None)
    fields |= {"any_heap_from": sizing.any_heap_from, "confirmed": not sizing.doubts}
    ok = not sizing.doubts and not (chosen.strict and bugs)
    return SizeResult(ok=ok, summary=summary, set_by=set_by, lifetimes=bugs, **fields)
