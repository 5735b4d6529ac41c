"""``check_all``: many targets and cases, with one result."""

import collections
import os
import re
from collections.abc import Awaitable, Callable, Iterable, Sequence
from concurrent.futures import Executor
from typing import Any, TypeVar, get_args

import attrs
import trio

from tmr_actors.analyses.runner import in_new_trio
from tmr_orchestrations.commands.budget import out_of_time, portable, require_budget
from tmr_orchestrations.commands.check import check
from tmr_orchestrations.commands.ci.checked import REFUSALS, Checked, CheckStatus, attempt, refused
from tmr_orchestrations.commands.ci.files import CiFiles, refuse_existing, write_starter
from tmr_orchestrations.commands.ci.known import Known
from tmr_orchestrations.commands.isolation import OutOfTime, in_own_process
from tmr_orchestrations.commands.run import CheckResult
from tmr_orchestrations.scenario import Scenario
from tmr_orchestrations.targets.loading import (
    Target,
    cases_by_target,
    file_of,
    may_hold_several,
    name_of,
)
from tmr_orchestrations.targets.options import Options, OtherPlatform, UsageError
from tmr_orchestrations.targets.overrides import Override, applies, patterns, settings_for
from tmr_orchestrations.targets.searching import find_targets
from tmr_runtime.base.wording import html_table, join_lines, listed, many
from tmr_runtime.checks.checker import Doing
from tmr_runtime.findings.report import matches_nothing
from tmr_runtime.formats.files import PathLike

T = TypeVar("T")
R = TypeVar("R")
Planned = tuple[Target, str | None] | Checked  # a target and its case, unless it is refused already

_FOR_ONE_RUN = "log", "report"
_CHECKING, _ALL = "checks done", slice(None)


@attrs.frozen(repr=False)
class SuiteResult:
    """What ``check_all`` returns. Its ``checks`` are in order, however many jobs made them."""

    checks: list[Checked]
    unused_suppressions: list[str]  # those that match nothing in any of them
    notes: list[str] = attrs.Factory(list)

    @property
    def ok(self) -> bool:
        return all(checked.ok for checked in self.checks)

    @property
    def counts(self) -> dict[str, int]:
        found = collections.Counter(checked.status for checked in self.checks)
        statuses = [s for s in get_args(CheckStatus) if found[s] or s != "accepted"]
        return {status.replace(" ", "_"): found[status] for status in statuses}

    @property
    def is_refused(self) -> bool:
        """Whether some target or kernel could not be built, for which the command exits with 2."""
        return any(checked.is_refused for checked in self.checks)

    @property
    def summary(self) -> str:
        idle = map(matches_nothing, self.unused_suppressions)
        return join_lines([*idle, *self.notes, self._totals()])

    def to_json(self) -> dict[str, Any]:
        """The object that the command prints with ``--json``."""
        fields = {"ok": self.ok, "counts": self.counts, "notes": self.notes}
        checks = [checked.to_json() for checked in self.checks]
        return fields | {"unused_suppressions": self.unused_suppressions, "checks": checks}

    def __str__(self) -> str:
        rows = (f"{c.status:11}  {c.title}: {c.verdict}" for c in self.checks)
        return f"{join_lines(rows)}\n{self.summary}"

    def __repr__(self) -> str:
        return f"<SuiteResult {self._totals()}>"

    def _repr_html_(self) -> str:
        rows = [(c.status, c.target, c.case, c.verdict) for c in self.checks]
        return html_table(["status", "target", "case", "verdict"], rows, self.summary)

    def _totals(self) -> str:
        parts = [f"{n:,} {status.replace('_', ' ')}" for status, n in self.counts.items() if n]
        return f"{many(len(self.checks), 'check')}: {', '.join(parts)}"


def check_all(
    targets: Target | Iterable[Target] = (),
    *,
    case: str | None = None,
    profile: str | None = None,
    all_cases: bool = False,
    exclude: Sequence[str] = (),
    jobs: int = 1,
    executor: Executor | None = None,
    shard: str | tuple[int, int] | None = None,
    overrides: Sequence[Override] = (),
    sarif: PathLike | None = None,
    junit: PathLike | None = None,
    write_suppressions: PathLike | None = None,
    progress: Callable[[int, int], object] | None = None,
    **options: Any,
) -> SuiteResult:
    """Check each target, and those in each folder, as ``tmr check`` does with several.

    Each check has a process of its own, except that of a ``Scenario`` object. A target that cannot
    be checked is reported in the result, and does not stop the rest.

    Args:
        all_cases: check every case, unless ``case`` names one.
        exclude: as for ``find_targets``.
        jobs: how many checks may run at once.
        executor: runs them all, in place of ``jobs``. Its workers must see the same files.
        shard: ``"I/N"``, to make only part I of N, from 1. The parts together are all the checks.
        overrides: each has keywords for the targets that its patterns under ``match`` name.
        progress: called with how many checks have ended, and of how many.
        options: the rest are as for ``check``.

    Raises:
        UsageError, FormatError: there is no target, or an option or its file cannot be used.
        OSError: a file cannot be written.
    """
    given = [targets] if isinstance(targets, Scenario | str | os.PathLike) else list(targets)
    if not given:
        raise UsageError("name a target or a folder, or set `targets` in [tool.tmr]")
    if type(jobs) is not int or jobs < 1:
        raise UsageError(f"--jobs must be at least 1, not {jobs!r}")
    for name in _FOR_ONE_RUN:
        if options.pop(name, None):
            raise UsageError(f"--{name} records one run: give it one target and one case")
    doing, options = options.get("doing"), portable(options) | {"profile": profile}
    for settings in options, *overrides:
        require_budget(settings.get("time_budget"), given)
    chosen = _options(options | {"case": case})
    if write_suppressions and shard:
        raise UsageError("--write-suppressions needs all the checks, so it takes no --shard")
    refuse_existing(write_suppressions)
    part, found = _part(shard), _search(given, exclude)
    options |= {"shares_assumptions": True, "is_one_of_many": len(found) > 1}
    files = CiFiles([*found, chosen.suppress, write_suppressions], sarif=sarif, junit=junit)
    where = _Workers(jobs, executor, doing, progress)
    suite = _Suite(case, all_cases, options, overrides, given, Known(chosen), where)
    checks = in_new_trio(suite.run, found, part)
    if not (checks or shard):
        raise UsageError(f"there is nothing to check: {'; '.join(suite.notes)}")
    files.write(checks)
    results = [checked.result for checked in checks if checked.result]
    if len(results) == len(checks) and not shard:
        chosen.refuse_unmatched([result.unmatched_assumptions for result in results])
    if write_suppressions:
        suite.notes.append(write_starter(write_suppressions, chosen, results, checks))
    idle = [set(result.unused_suppressions) for result in results]
    unused = [*sorted(set.intersection(*idle) if idle else ()), *suite.known.unused]
    return SuiteResult(checks, [] if shard else unused, suite.notes)


def _part(shard: str | tuple[int, int] | None) -> slice:
    text = "/".join(map(str, shard)) if isinstance(shard, tuple) else shard or "1/1"
    found = re.fullmatch(r"\s*([0-9]{1,9})\s*/\s*([0-9]{1,9})\s*", text)
    if not (found and 1 <= int(found[1]) <= int(found[2])):
        raise UsageError(f"--shard takes I/N with I from 1 to N, as in 2/4, not {text!r}")
    return slice(int(found[1]) - 1, None, int(found[2]))


def _options(settings: dict[str, Any]) -> Options:
    others = {name: value for name, value in settings.items() if name != "time_budget"}
    return Options(others.pop("case", None), **others)


def _search(given: list[Target], exclude: Sequence[str]) -> list[Target | Checked]:
    """A file that is named twice, or also lies in a named folder, is taken once."""
    found: dict[object, Target | Checked] = {}
    for target in given:
        if isinstance(target, Scenario):
            found[id(target)] = target
            continue
        try:
            for name in find_targets(target, exclude):
                found.setdefault(os.path.realpath(name) if os.path.lexists(name) else name, name)
        except REFUSALS as error:
            found[target] = refused(target, None, error)
    return list(found.values())


@attrs.frozen
class _Workers:
    jobs: int
    executor: Executor | None
    doing: Doing | None
    progress: Callable[[int, int], object] | None

    async def map(
        self, function: Callable[[T], Awaitable[R]], items: Sequence[T], what: str
    ) -> list[R]:
        waiting, done = enumerate(items), dict[int, R]()

        async def work() -> None:
            for number, item in waiting:
                if self.doing:
                    self.doing(what, len(done), len(items))
                done[number] = await function(item)
                if self.progress and what == _CHECKING:
                    self.progress(len(done), len(items))

        try:
            async with trio.open_nursery() as nursery:
                for _ in items if self.executor else items[: self.jobs]:
                    nursery.start_soon(work)
        except BaseExceptionGroup as group:  # callers expect Ctrl-C as itself
            raise group.exceptions[0] from None
        return [done[number] for number in range(len(items))]


@attrs.define
class _Suite:
    case: str | None
    all_cases: bool
    options: dict[str, Any]
    overrides: Sequence[Override]
    named: list[Target]  # by the user, unlike those found in folders
    known: Known
    workers: _Workers
    notes: list[str] = attrs.Factory(list)

    async def run(self, targets: list[Target | Checked], part: slice) -> list[Checked]:
        """Planning is slow too, so shards share out whole files, where there are enough."""
        by_file, by_check = (part, _ALL) if len(targets) >= part.step else (_ALL, part)
        planned = await self.workers.map(self._plan, targets[by_file], "targets read")
        plans = [each for some in planned for each in some][by_check]
        checks = await self.workers.map(self._check, plans, _CHECKING)
        kept = [checked for checked in checks if not isinstance(checked.error, OtherPlatform)]
        self.notes.sort()
        if left_out := len(checks) - len(kept):
            self.notes.append(f"left out, as for another platform: {many(left_out, 'target')}")
        for override in self.overrides if part.step == 1 else ():
            if not any(applies(override, checked.target) for checked in checks):
                self.notes.append(
                    f"the override for {listed(patterns(override))} matches no target"
                )
        return [self.known.applied_to(checked) for checked in kept]

    def _settings(self, target: Target) -> dict[str, Any]:
        own = {} if isinstance(target, Scenario) else settings_for(str(target), self.overrides)
        return self.options | own | ({"case": self.case} if self.case else {})

    async def _plan(self, target: Target | Checked) -> list[Planned]:
        if isinstance(target, Checked):
            return [target]
        held: list[tuple[Target, list[str]]] = [(target, [])]
        if isinstance(target, Scenario):
            held = [(target, list(target.cases or ()))]
        elif may_hold_several(name := os.fspath(target)):
            listing = _cases_by_target, name, self._settings(name)
            try:
                held = [*(await in_own_process(*listing, executor=self.workers.executor)).items()]
            except REFUSALS as error:
                return [refused(target, self.case, error)]
            if not held and name in map(str, self.named):
                held = [(target, [])]  # its check will say what it lacks
            elif not held:
                self.notes.append(f"{name} was left out, as it has no scenario at its top level")
        return [(each, case) for each, cases in held for case in self._wanted(each, cases)]

    def _wanted(self, target: Target, cases: list[str]) -> Sequence[str | None]:
        case = self._settings(target).get("case")
        return cases if self.all_cases and cases and not case else [case]

    async def _check(self, plan: Planned) -> Checked:
        if isinstance(plan, Checked):
            return plan
        if checked := self.known.left_out(*plan):
            return checked
        (target, case), settings = plan, self._settings(plan[0])
        seconds, _ = settings.pop("time_budget", None), settings.pop("case", None)
        if isinstance(target, Scenario):
            return _check(target, case, settings)
        try:
            where = {"seconds": seconds, "executor": self.workers.executor}
            return await in_own_process(_check, target, case, settings, **where)
        except OutOfTime:
            result = out_of_time(seconds, settings["profile"])
            return Checked(name_of(target), case, result, None, file_of(target), seconds)
        except REFUSALS as error:
            return refused(target, case, error)


def _cases_by_target(target: str, settings: dict[str, Any]) -> dict[str, list[str]]:
    return cases_by_target(target, _options(settings))


def _check(target: Target, case: str | None, options: dict[str, Any]) -> Checked:
    def check_one() -> CheckResult:
        """A suppression that is idle here may be there for another target, so that goes unsaid."""
        result = check(target, case=case, **options)
        idle = {matches_nothing(e) for run in result.programs for e in run.unused_suppressions}
        lines = [line for line in result.summary.split("\n") if line not in idle]
        return attrs.evolve(result, summary="\n".join(lines))

    return attempt(target, case, check_one)
