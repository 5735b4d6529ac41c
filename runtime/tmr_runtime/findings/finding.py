"""Findings: what is wrong, between which two sides, why, and how to fix it."""

from typing import Literal

import attrs

from tmr_runtime.base.ids import TaskId
from tmr_runtime.calls.call import Accessor, Task

RACES = ("raw", "war", "waw")
LIFETIMES = ("scope_escape", "unpinned_use")
KINDS = (
    *RACES,
    *LIFETIMES,
    "block_conflict",
    "footprint_violation",
    "uninitialized_read",
    "order_dependent",
    "needs_reader_tracking",
    "needs_declared_deps",
)

Severity = Literal["error", "warning"]


@attrs.frozen
class Side:
    task_id: TaskId | None  # None for an accessor
    name: str  # the printed id, or the row's name in a program file
    kernel: str
    action: str
    region: str
    site: str | None
    argument: int | None = None

    @classmethod
    def of(
        cls, call: Task | Accessor, action: str, region: str, argument: int | None = None
    ) -> "Side":
        task_id = call.id if isinstance(call, Task) else None
        return cls(task_id, call.name, call.kernel, action, region, call.site, argument)


@attrs.frozen(kw_only=True)
class Finding:
    """One group of findings: ``count`` of them, with one as the example.

    ``witness`` is a schedule token that runs the two sides the other way round. ``confirmed``
    says whether that changed the outcome, and ``seen`` how; both are ``None`` until it has run.
    """

    kind: str
    severity: Severity = "error"
    summary: str
    tensor: str
    first: Side
    second: Side
    count: int = 1
    cause: str
    why: str
    fix: str
    likely_tiles: bool = False
    witnesses: tuple[str, ...] = attrs.field(default=(), repr=False)  # the best one first
    confirmed: bool | None = None
    seen: str | None = None

    @property
    def witness(self) -> str | None:
        return self.witnesses[0] if self.witnesses else None

    @property
    def heading(self) -> str:
        return f"{self.severity}[{self.kind}]"

    def __str__(self) -> str:
        sides = [s for s in dict.fromkeys([self.first, self.second]) if s.name]
        who = [s.kernel if s.name == s.kernel else f"{s.kernel} {s.name}" for s in sides]
        wide = max(map(len, who), default=0), max((len(s.region) for s in sides), default=0)
        rows = [
            (side.action, f"{name:{wide[0]}}   {side.region:{wide[1]}}   {side.site or ''}")
            for side, name in zip(sides, who, strict=True)
        ]
        rows += [("why", self.why), ("fix", self.fix)]
        if self.count > 1:
            rows.append(("count", f"{self.count:,} like this; the fix applies to each"))
        if self.likely_tiles:
            rows.append(
                ("note", "these may be disjoint tiles picked by scalars, or atomic updates")
            )
        if self.seen or self.witness:
            rows.append(("seen", self.seen) if self.seen else ("try", f"--schedule {self.witness}"))
        lines = (f"  {label:6} {text}".rstrip() for label, text in rows)
        return "\n".join([f"{self.heading}: {self.summary}", *lines])
