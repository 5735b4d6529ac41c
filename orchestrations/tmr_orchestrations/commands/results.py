"""What the results of all commands share: their fields are the JSON's, and they read as text."""

from typing import Any

import attrs

from tmr_actors.programs.protocol import Program
from tmr_runtime.base.errors import FatalError, KernelError
from tmr_runtime.base.sites import raised_at
from tmr_runtime.base.wording import many
from tmr_runtime.findings.fields import error_fields, finding_fields
from tmr_runtime.findings.finding import Finding
from tmr_runtime.findings.result import Result


@attrs.frozen(kw_only=True)
class CommandResult:
    ok: bool  # whether the command would exit with status 0
    profile: str
    error: Exception | None = None  # that ended the run
    summary: str = attrs.field(repr=False)  # the closing lines that the command prints

    def to_json(self) -> dict[str, Any]:
        """The object that the command prints with ``--json``."""
        return dict(_plain(self))

    def __str__(self) -> str:
        return self.summary


def ending(program: Program, result: Result) -> str:
    """How one run ended, with the cause and the replay if it failed."""
    lines = [f"this program did not allow the hold: {hold}" for hold in result.unkept_holds]
    if failure := result.error or result.mismatch:
        lines.append(f"{'error' if result.error else 'wrong result'}: {explain(failure)}")
        if result.schedule != "live":
            lines.append(f"  replay --schedule {result.schedule}")
    return "\n".join([*lines, status(program, result)])


def status(program: Program, result: Result) -> str:
    """How one run ended, in a line."""
    passed = "verified" if program.has_reference else "finished, with no reference to compare"
    verdict = "failed" if result.error else "failed verification" if result.mismatch else passed
    profile = result.recording.config.profile_name
    return f"{verdict}: {program.title}, {many(result.stats.tasks, 'task')}, profile {profile}"


def explain(error: Exception) -> str:
    if isinstance(error, FatalError):
        return str(error)
    if isinstance(error, KernelError):
        return f"{error}{raised_at(error.__cause__ or error)}"
    text = str(error).strip()
    if not (isinstance(error, AssertionError) and text):
        text = error_fields(error)["message"]
    return text + raised_at(error)


def _plain(value: Any) -> Any:
    """A field that is left out of a repr is left out of the JSON too."""
    if isinstance(value, Finding | Exception):
        return finding_fields(value) if isinstance(value, Finding) else error_fields(value)
    if attrs.has(type(value)):
        value = attrs.asdict(value, recurse=False, filter=lambda field, _: bool(field.repr))
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return list(map(_plain, value)) if isinstance(value, list | tuple) else value
