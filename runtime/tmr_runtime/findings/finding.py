"""Findings: what is wrong, between which two sides, why, and how to fix it."""

import enum
from collections.abc import Hashable
from typing import Any, Literal, NamedTuple

import attrs

from tmr_runtime.base.errors import FatalError, KernelError, RunError
from tmr_runtime.base.ids import TaskId
from tmr_runtime.base.sites import raised_at
from tmr_runtime.base.wording import (
    at,
    html_table,
    join_lines,
    on_chip,
    one_line,
    shortened,
    without_addresses,
)
from tmr_runtime.calls.call import Accessor, Task
from tmr_runtime.calls.launch import Launch
from tmr_runtime.findings.rules import RULES, Severity, Suppression
from tmr_runtime.findings.snippets import Mark, snippet
from tmr_runtime.record.accesses import Access
from tmr_runtime.record.faults import Drawing
from tmr_runtime.record.rows import Number
from tmr_runtime.tensors.dtypes import to_json

Basis = Literal["observed", "declared"]
Origin = tuple[str, str | None]  # a kernel's name and its submit line

_MOST_CALLERS, _MOST_SCALARS = 3, 8  # in the text; the fields hold all


def origin_of(call: "Task | Accessor | Side") -> Origin:
    """All accessors share two kernel names, so one that has no site is a group of its own."""
    is_accessor = call.task_id is None if isinstance(call, Side) else isinstance(call, Accessor)
    return call.kernel, call.site or (call.name if is_accessor else None)


def line_of(call: Task | Accessor) -> tuple[Origin, tuple[str, ...]]:
    """Calls that one edit would change together: those of one line, reached by the same callers."""
    return origin_of(call), call.site.callers if call.site else ()


class Role(enum.IntEnum):
    """What a finding is to its root cause."""

    CAUSE = enum.auto()
    CONSEQUENCE = enum.auto()
    SHARED = enum.auto()  # it goes only once other causes are fixed too


class Root(NamedTuple):
    """The change that removes a finding. Findings with the same ``key`` have one root cause."""

    key: Hashable
    fix: str
    role: Role = Role.CAUSE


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
    callers: tuple[str, ...] = ()  # the lines that led to its site, the nearest first
    scalars: tuple[Number, ...] = ()
    origin: str | None = None  # of generated code: the user's own function, and its line
    launch: int | None = None  # these two only where there is a host
    chip: int | None = None

    @classmethod
    def of(cls, access: Access, action: str = "", region: str = "") -> "Side":
        side = cls.of_call(access.call, action or access.verb, region or access.what)
        return attrs.evolve(side, argument=access.argument, line=access.line)

    @classmethod
    def of_call(
        cls, call: Task | Accessor, action: str, region: str, line: str | None = None
    ) -> "Side":
        task_id, scalars = (call.id, call.scalars) if isinstance(call, Task) else (None, ())
        return cls(
            *(task_id, call.name, call.kernel, action, region, call.site),
            line=line,
            callers=call.site.callers if call.site else (),
            scalars=tuple(map(to_json, scalars)),
            launch=None if call.scope.chip is None else call.scope.launch,
            chip=call.scope.chip,
        )

    @classmethod
    def of_launch(cls, launch: Launch, action: str, region: str) -> "Side":
        about = f"l{launch.number}", launch.name, action, region, launch.site
        return cls(None, *about, launch=launch.number, chip=launch.chip)

    @classmethod
    def of_host(cls, action: str, tensor: str) -> "Side":
        """The host, which copies a run's arguments in and out."""
        return cls(None, "the host", "the host", action, tensor, None)

    @property
    def who(self) -> str:
        name = self.kernel if self.name == self.kernel else f"{self.kernel} {self.name}"
        return name + on_chip(self.chip)

    @property
    def where(self) -> str:
        return ", in ".join(filter(None, [self.site, self.line]))

    @property
    def context(self) -> str:
        """What tells this call from the others that its line makes."""
        scalars = [f"{s:g}" if isinstance(s, float) else str(s) for s in self.scalars]
        parts = ("called from", self.callers, _MOST_CALLERS), ("scalars", scalars, _MOST_SCALARS)
        return "; ".join(
            f"{label} {', '.join(items[:most])}{', ...' if len(items) > most else ''}"
            for label, items, most in parts
            if items
        )

    def marks(self, is_primary: bool) -> list[Mark]:
        """The lines that show what it does: within its kernel, at its call, and at its caller."""
        deed = f"{self.name}: {self.action} {self.region}".strip()
        return [
            *(Mark(caller, f"{self.name} comes from this call") for caller in self.callers[:1]),
            Mark(self.site, f"{self.name} is submitted here" if self.line else deed, is_primary),
            Mark(self.line, deed, is_primary),
        ]


@attrs.frozen(kw_only=True, repr=False)
class Finding:
    """One group of findings: ``count`` of them, with one as the example.

    ``witness`` is a schedule token that runs the two sides the other way round. ``confirmed``
    says whether that changed the outcome, or is ``None`` if nobody knows, and ``seen`` says how.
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
    outgrown: str | None = None  # why a suppression that matches it does not silence it
    reuse: str | None = None  # of a lifetime bug: whether its bytes are reused at these ring sizes
    reused_by: str | None = None  # the task that they then go to
    witness_heap: str | None = None  # as for --heap, if its witness needs another heap
    basis_note: str | None = attrs.field(default=None, repr=False)  # where it needs saying
    pipes: Drawing | None = attrs.field(default=None, repr=False)  # of a fault inside a core
    group: GroupKey | None = attrs.field(default=None, eq=False, repr=False)
    root: Root | None = attrs.field(default=None, eq=False, repr=False)

    @property
    def witness(self) -> str | None:
        return self.witnesses[0] if self.witnesses else None

    @property
    def title(self) -> str:
        return f"{self.severity}[{self.kind}]"

    @property
    def heap_option(self) -> str:
        return f"--heap {self.witness_heap}" if self.witness_heap else ""

    def with_source(self) -> str:
        """Its text, with the source lines of its sides if their files are still there."""
        marks = self.first.marks(is_primary=False) if self.first != self.second else []
        later = self.second.marks(is_primary=True)
        marks = [mark for mark in marks if mark._replace(is_primary=True) not in later]
        return self._text(snippet([*marks, *later]))

    def __str__(self) -> str:
        return self._text([])

    def __repr__(self) -> str:
        names = " and ".join(dict.fromkeys(s.kernel for s in (self.first, self.second) if s.name))
        words = [self.title, names, self.tensor and f"on {self.tensor}", at(self.second.site)[1:]]
        return f"<Finding {shortened(' '.join(filter(None, words)))}>"

    def _repr_html_(self) -> str:
        rows = [
            (s.action, f"{s.kernel} {s.name}: {s.region}{at(s.where)}\n{s.context}".strip())
            for s in self._sides()
        ]
        return html_table([self.title, self.summary], rows + self._explanation_rows())

    def _text(self, source: list[str]) -> str:
        sides, rest = (
            [f"  {label:6} {text}".rstrip() for label, text in rows]
            for rows in (self._side_rows(), self._explanation_rows())
        )
        return join_lines([f"{self.title}: {self.summary}", *sides, *source, *rest])

    def _explanation_rows(self) -> list[tuple[str, str]]:
        rows = [("why", self.why), ("fix", self.fix)]
        if self.reuse:
            rows.append(("reuse", self.reuse))
        if self.basis_note:
            rows.append(("basis", self.basis_note))
        if self.count > 1:
            rows.append(("count", f"{self.count:,} like this; the fix applies to each"))
        if self.outgrown:
            rows.append(("note", self.outgrown))
        if self.likely_tiles:
            rows += [("note", "these may be disjoint tiles picked by scalars, or atomic updates")]
        if self.seen or self.witness:
            replay = f"{self.heap_option} --schedule {self.witness}".lstrip()
            rows.append(("seen", self.seen) if self.seen else ("try", replay))
        return rows

    def _sides(self) -> list[Side]:
        return [side for side in dict.fromkeys([self.first, self.second]) if side.name]

    def _side_rows(self) -> list[tuple[str, str]]:
        sides = self._sides()
        who = [one_line(side.who) for side in sides]
        regions = [one_line(side.region) for side in sides]
        wide = max(map(len, who), default=0), max(map(len, regions), default=0)
        rows = []
        for side, name, region in zip(sides, who, regions, strict=True):
            rows.append((side.action, f"{name:{wide[0]}}   {region:{wide[1]}}   {side.where}"))
            # Where both sides are one call, its context is given once.
            if side.context and (side is sides[-1] or side.name != sides[-1].name):
                rows.append(("", f"  {side.context}"))
            if side.origin:
                rows.append(("", f"  from {side.origin}"))
        return rows


class Findings(list[Finding]):
    """A list that a notebook shows as a table."""

    def as_html(self, caption: str = "") -> str:
        rows = [(f.title, f.summary, f.first.where, f.second.where, f.count, f.fix) for f in self]
        return html_table(["kind", "what", "first", "second", "count", "fix"], rows, caption)

    def _repr_html_(self) -> str:
        return self.as_html("" if self else "no findings")


Fields = dict[str, Any]


def finding_fields(finding: Finding) -> Fields:
    fields = attrs.asdict(finding, recurse=False)
    for name in "witnesses", "basis_note", "pipes", "group", "root":
        del fields[name]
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
    if side.launch is None:
        del fields["launch"], fields["chip"]
    return {"task": fields.pop("name"), "task_id": task_id and str(task_id), **fields}
