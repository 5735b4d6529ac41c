"""``size``: the ring sizes that a program needs."""

import functools
from typing import Any

import attrs

from tmr_actors.analyses.runner import in_new_trio
from tmr_actors.analyses.sizing import Appetite, Sizing, needs_of, size_rings
from tmr_actors.programs.protocol import Program
from tmr_orchestrations.commands.run import (
    RunResult,
    ending,
    outcome_fields,
    run_fields,
    shared_out,
    together,
    warning_lines,
)
from tmr_orchestrations.targets.loading import Target, load
from tmr_orchestrations.targets.options import Options
from tmr_runtime.base.config import DEVICE_TENSORMAP, RING_SETTINGS, Config
from tmr_runtime.base.wording import html_table, join_lines, one_line
from tmr_runtime.calls.launch import Launch
from tmr_runtime.findings.finding import Finding
from tmr_runtime.findings.groups import root_causes
from tmr_runtime.findings.report import Result
from tmr_runtime.rings.sizing import Need, Sizes, of_each


@attrs.frozen(kw_only=True, repr=False)
class SizeResult(RunResult):
    """What ``size`` returns. It has no sizes if the program fails even with unlimited rings."""

    runtime: str = "tensormap_and_ringbuffer"
    minimum: Sizes[int] | None = None  # at which it completes under every schedule
    safe: Sizes[int] | None = None  # and at which none overwrites anything still in use
    no_stall: Sizes[int] | None = None  # as safe, and the timed run never waits
    set_by: dict[str, Sizes[str | None]] = attrs.Factory(dict)  # the scope behind each size
    any_heap_from: list[int] | None = None  # between the least heap and this, some sizes may fail
    confirmed: bool = False  # that the minimum works
    lifetimes: list[Finding] = attrs.Factory(list)

    def _gist(self) -> list[str]:
        return [*super()._gist(), *(["a lifetime bug"] if self.lifetimes else [])]

    def _repr_html_(self) -> str:
        if not (self.minimum and self.safe and self.no_stall):
            return super()._repr_html_()
        columns = self.minimum, self.safe, self.no_stall
        rows: list[tuple[object, ...]] = [
            (ring, name, *(getattr(sizes, name)[ring] for sizes in columns))
            for ring in range(len(self.minimum.heap))
            for name in RING_SETTINGS
        ]
        rows.append(("all", "tensormap_pool", *(sizes.tensormap_pool for sizes in columns)))
        return html_table(["ring", "setting", "minimum", "safe", "no stall"], rows, self.summary)


def size(
    target: Target, *, case: str | None = None, profile: str | None = None, **options: Any
) -> SizeResult:
    """Work out the ring sizes, as ``tmr size`` does. See ``check`` for the arguments."""
    chosen, chips, appetites = Options(case, profile, **options), [], list[Appetite]()
    for program, settings in load(target, chosen, check=False, verifies=False):
        run, sizing = in_new_trio(size_rings, program, settings)
        whole = _result(program, settings.config, run, sizing, chosen.strict)
        chips.append(shared_out(whole, run, chosen, functools.partial(_own_sizes, sizing)))
        appetites += sizing.appetites.values() if sizing else []
    result = together(chips, chosen)
    if len(appetites) == len(chips) > 1:
        lifetimes = [finding for chip in chips for finding in chip.lifetimes]
        is_confirmed = all(chip.confirmed for chip in chips)
        sizes = _size_fields(needs_of(appetites), appetites)
        is_confirmed &= sizes["minimum"] == sizes["safe"]
        return attrs.evolve(result, confirmed=is_confirmed, lifetimes=lifetimes, **sizes)
    return result


def _own_sizes(sizing: Sizing | None, launch: Launch) -> dict[str, Any]:
    own = [sizing.appetites[launch.number]] if sizing else []
    return _size_fields(needs_of(own), own) if own else {}


def _result(
    program: Program, config: Config, run: Result, sizing: Sizing | None, strict: bool
) -> SizeResult:
    fields: dict[str, Any] = {**run_fields(run, program), "runtime": config.runtime}
    if sizing is None:
        stops = "stops before its end" if run.recording.was_stopped else "fails"
        reason = f"the program {stops} even with unlimited rings, so it has no sizes"
        fields |= outcome_fields(not run.incomplete or run.failure, run.incomplete)
        return SizeResult(summary=f"{ending(program, run)}\n\n{reason}", **fields)
    fields |= _size_fields(sizing.needs, list(sizing.appetites.values()))
    errors = [*_beyond_tensormap(fields["minimum"].tensormap_pool, config), *sizing.doubts]
    lines = [f"error: {error}" for error in errors]
    if not errors:
        title = one_line(program.title)
        ran = f"{title} completes at the safe sizes, and at those with no stall"
        lines = [ran if sizing.overwrite else f"confirmed by running {title} at both sizes"]
    if assumptions := run.recording.assumptions:
        lines[-1] += f", assuming {' and '.join(assumptions)}"
    lines += warning_lines(run)
    if run.incomplete:
        lines.insert(0, "incomplete: these sizes are only for the part of the program that ran")
    fields |= outcome_fields(errors or (strict and sizing.lifetimes), run.incomplete)
    return SizeResult(
        summary="\n\n".join([*_bug(sizing), "\n".join(lines)]),
        confirmed=not (errors or sizing.overwrite or run.incomplete),
        lifetimes=sizing.lifetimes,
        **fields,
    )


def _size_fields(needs: dict[str, Sizes[Need]], appetites: list[Appetite]) -> dict[str, Any]:
    ample = zip(*(appetite.least.any_heap_from() for appetite in appetites), strict=True)
    fields: dict[str, Any] = {"set_by": {}, "any_heap_from": list(map(max, ample))}
    for name, each in needs.items():
        fields[name] = of_each(each, lambda need: need.size)
        fields["set_by"][name] = of_each(each, lambda need: str(need.scope) if need.scope else None)
    return fields


def _bug(sizing: Sizing) -> list[str]:
    """Paragraphs about the first lifetime bug, if there is one."""
    bugs = root_causes(sizing.lifetimes)
    if sizing.overwrite:
        effect = f"at the minimum {sizing.overwrite}"
        advice = "So the minimum can give wrong results: mend the bug, or else use the safe sizes."
    elif bugs:
        effect = bugs[0].findings[0].summary
        advice = "At the sizes below nothing is overwritten, but mend the bug all the same."
    else:
        return []
    lines = [f"warning: smaller rings reuse memory sooner, and {effect}.", advice]
    if len(bugs) > 1:
        lines.append(
            f"This is the first of {len(bugs):,} such bugs; `tmr check` explains them all."
        )
    return [join_lines(lines), *map(str, bugs[:1])]


def _beyond_tensormap(entries: int, config: Config) -> list[str]:
    """Only rules that are not the device's anyway can be given a larger map."""
    is_device = config.profile_name == "device"
    if entries <= max(DEVICE_TENSORMAP, 0 if is_device else config.tensormap_pool):
        return []
    error = (
        f"it needs {entries:,} TensorMap entries, and the device's map is fixed at "
        f"{DEVICE_TENSORMAP:,}, so no ring sizes can help (code 11)\n"
        "  fix    split the work into smaller scopes, pass fewer views, or use a manual scope"
    )
    if config.track_readers:
        error += "\n  note   readers take entries here, but not under --profile device"
    return [error]
