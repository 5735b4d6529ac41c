"""``check_all``: many targets and cases, with one result."""

import collections
import os
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Any, TypeVar, get_args

import attrs
import trio

from tmr_actors.analyses.runner import in_new_trio
from tmr_orchestrations.commands.check import check
from tmr_orchestrations.commands.ci.checked import REFUSALS, Checked, CheckStatus, attempt, refused
from tmr_orchestrations.commands.ci.files import CiFiles, refuse_existing, write_starter
from tmr_orchestrations.commands.isolation import in_own_process
from tmr_orchestrations.commands.run import CheckResult
from tmr_orchestrations.scenario import Scenario
from tmr_orchestrations.targets.loading import Target, cases_by_target, may_hold_several
from tmr_orchestrations.targets.options import Options, UsageError
from tmr_orchestrations.targets.searching import find_targets
from tmr_runtime.base.wording import html_table, join_lines, many
from tmr_runtime.findings.report import matches_nothing
from tmr_runtime.formats.files import PathLike

T = TypeVar("T")
R = TypeVar("R")
Planned = tuple[Target, str | None] | Checked  # a target and its case, unless it is refused already

_FOR_ONE_RUN = "log", "report"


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
        return {s.replace(" ", "_"): found[s] for s in get_args(CheckStatus)}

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
    options.pop("building", None)
    options["environ"] = dict(options.get("environ") or {})  # which can be pickled
    chosen = Options(case, profile, **options)
    refuse_existing(write_suppressions)
    found = _search(given, exclude)
    options |= {"shares_assumptions": True, "is_one_of_many": len(found) > 1}
    others = [*found, chosen.suppress, write_suppressions]
    files = CiFiles(others, sarif=sarif, junit=junit)
    suite = _Suite(case, all_cases and not case, jobs, options | {"profile": profile}, given)
    checks = in_new_trio(suite.run, found, progress)
    if not checks:
        raise UsageError(f"there is nothing to check: {'; '.join(suite.notes)}")
    files.write(checks)
    results = [checked.result for checked in checks if checked.result]
    if len(results) == len(checks):
        chosen.refuse_unmatched([result.unmatched_assumptions for result in results])
    if write_suppressions:
        suite.notes.append(write_starter(write_suppressions, chosen, results))
    idle = [set(result.unused_suppressions) for result in results]
    return SuiteResult(checks, sorted(set.intersection(*idle)) if idle else [], suite.notes)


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


@attrs.define
class _Suite:
    case: str | None
    all_cases: bool
    jobs: int
    options: dict[str, Any]
    named: list[Target]  # by the user, unlike those found in folders
    notes: list[str] = attrs.Factory(list)

    async def run(
        self, targets: list[Target | Checked], progress: Callable[[int, int], object] | None
    ) -> list[Checked]:
        plans = [each for some in await self._map(self._plan, targets) for each in some]
        self.notes.sort()
        return await self._map(self._check, plans, progress)

    async def _plan(self, target: Target | Checked) -> list[Planned]:
        if isinstance(target, Checked):
            return [target]
        held: list[tuple[Target, list[str]]] = [(target, [])]
        if isinstance(target, Scenario):
            held = [(target, list(target.cases or ()))]
        elif may_hold_several(name := os.fspath(target)):
            try:
                held = [*(await in_own_process(_cases_by_target, name, self.options)).items()]
            except REFUSALS as error:
                return [refused(target, self.case, error)]
            if not held and name in map(str, self.named):
                held = [(target, [])]  # its check will say what it lacks
            elif not held:
                self.notes.append(f"{name} was left out, as it has no scenario at its top level")
        return [(each, case) for each, cases in held for case in self._wanted(cases)]

    def _wanted(self, cases: list[str]) -> Sequence[str | None]:
        return cases if self.all_cases and cases else [self.case]

    async def _check(self, plan: Planned) -> Checked:
        if isinstance(plan, Checked):
            return plan
        if isinstance(plan[0], Scenario):
            return _check(*plan, self.options)
        try:
            return await in_own_process(_check, *plan, self.options)
        except REFUSALS as error:
            return refused(*plan, error)

    async def _map(
        self,
        function: Callable[[T], Awaitable[R]],
        items: Sequence[T],
        progress: Callable[[int, int], object] | None = None,
    ) -> list[R]:
        waiting, done = enumerate(items), dict[int, R]()

        async def work() -> None:
            for number, item in waiting:
                done[number] = await function(item)
                if progress:
                    progress(len(done), len(items))

        try:
            async with trio.open_nursery() as nursery:
                for _ in range(min(self.jobs, len(items))):
                    nursery.start_soon(work)
        except BaseExceptionGroup as group:  # callers expect Ctrl-C as itself
            raise group.exceptions[0] from None
        return [done[number] for number in range(len(items))]


def _cases_by_target(target: str, options: dict[str, Any]) -> dict[str, list[str]]:
    return cases_by_target(target, Options(None, **options))


def _check(target: Target, case: str | None, options: dict[str, Any]) -> Checked:
    def check_one() -> CheckResult:
        """A suppression that is idle here may be there for another target, so that goes unsaid."""
        result = check(target, case=case, **options)
        idle = {matches_nothing(e) for run in result.programs for e in run.unused_suppressions}
        lines = [line for line in result.summary.split("\n") if line not in idle]
        return attrs.evolve(result, summary="\n".join(lines))

    return attempt(target, case, check_one)
