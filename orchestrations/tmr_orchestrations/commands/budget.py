"""A check's time budget. Only a process can be stopped anywhere, so such a check has its own."""

from collections.abc import Iterable, Mapping
from typing import Any

from tmr_orchestrations.commands.run import CheckResult, outcome_fields
from tmr_orchestrations.scenario import Scenario
from tmr_orchestrations.targets.options import UsageError
from tmr_runtime.base.errors import Gap

_CALLBACKS = "progress", "building", "doing"


def require_budget(seconds: float | None, targets: Iterable[object]) -> None:
    if seconds is not None and not seconds > 0:
        raise UsageError(f"--time-budget must be > 0, not {seconds}")
    if seconds and any(isinstance(target, Scenario) for target in targets):
        raise UsageError("a Scenario object cannot have a time budget: give its file instead")


def portable(options: Mapping[str, Any]) -> dict[str, Any]:
    """Those that can go to another process."""
    kept = {name: value for name, value in options.items() if name not in _CALLBACKS}
    return kept | {"environ": dict(options.get("environ") or {})}


def out_of_time(seconds: float, profile: str | None) -> CheckResult:
    gap = Gap(
        cause="out_of_time",
        what="anything of this program",
        why=f"the check was stopped after its budget of {seconds:g} s",
        fix="raise --time-budget, or pick a smaller case; what was compiled so far is kept",
    )
    verdict = f"incomplete: stopped after {seconds:g} s"
    return CheckResult(
        **outcome_fields(False, [gap]),
        profile=profile or "",
        summary=f"{verdict}\n\n{gap}",
        tasks=0,
        findings=[],
        silenced=[],
        accepted=[],
        unused_suppressions=[],
        verdict=verdict,
        not_checked=[gap.brief],
        tasks_checked={"observed": 0, "declared": 0},
    )
