"""What the results of all commands share: their fields are the JSON's, and they read as text."""

from typing import Any

import attrs
import msgspec

from tmr_actors.programs.protocol import Program
from tmr_runtime.base.gaps import Gap
from tmr_runtime.base.lines import as_paragraph, one_line, shortened
from tmr_runtime.base.tables import html_table
from tmr_runtime.base.wording import many
from tmr_runtime.findings.fields import error_fields, explain, finding_fields
from tmr_runtime.findings.finding import Finding
from tmr_runtime.findings.result import Result


@attrs.frozen(kw_only=True, repr=False)
class CommandResult:
    ok: bool  # whether the command would exit with status 0
    profile: str
    error: Exception | None = None  # that ended the run
    chips: list[Any] = attrs.Factory(list)  # with several chips, each one's own result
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
    elif program.has_reference:
        verdict = "finished, but not compared, as some results were never computed"
    else:
        verdict = "finished, with no reference to compare"
    size, profile = many(result.stats.tasks, "task"), recording.config.profile_name
    line = f"{verdict}: {program.title}, {size}, profile {profile}"
    if recording.assumptions and not result.report:  # whose verdict would say so
        line += f", assuming {' and '.join(recording.assumptions)}"
    return one_line(line)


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
