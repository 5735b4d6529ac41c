"""Findings: what is wrong, between which two sides, why, and how to fix it."""

from typing import Literal, NamedTuple

import attrs

from tmr_runtime.base.ids import TaskId
from tmr_runtime.calls.call import Accessor, Task
from tmr_runtime.findings.rules import RULES, Severity
from tmr_runtime.findings.suppression import Suppression
from tmr_runtime.record.accesses import Access

Basis = Literal["observed", "declared"]
Origin = tuple[str, str | None]  # a kernel's name and its submit line


def origin_of(call: "Task | Accessor | Side") -> Origin:
    """All accessors share two kernel names, so one that has no site is a group of its own."""
    is_accessor = call.task_id is None if isinstance(call, Side) else isinstance(call, Accessor)
    return call.kernel, call.site or (call.name if is_accessor else None)


class GroupKey(NamedTuple):
    """What the findings of one group have in common."""

    kind: str
    first: Origin
    second: Origin
    severity: Severity
    silenced_by: Suppression | None


@attrs.frozen
class Side:
    """One of the two parties to a finding: a task or an accessor, and what it does there."""

    task_id: TaskId | None  # None for an accessor
    name: str  # the printed id, or the row's name in a program file
    kernel: str
    action: str
    region: str
    site: str | None
    argument: int | None = None
    line: str | None = None  # within a C++ kernel

    @classmethod
    def of(cls, access: Access, action: str = "", region: str = "") -> "Side":
        call = access.call
        who = call.id if isinstance(call, Task) else None, call.name, call.kernel
        what = action or access.verb, region or access.what
        return cls(*who, *what, call.site, access.argument, access.line)

    @property
    def where(self) -> str:
        return ", in ".join(filter(None, [self.site, self.line]))


@attrs.frozen(kw_only=True)
class Finding:
    """One group of findings: ``count`` of them, with one as the example.

    ``witness`` is a schedule token that runs the two sides the other way round. ``confirmed``
    says whether that changed the outcome, and ``seen`` how; both are ``None`` until it has run.
    """

    kind: str
    severity: Severity = attrs.Factory(lambda self: RULES[self.kind].severity, takes_self=True)
    summary: str
    tensor: str
    first: Side
    second: Side
    count: int = 1
    cause: str
    why: str
    fix: str
    basis: Basis | None = None  # of a race: whether both its regions are known to be touched
    likely_tiles: bool = False
    witnesses: tuple[str, ...] = attrs.field(default=(), repr=False)  # the best one first
    confirmed: bool | None = None
    seen: str | None = None
    basis_note: str | None = attrs.field(default=None, repr=False)  # where it needs saying
    group: GroupKey | None = attrs.field(default=None, eq=False, repr=False)

    @property
    def witness(self) -> str | None:
        return self.witnesses[0] if self.witnesses else None

    def __str__(self) -> str:
        sides = [s for s in dict.fromkeys([self.first, self.second]) if s.name]
        who = [s.kernel if s.name == s.kernel else f"{s.kernel} {s.name}" for s in sides]
        wide = max(map(len, who), default=0), max((len(s.region) for s in sides), default=0)
        rows = [
            (side.action, f"{name:{wide[0]}}   {side.region:{wide[1]}}   {side.where}")
            for side, name in zip(sides, who, strict=True)
        ]
        rows += [("why", self.why), ("fix", self.fix)]
        if self.basis_note:
            rows.append(("basis", self.basis_note))
        if self.count > 1:
            rows.append(("count", f"{self.count:,} like this; the fix applies to each"))
        if self.likely_tiles:
            rows += [("note", "these may be disjoint tiles picked by scalars, or atomic updates")]
        if self.seen or self.witness:
            rows.append(("seen", self.seen) if self.seen else ("try", f"--schedule {self.witness}"))
        lines = (f"  {label:6} {text}".rstrip() for label, text in rows)
        return "\n".join([f"{self.severity}[{self.kind}]: {self.summary}", *lines])
