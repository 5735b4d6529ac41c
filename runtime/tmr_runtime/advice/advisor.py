"""Decides which advice a run allows, and ranks it."""

from pathlib import PurePath

import attrs

from tmr_runtime.advice.advice import Advice
from tmr_runtime.advice.manual_plan import ManualPlan, NoPlanError, Planner
from tmr_runtime.advice.needless import Needless
from tmr_runtime.advice.redundant import RedundantDeps
from tmr_runtime.advice.study import Study
from tmr_runtime.base.wording import listed
from tmr_runtime.calls.call import Scope, ScopeBegin
from tmr_runtime.findings.report import Report
from tmr_runtime.findings.rules import LIFETIMES
from tmr_runtime.record.recording import Extents, Recording


@attrs.frozen
class Counsel:
    advice: list[Advice]
    plan: ManualPlan | None = None
    withheld: str | None = None  # which advice is not given, and why


def obstacle(recording: Recording, report: Report) -> str | None:
    """Why this run cannot show which edges are needed, if it cannot."""
    if any(finding.kind not in (*LIFETIMES, "uninitialized_read") for finding in report.failing()):
        return "it could rest on a race"
    if recording.cells:
        return "its tasks wait for signals, and could hang if they started in another order"
    return None


def advise(recording: Recording, report: Report, extents: Extents) -> Counsel:
    """For a run that finished."""
    redundant = RedundantDeps(study := Study(recording))
    advice, reason = list(redundant.advice()), obstacle(recording, report)
    if not reason:
        advice += Needless(study, extents, redundant).advice()
    advice.sort(key=lambda each: (-each.saves_time, -each.saves_entries, -each.count))
    return Counsel(advice, withheld=reason and f"no needless edge or INOUT is given: {reason}")


def plan_manual(recording: Recording, report: Report, scopes: list[Scope]) -> Counsel:
    try:
        if reason := obstacle(recording, report):
            raise NoPlanError(reason)
        if any(isinstance(call, ScopeBegin) and call.scope.graph for call in recording.calls):
            raise NoPlanError("recorded graphs have edges of their own")
        planner = Planner(Study(recording), scopes)
    except NoPlanError as error:
        return Counsel([], withheld=f"no plan is given: {error}")
    return Counsel(list(planner.advice()), planner.plan())


def scopes_at(recording: Recording, site: str) -> list[Scope]:
    """The auto scopes that one line opens. Raises ``LookupError`` if it is not just one."""
    by_site: dict[str, list[Scope]] = {}
    for call in recording.calls:
        if isinstance(call, ScopeBegin) and call.scope.site:
            by_site.setdefault(call.scope.site, []).append(call.scope)
    # A site is relative to its import root, so either path may be the longer one.
    wanted = PurePath(site).parts[::-1]
    named = [
        known
        for known in by_site
        if wanted and all(a == b for a, b in zip(PurePath(known).parts[::-1], wanted, strict=False))
    ]
    if len(named := [site] if site in by_site else named) > 1:
        raise LookupError(f"--manual {site} could mean {listed(named, 'or')}")
    if named and (automatic := [scope for scope in by_site[named[0]] if not scope.manual]):
        return automatic
    choices = [known for known, scopes in by_site.items() if not all(s.manual for s in scopes)]
    problem = "that scope is manual already" if named else "no scope opens there in this run"
    hint = (
        f"auto scopes open at {listed(choices, most=12)}" if choices else "no auto scope has a site"
    )
    raise LookupError(f"--manual {site}: {problem}; {hint}")
