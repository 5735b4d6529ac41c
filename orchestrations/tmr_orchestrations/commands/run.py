"""``run``, and what the results of all commands share: their fields are the JSON's."""

from collections.abc import Callable
from typing import Any, TypeVar, get_args

import attrs
import msgspec

from tmr_actors.analyses.exploration import Failure
from tmr_actors.analyses.runner import in_new_trio
from tmr_actors.emulator import Settings, execute
from tmr_actors.programs.protocol import Program
from tmr_orchestrations.targets.loading import Target, load
from tmr_orchestrations.targets.options import Options
from tmr_runtime.base.errors import Gap, Gaps, distinct, paragraphs
from tmr_runtime.base.wording import as_paragraph, html_table, join_lines, many, one_line, shortened
from tmr_runtime.calls.launch import Launch
from tmr_runtime.findings.finding import Finding, Findings, error_fields, explain, finding_fields
from tmr_runtime.findings.groups import RootCause, root_causes
from tmr_runtime.findings.report import Result, Status
from tmr_runtime.formats.deps.reading import DeviceGraph
from tmr_runtime.record.stats import Stats, of_nothing


@attrs.frozen(kw_only=True, repr=False)
class CommandResult:
    ok: bool  # whether the command would exit with status 0
    profile: str
    error: Exception | None = None  # that ended the run
    chips: list[Any] = attrs.Factory(list)  # with several launches, each one's share of the result
    summary: str = attrs.field(repr=False)  # the closing lines that the command prints

    def to_json(self) -> dict[str, Any]:
        """The object that the command prints with ``--json``."""
        return dict(_plain(self))

    def __str__(self) -> str:
        return self.summary

    def __repr__(self) -> str:
        words = ["ok" if self.ok else "not ok", *self._gist()]
        return f"<{type(self).__name__} {shortened(', '.join(words), 120)}>"

    def _repr_html_(self) -> str:
        fields = self.to_json().items()
        rows = [(name, value) for name, value in fields if isinstance(value, int | str)]
        return html_table([], rows, self.summary)

    def _gist(self) -> list[str]:
        """The few words of its repr."""
        return [error_fields(self.error)["name"]] if self.error else []


@attrs.frozen(kw_only=True, repr=False)
class RunResult(CommandResult):
    """What ``run`` returns. The other commands that run a target add to it."""

    status: Status
    tasks: int
    incomplete: list[Gap] = attrs.Factory(list)  # the causes that keep it from being complete
    verified: bool | None = None  # None if there was nothing to compare with, or the run failed
    mismatch: str | None = None
    findings: list[Finding] | None = None  # None, as races were not checked
    schedule: str | None = None
    unkept_holds: list[str] = attrs.Factory(list)
    stats: Stats | None = None
    assumptions: list[str] = attrs.Factory(list)
    warnings: list[str] = attrs.Factory(list)  # what the device would not take

    missing_inputs: list[str] = attrs.Factory(list)  # those whose values it needed
    launch: int | None = None  # these two only for one launch's share
    chip: int | None = None

    doubtful_inputs: list[str] = attrs.field(factory=list, repr=False)  # that it may need next
    unmatched_assumptions: list[str] = attrs.field(factory=list, repr=False)

    @property
    def programs(self) -> list[Any]:
        """The results of its independent programs, which most targets have just one of."""
        return self.chips if self.chips and self.chips[0].launch is None else [self]

    @property
    def lacks_kernels(self) -> bool:
        """Whether some kernel does not compile, for which the command exits with status 2."""
        return any(gap.cause == "not_compiled" for gap in self.incomplete)

    def _gist(self) -> list[str]:
        words = [many(self.tasks, "task"), *super()._gist()]
        return [*words, "wrong result"] if self.mismatch else words


@attrs.frozen(kw_only=True, repr=False)
class CheckResult(RunResult):
    """What ``check`` returns. It prints as every finding in full, and then the verdict."""

    findings: list[Finding] = attrs.field(converter=Findings)
    root_causes: list[RootCause] = attrs.field(init=False)  # the same findings, by their fix
    silenced: list[Finding]
    accepted: list[Gap]  # the gaps that the suppression file matched
    unused_suppressions: list[str]
    verdict: str
    not_checked: list[str]
    tasks_checked: dict[str, int]  # how many as ``observed``, and how many as ``declared``
    failures: list[Failure] = attrs.Factory(list)
    reads_without_writer: int | None = None  # only for a deps.json
    device_graph: DeviceGraph | None = None  # only for a PyPTO folder that has one

    @root_causes.default
    def _root_causes(self) -> list[RootCause]:
        return root_causes(self.findings)

    def __str__(self) -> str:
        return "\n\n".join(filter(None, [self.headline, *map(str, self.findings), self.summary]))

    @property
    def headline(self) -> str:
        """What must be read before any warnings, since they are not why the check did not pass."""
        is_hidden = self.status == "incomplete" and self.findings
        return "incomplete: the causes follow the warnings" if is_hidden else ""

    def _gist(self) -> list[str]:
        return [*super()._gist(), self.verdict]

    def _repr_html_(self) -> str:
        if not self.findings:
            return super()._repr_html_()
        return Findings(self.findings).as_html(self.summary)


def ending(program: Program, result: Result) -> str:
    """How one run ended, with the cause and the replay if it failed."""
    lines = [f"this program did not allow the hold: {hold}" for hold in result.unkept_holds]
    if failure := result.failure:
        kind = "error" if result.error else "wrong result"
        lines.append(as_paragraph(f"{kind}: {explain(failure)}"))
        if result.schedule != "live":
            lines.append(f"  replay --schedule {result.schedule}")
    if result.incomplete and not failure:  # which must be the first thing that is read
        return "\n".join([status(program, result), *lines, *warning_lines(result)])
    return "\n".join([*lines, *warning_lines(result), status(program, result)])


def warning_lines(result: Result) -> list[str]:
    return [one_line(f"warning: {warning}") for warning in result.warnings]


def status(program: Program, result: Result) -> str:
    """How one run ended, in a line."""
    recording = result.recording
    if result.incomplete and not result.failure:
        verdict = "incomplete"
    elif result.error:
        verdict = "stopped early" if recording.was_stopped else "failed"
    elif result.was_compared:
        verdict = "failed verification" if result.mismatch else "verified"
    elif recording.skips_reference:
        verdict = "finished, but too large to be compared"
    elif program.has_reference:
        verdict = "finished, but not compared, as some results were never computed"
    else:
        verdict = "finished, with no reference to compare"
    size, profile = many(result.stats.tasks, "task"), recording.config.profile_name
    if len(launches := on_chips(result)) > 1:
        chips = many(len({launch.chip for launch in launches}), "chip")
        size += f" in {len(launches):,} launches on {chips}"
    line = f"{verdict}: {program.title}, {size}, profile {profile}"
    if recording.assumptions and not result.report:  # whose verdict would say so
        line += f", assuming {' and '.join(recording.assumptions)}"
    return one_line(line)


def on_chips(result: Result) -> list[Launch]:
    """Its launches, as ``--chip`` counts them."""
    return [launch for launch in result.recording.launches if launch.chip is not None]


def one_launch_note(result: Result, options: Options) -> list[str]:
    """For a command that looks at only one."""
    launches = on_chips(result)
    return [f"this is {options.pick(launches)}; --chip N picks another"] if launches[1:] else []


def _plain(value: Any) -> Any:
    """A field with ``repr=False`` is left out."""
    if isinstance(value, Finding | Exception):
        return finding_fields(value) if isinstance(value, Finding) else error_fields(value)
    if isinstance(value, Gap):
        return msgspec.structs.asdict(value)
    if attrs.has(type(value)):
        value = attrs.asdict(value, recurse=False, filter=lambda field, _: bool(field.repr))
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return list(map(_plain, value)) if isinstance(value, list | tuple) else value


_HOW_TO_SUPPLY = (
    "Save each as NAME.pt or NAME.npy, and pass --data FOLDER;",
    "or give all its elements one with --assume NAME=VALUE.",
)
_HOW_TO_ACCEPT = (
    "To accept a cause on purpose: `tmr check --write-suppressions FILE`, and then --suppress FILE."
)


def run(
    target: Target, *, case: str | None = None, profile: str | None = None, **options: Any
) -> RunResult:
    """Run ``target`` once and verify it, as ``tmr run`` does. See ``check`` for the arguments."""
    chosen = Options(case, profile, **options)
    return together(
        [_run(*each, chosen) for each in load(target, chosen, check=False, reruns=False)], chosen
    )


R = TypeVar("R", bound=RunResult)


def shared_out(
    whole: R,
    run: Result,
    options: Options,
    own: Callable[[Launch], dict[str, Any]] = lambda launch: {},
) -> R:
    """``whole`` with each launch's share in ``chips``, or just the share that ``--chip`` names.

    A share has the fields that are its launch's ``own``. What concerns the whole run is in each.
    """
    launches = on_chips(run)
    if len(launches) < 2:
        options.pick([whole])
        return whole
    shares = []
    for launch in launches:
        stats = run.stats_by_launch.get(launch.number) or of_nothing(run.recording.config)
        fields: dict[str, Any] = {"launch": launch.number, "chip": launch.chip, "stats": stats}
        fields |= {"tasks": stats.tasks, "summary": whole.summary} | own(launch)
        heading = one_line(f"this is the share of {launch}, in:")
        fields["summary"] = f"{heading}\n{fields['summary']}"
        shares.append(attrs.evolve(whole, **fields))
    return attrs.evolve(whole, chips=shares) if options.chip is None else options.pick(shares)


def together(chips: list[R], options: Options) -> R:
    """One result for independent programs: the first of the worst, with all their gaps.

    Raises:
        UsageError: an assumed value is for a tensor that no chip has.
    """
    lacked = options.refuse_unmatched([chip.unmatched_assumptions for chip in chips])
    worst = max(chips, key=lambda chip: get_args(Status).index(chip.status))
    gaps = list(Gaps(distinct(gap for chip in chips for gap in chip.incomplete)))
    texts = [chip.summary for chip in chips]
    if len(chips) > 1:
        lead = "incomplete: " if worst.status == "incomplete" else ""
        texts.insert(0, f"{lead}{len(chips)} runs, each taken alone; --chip N picks one")
        worst = attrs.evolve(worst, chips=chips, unmatched_assumptions=lacked)
    missing = list(dict.fromkeys(name for chip in chips for name in chip.missing_inputs))
    doubtful = dict.fromkeys(n for chip in chips for n in chip.doubtful_inputs if n not in missing)
    if gaps:
        inputs_first = sorted(gaps, key=lambda gap: gap.tensor not in missing)
        texts += [
            *paragraphs(inputs_first),
            *_what_to_supply(missing, list(doubtful)),
            _HOW_TO_ACCEPT,
        ]
    summary = "\n\n".join(texts)
    return attrs.evolve(worst, incomplete=gaps, missing_inputs=missing, summary=summary)


def _what_to_supply(missing: list[str], doubtful: list[str]) -> list[str]:
    lines = []
    if missing:
        lines.append(f"The check needs the values of these inputs: {', '.join(missing)}.")
    if doubtful:
        lines.append(f"These integer inputs have none, and may matter: {', '.join(doubtful)}.")
    return [join_lines([*lines, *_HOW_TO_SUPPLY])] if lines else []


def _run(program: Program, settings: Settings, options: Options) -> RunResult:
    result = in_new_trio(execute, program, settings)
    is_told = result.error or result.incomplete
    caveat = "" if is_told else "races were not checked: `tmr check` does that\n"
    whole = RunResult(summary=caveat + ending(program, result), **run_fields(result, program))
    return shared_out(whole, result, options)


def outcome_fields(has_failed: object, gaps: list[Gap]) -> dict[str, Any]:
    status = "failed" if has_failed else "incomplete" if gaps else "passed"
    return {"ok": status == "passed", "status": status, "incomplete": gaps}


def run_fields(result: Result, program: Program) -> dict[str, Any]:
    # What a stopped kernel would have read next, and what feeds an unknown result, nobody can tell.
    unknown = {
        g.tensor for g in result.incomplete if g.cause in ("unknown_value", "guessed_predicate")
    }
    inputs = program.missing_inputs() if unknown else {}
    return outcome_fields(result.failure, result.incomplete) | {
        "missing_inputs": [name for name in inputs if name in unknown],
        "doubtful_inputs": [name for name, dtype in inputs.items() if dtype.kind in "biu"],
        "unmatched_assumptions": result.recording.unmatched_assumptions,
        "profile": result.recording.config.profile_name,
        "error": result.error,
        "tasks": result.stats.tasks,
        "verified": not result.mismatch if result.was_compared else None,
        "mismatch": result.mismatch and explain(result.mismatch),
        "schedule": result.schedule,
        "unkept_holds": result.unkept_holds,
        "stats": result.stats,
        "assumptions": result.recording.assumptions,
        "warnings": result.warnings,
    }
