"""``why``: the chain that orders two tasks, or why there is none."""

from typing import Any

import attrs

from tmr_actors.analyses.runner import in_new_trio
from tmr_actors.analyses.why import Explanation, explain_order
from tmr_actors.emulator import execute
from tmr_orchestrations.commands.run import CommandResult, ending, on_chips
from tmr_orchestrations.targets import recorded
from tmr_orchestrations.targets.loading import Target, load
from tmr_orchestrations.targets.options import Options, UsageError
from tmr_runtime.base.errors import paragraphs
from tmr_runtime.base.ids import TaskId
from tmr_runtime.base.wording import at, one_line
from tmr_runtime.calls.launch import ALONE
from tmr_runtime.findings.finding import Finding
from tmr_runtime.formats.deps.reading import read_deps
from tmr_runtime.record.recording import Recording


@attrs.frozen
class Link:
    """One link of a chain: the call named ``succ`` comes after ``pred``, for this reason."""

    pred: str
    succ: str
    reason: str


@attrs.frozen(kw_only=True, repr=False)
class WhyResult(CommandResult):
    """What ``why`` returns. ``first`` names the one of the two that was issued earlier."""

    first: str
    second: str
    ordered: bool
    chain: list[Link]
    race: Finding | None  # if they are unordered, and that matters
    shared_bytes: str | None = None  # if two outputs that they use have one place in a heap

    def _gist(self) -> list[str]:
        relation = "before" if self.ordered else "races with" if self.race else "not ordered with"
        return [f"{self.first} {relation} {self.second}", *super()._gist()]


def why(
    target: Target,
    a: TaskId | str,
    b: TaskId | str,
    *,
    case: str | None = None,
    profile: str | None = None,
    **options: Any,
) -> WhyResult:
    """Explain the order of two tasks or accessors, as ``tmr why`` does.

    ``a`` and ``b`` are task ids, or names such as ``"r1t5"`` and ``"h0"``. An unknown one raises
    ``UsageError``. See ``check`` for the other arguments.
    """
    chosen, error, notes, launch = Options(case, profile, **options), None, [], 0
    if recorded.is_deps_file(target):
        recording, _ = read_deps(target)
    else:
        runs = load(target, chosen, check=True, reruns=False, verifies=False)
        (program, settings), *others = runs
        result = in_new_trio(execute, program, settings)
        recording, error = result.recording, result.error
        chosen.refuse_unmatched([[] if others else recording.unmatched_assumptions])
        launch = chosen.pick(on_chips(result) or [ALONE]).number
        notes = [ending(program, result)] if error else []
        notes += paragraphs(result.incomplete)
        notes += [f"assuming {' and '.join(made)}"] if (made := recording.assumptions) else []
        notes += [f"this is {program.title}; --chip N picks another"] if others else []
    chosen.doing("looking for a chain", 0, None)
    try:
        told = explain_order(recording, str(a), str(b), launch)
    except LookupError as unknown:
        raise UsageError("\n".join([str(unknown), *notes])) from None
    names = [told.first.name, *(step.name for _, step in told.chain)]
    shared = told.shared_bytes and one_line(told.shared_bytes)
    return WhyResult(
        ok=not error,
        profile=recording.config.profile_name,
        error=error,
        summary="\n\n".join([_text(told, recording), *filter(None, [shared]), *notes]),
        first=told.first.name,
        second=told.second.name,
        ordered=bool(told.chain),
        chain=[Link(names[n], names[n + 1], reason) for n, (reason, _) in enumerate(told.chain)],
        race=told.race,
        shared_bytes=told.shared_bytes,
    )


def _text(told: Explanation, recording: Recording) -> str:
    first, second, rules = told.first, told.second, f"under {recording.config.profile_name}"
    if told.chain:
        lines = [f"{first} is ordered before {second} {rules}:", f"  {first}{at(first.site)}"]
        lines += [f"    | {reason}\n  {step}{at(step.site)}" for reason, step in told.chain]
        return "\n".join(lines)
    verdict = f"no chain orders {first} and {second} {rules}"
    if told.race:
        return f"{verdict}, and they race:\n\n{told.race}"
    if told.is_handed_over:
        return f"{verdict}, but signals order each access of one against those of the other"
    if told.shared_bytes:
        return f"{verdict}, and they do not race on any one tensor, but they meet in the heap"
    caveat = ", as far as the file records" if recording.imported_edges is not None else ""
    return f"{verdict}: neither writes an element that the other touches{caveat}"
