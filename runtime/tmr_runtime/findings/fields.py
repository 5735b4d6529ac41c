"""Findings and errors as plain data, the same in the log and in ``--json``."""

from typing import Any

import attrs

from tmr_runtime.base.errors import FatalError, KernelError, RunError
from tmr_runtime.base.sites import raised_at
from tmr_runtime.base.wording import without_addresses
from tmr_runtime.findings.finding import Finding, Side

Fields = dict[str, Any]


def finding_fields(finding: Finding) -> Fields:
    fields = attrs.asdict(finding, recurse=False)
    del fields["witnesses"], fields["basis_note"], fields["group"], fields["root"]
    sides = {"first": _side_fields(finding.first), "second": _side_fields(finding.second)}
    return fields | sides | {"witness": finding.witness}


def error_fields(error: BaseException) -> Fields:
    """Only a fatal error has a code."""
    if isinstance(error, FatalError):
        return {"code": error.code.value, "name": error.code.name, "message": error.message}
    name = type(error).__name__
    message = str(error) if isinstance(error, RunError) else f"{name}: {error}"
    return {"code": None, "name": name, "message": without_addresses(message).removesuffix(": ")}


def explain(error: Exception) -> str:
    """An error or a wrong result in words, with the user's line that raised it."""
    if isinstance(error, KernelError):
        return f"{error}{raised_at(error.__cause__ or error)}"
    if isinstance(error, RunError):
        return str(error)
    text = str(error).strip()
    if not (isinstance(error, AssertionError) and text):
        text = error_fields(error)["message"]
    return text + raised_at(error)


def _side_fields(side: Side) -> Fields:
    fields = attrs.asdict(side, recurse=False)
    fields |= {"callers": list(side.callers), "scalars": list(side.scalars)}
    task_id = fields.pop("task_id")
    return {"task": fields.pop("name"), "task_id": task_id and str(task_id), **fields}
