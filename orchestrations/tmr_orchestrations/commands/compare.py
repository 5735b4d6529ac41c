"""``compare``: one program under two configurations, or two programs under one."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import attrs

from tmr_actors.analyses.runner import in_new_trio
from tmr_actors.analyses.sizing import Weighing, weigh
from tmr_actors.programs.protocol import Program
from tmr_orchestrations.commands.run import CommandResult, ending, one_launch_note
from tmr_orchestrations.targets.loading import Target, load_one
from tmr_orchestrations.targets.options import Options, UsageError
from tmr_runtime.base.config import PROFILES, Config
from tmr_runtime.base.wording import join_lines, listed, many, one_line
from tmr_runtime.calls.call import ScopeBegin
from tmr_runtime.edges.differences import Difference, EdgeKind, IncomparableError, difference
from tmr_runtime.findings.finding import Finding, origin_of
from tmr_runtime.record.stats import Stats
from tmr_runtime.rings.sizing import Sizes

_One = Target | Config | Mapping[str, Any]
Against = _One | Sequence[_One]

_SETTINGS = ("case", "profile", *attrs.fields_dict(Config))


def second_side(against: Against, other: Target | None) -> dict[str, Any]:
    """The keywords that differ from the first side's. One of them may be ``target``."""
    changes: dict[str, Any] = {} if other is None else {"target": other}
    if isinstance(against, str) or not isinstance(against, Sequence):
        against = [against]
    for each in against:
        if twice := changes.keys() & (more := _changes(each)):
            raise UsageError(f"the second side is given more than one {min(twice)}")
        changes |= more
    if unknown := changes.keys() - {"target", *_SETTINGS}:
        raise UsageError(f"--against can set {listed(_SETTINGS, 'or', 20)}, not {min(unknown)!r}")
    if not changes:
        raise UsageError("give a second target, or --against and a profile or a NAME=VALUE")
    return changes


def _changes(item: _One) -> dict[str, Any]:
    if isinstance(item, Config):
        return attrs.asdict(item)
    if isinstance(item, Mapping):
        return dict(item)
    if isinstance(item, str) and item in PROFILES:
        return {"profile": item}
    if isinstance(item, str) and re.match(r"[-\w ]+=", item):
        name, _, value = (part.strip() for part in item.partition("="))
        name = name.lstrip("-").replace("-", "_")
        return {name: value if name == "case" else _value(value)}
    return {"target": item}


def _value(text: str) -> Any:
    is_number = text.isdecimal() and len(text) < 20
    return int(text) if is_number else {"true": True, "false": False}.get(text.lower(), text)


@attrs.frozen
class Figures:
    """One side of a comparison. What it could not measure is ``None``."""

    title: str
    profile: str
    error: Exception | None  # that ended its run
    verified: bool | None
    verdict: str | None
    edges: int | None  # as if nothing retired
    stats: Stats | None
    minimum: Sizes[int] | None


@attrs.frozen(kw_only=True)
class CompareResult(CommandResult):
    """What ``compare`` returns. Each change is from ``a`` to ``b``."""

    a: Figures
    b: Figures
    edges_added: int | None = None
    edges_removed: int | None = None
    by_hazard: list[dict[str, Any]] = attrs.Factory(list)  # hazard, added, removed
    by_kernels: list[dict[str, Any]] = attrs.Factory(list)  # first, second, added, removed
    findings_added: list[Finding] = attrs.Factory(list)
    findings_removed: list[Finding] = attrs.Factory(list)
    rejected: list[dict[str, Any]] = attrs.Factory(list)  # side, call, site, message


def compare(
    target: Target,
    other: Target | None = None,
    *,
    against: Against = (),
    case: str | None = None,
    profile: str | None = None,
    **options: Any,
) -> CompareResult:
    """Weigh a change, as ``tmr compare`` does. See ``check`` for the other arguments.

    Args:
        other: a second target, to run under the first one's rules.
        against: what differs on the second side. It is a profile, a ``Config``, a target, a dict of
            options such as ``{"track_readers": False}`` or ``{"case": "fixed"}``, or a list.

    Raises:
        UsageError: the two cannot be compared, such as when they have no kernel in common.
    """
    changes = second_side(against, other)
    rival, chosen = changes.pop("target", target), Options(case, profile, **options)
    first, settings, notes = load_one(target, chosen)
    keywords = {"case": case, "profile": profile, **options, "log": None}
    rules = {name: getattr(settings.config, name) for name in PROFILES["default"]}
    keywords |= dict.fromkeys(rules) if "profile" in changes else rules
    second, other_settings, other_notes = load_one(rival, theirs := Options(**keywords | changes))
    a = in_new_trio(weigh, first, settings, chosen.pick)
    b = in_new_trio(weigh, second, other_settings, theirs.pick)
    notes += one_launch_note(a.run, chosen)
    found, fields = None, dict[str, Any]()
    if a.recording and b.recording:
        try:
            found = difference([(r.calls, r.config) for r in (a.recording, b.recording)])
        except IncomparableError as error:
            raise UsageError(
                f"{first.title} and {second.title} cannot be compared: {error}"
            ) from None
        fields = _edge_fields(found) | _finding_fields(a, b, rival is target)
    endings = [f"{name}: {ending(p, w.run)}" for name, p, w in [("A", first, a), ("B", second, b)]]
    notes = [*_caveats(a, b, found), *dict.fromkeys(notes + other_notes)]
    is_failing = chosen.strict and bool(fields.get("findings_added"))
    return CompareResult(
        ok=not (a.run.error or b.run.error or is_failing),
        profile=settings.config.profile_name,
        error=a.run.error or b.run.error,
        summary="\n".join([*endings, join_lines(notes)]).rstrip(),
        a=_figures(first, a, found.edges[0] if found else None),
        b=_figures(second, b, found.edges[1] if found else None),
        rejected=[*_rejected("a", a), *_rejected("b", b)],
        **fields,
    )


def _figures(program: Program, side: Weighing, edges: int | None) -> Figures:
    run, verdict = side.run, side.report.verdict if side.report else None
    verified = not run.mismatch if run.was_compared else None
    title, profile = one_line(program.title), run.recording.config.profile_name
    stats = None if run.error else run.stats
    return Figures(title, profile, run.error, verified, verdict, edges, stats, side.minimum)


def _edge_fields(found: Difference) -> dict[str, Any]:
    def totals(names: list[str], of: Callable[[EdgeKind], tuple[str, ...]]) -> list[dict[str, Any]]:
        rows: dict[tuple[str, ...], dict[str, Any]] = {}
        for change, counts in ("added", found.added), ("removed", found.removed):
            for kind, count in counts.items():
                row = dict(zip(names, of(kind), strict=True), added=0, removed=0)
                rows.setdefault(of(kind), row)[change] += count
        return sorted(rows.values(), key=lambda row: -row["added"] - row["removed"])

    return {
        "edges_added": found.added.total(),
        "edges_removed": found.removed.total(),
        "by_hazard": totals(["hazard"], lambda kind: kind[:1]),
        "by_kernels": totals(["first", "second"], lambda kind: kind[1:]),
    }


def _finding_fields(a: Weighing, b: Weighing, is_one_target: bool) -> dict[str, Any]:
    def key(finding: Finding) -> object:
        sides = finding.first, finding.second
        origins = (origin_of(side) if is_one_target else side.kernel for side in sides)
        return finding.kind, finding.severity, *origins

    before, after = (side.report.findings if side.report else [] for side in (a, b))
    old, new = set(map(key, before)), set(map(key, after))
    return {
        "findings_added": [finding for finding in after if key(finding) not in old],
        "findings_removed": [finding for finding in before if key(finding) not in new],
    }


def _rejected(name: str, side: Weighing) -> list[dict[str, Any]]:
    rows = []
    for call, error in side.rejected:
        who = f"scope {call.scope.number}" if isinstance(call, ScopeBegin) else call.name
        rows.append({"side": name, "call": who, "site": error.site, "message": error.message})
    return rows


def _caveats(a: Weighing, b: Weighing, found: Difference | None) -> list[str]:
    notes = []
    for name, side, unmatched in zip(
        "AB", (a, b), found.unmatched if found else (0, 0), strict=True
    ):
        if side.rejected:
            calls = many(len(side.rejected), "call")
            notes.append(f"the graphs cannot be compared, since {name}'s rules reject {calls}")
        elif not side.recording:
            notes.append(f"the graphs cannot be compared, since {name} does not reach its end")
        elif side.run.error:
            notes.append(f"{name}'s edges, findings and sizes are from a run with unlimited rings")
        if unmatched:
            notes.append(f"only {name} has {many(unmatched, 'task')}, whose edges count as changes")
    return notes
