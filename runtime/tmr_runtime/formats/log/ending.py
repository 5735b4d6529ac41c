"""A log's last events: the findings, and then how the run ended."""

from collections.abc import Iterator
from typing import Any

from msgspec import UNSET

from tmr_runtime.base.wording import without_addresses
from tmr_runtime.findings.fields import error_fields, explain, finding_fields
from tmr_runtime.findings.report import Report
from tmr_runtime.findings.result import Result
from tmr_runtime.findings.roots import root_causes
from tmr_runtime.record import events


def ending(result: Result, actor: str, failed_call: Any) -> Iterator[events.Event]:
    head, report = (result.stats.makespan, actor), result.report
    end = events.RunEnd(*head, result.stats)
    if result.error is not None:
        end = events.Fatal(*head, result.stats, call=failed_call, **error_fields(result.error))
    if report:
        yield from _findings(report, head)
        end.verdict, end.not_checked = report.verdict, report.not_checked
    end.assumptions = result.recording.assumptions or UNSET
    end.verified = not result.mismatch if result.was_compared else None
    end.mismatch = _in_words(result.mismatch) if result.mismatch else UNSET
    later = [events.Failure(token, _in_words(error)) for token, error in result.later_failures]
    end.failures = later or UNSET
    end.warnings, end.unkept_holds = result.warnings or UNSET, result.unkept_holds or UNSET
    end.incomplete, end.gaps = result.incomplete or UNSET, result.recording.gaps or UNSET
    yield end


def _findings(report: Report, head: tuple[int, str]) -> Iterator[events.Finding]:
    roots = _roots(report)
    for finding in report.findings:
        fields = finding_fields(finding)
        for side in "first", "second":  # an older reader refuses callers and scalars
            fields[side] = {name: value for name, value in fields[side].items() if value != []}
        yield events.Finding(
            *head,
            **fields,
            task=str(finding.second.task_id) if finding.second.task_id else UNSET,
            basis_note=finding.basis_note,
            root=roots[id(finding)],
            pairs=report.pairs_in(finding) if finding.count > 1 else [],
        )


def _roots(report: Report) -> dict[int, events.Root]:
    """By each finding's ``id``."""
    roots = {}
    for number, cause in enumerate(root_causes(report.findings), 1):
        first, *removed = cause.findings
        fix = cause.fix if removed or cause.shared else UNSET
        roots[id(first)] = events.Root(number, "first", fix)
        roots |= {id(finding): events.Root(number, "removed") for finding in removed}
        roots |= {id(finding): events.Root(number, "shared") for finding in cause.shared}
    return roots


def _in_words(error: Exception) -> str:
    return without_addresses(explain(error))
