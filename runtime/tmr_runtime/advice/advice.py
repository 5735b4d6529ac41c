"""A piece of advice. It is shaped like a finding, and never fails a run."""

from typing import Any, Literal

import attrs

from tmr_runtime.base.wording import duration, many
from tmr_runtime.calls.call import Accessor, Task
from tmr_runtime.findings.finding import Finding
from tmr_runtime.findings.rules import Severity

Action = Literal["add_dep", "remove_dep", "add_input", "view", "manual_dep"]
Edit = dict[str, Any]


def edit(call: Task | Accessor, action: Action, **details: Any) -> Edit:
    return {"task": call.name, "action": action, **details}


@attrs.frozen(kw_only=True)
class Advice(Finding):
    """``fix`` is worded for one example. ``edits`` says the same as data, for every call."""

    severity: Severity = "advice"
    saves_time: int = 0  # virtual ns of the critical path, at most
    saves_entries: int = 0  # of the dependency pool, if nothing had finished by each submit
    saves_lookups: int = 0
    edits: list[Edit] = attrs.field(factory=list, repr=False)

    @property
    def saving(self) -> str:
        parts = [
            f"up to {duration(self.saves_time)} of the critical path" if self.saves_time else "",
            f"up to {self.saves_entries:,} of the pool's entries" if self.saves_entries else "",
            many(self.saves_lookups, "lookup") if self.saves_lookups else "",
        ]
        return ", ".join(filter(None, parts)) or "only code"

    def __str__(self) -> str:
        return f"{Finding.__str__(self)}\n  saves  {self.saving}"
