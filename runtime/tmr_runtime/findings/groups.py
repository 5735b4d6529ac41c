"""Gathers findings into groups, by kind, kernels and lines, and those into root causes."""

import collections
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import attrs

from tmr_runtime.base.errors import Gap
from tmr_runtime.base.wording import many, one_line, shortened
from tmr_runtime.findings.finding import Finding, Findings, GroupKey, Origin, Role, origin_of
from tmr_runtime.findings.rules import CHECK, Severity, Suppression

_KEPT_IN_FULL = 50


class Pairs:
    """A group's first pairs of sides, by name, and after those only each that names a new call.

    So every call in the group is named, in a list that does not grow with their number squared.
    """

    def __init__(self) -> None:
        self.listed: dict[tuple[str, str], None] = {}
        self._named: set[str] = set()

    @property
    def keeps_all(self) -> bool:
        return len(self.listed) < _KEPT_IN_FULL

    def add(self, first: str, second: str) -> None:
        if self.keeps_all or first not in self._named or second not in self._named:
            self.listed[first, second] = None
            self._named.update((first, second))


class Groups:
    """Each group has a count, and one example: the first that was added, unless ``put`` since."""

    def __init__(self, suppressions: Sequence[Suppression]) -> None:
        self.suppressions = suppressions
        self._silencers: dict[tuple[str, str, str, int | None], list[Suppression]] = {}
        self._examples: dict[GroupKey, Finding] = {}
        self._counts: dict[GroupKey, int] = {}
        self._last_second: dict[GroupKey, str] = {}
        self.pairs = collections.defaultdict[GroupKey, Pairs](Pairs)

    def key(
        self, kind: str, first: Origin, second: Origin, argument: int | None, severity: Severity
    ) -> GroupKey:
        """A suppression that names one argument splits a group, and silences only that part."""
        names = kind, first[0], second[0], argument
        if names not in self._silencers:
            self._silencers[names] = [s for s in self.suppressions if s.matches(*names)]
        return GroupKey(kind, first, second, severity, next(iter(self._silencers[names]), None))

    def add_many(
        self, key: GroupKey, count: int, example: Callable[[], Finding], is_observed: bool = False
    ) -> None:
        """Count findings in bulk. ``example`` is called only if the group has none as good."""
        if key not in self._examples or (is_observed and self._examples[key].basis == "declared"):
            self._examples[key] = example()
        self._counts[key] = self._counts.get(key, 0) + count

    def add(self, finding: Finding) -> GroupKey:
        """Count a finding's second side once, however many of its arguments are at fault."""
        key = self._key_of(finding)
        if self._last_second.get(key) != finding.second.name:
            self._last_second[key] = finding.second.name
            self.add_many(key, 1, lambda: finding)
            self.pairs[key].add(finding.first.name, finding.second.name)
        return key

    def amend(self, key: GroupKey, **changes: Any) -> None:
        """Add to a group's example what is too costly to work out for each of its findings."""
        self._examples[key] = attrs.evolve(self._examples[key], **changes)

    def put(self, finding: Finding) -> None:
        """Let ``finding`` stand for its whole group, which may be a new one."""
        key = finding.group or self._key_of(finding)
        self._examples[key], self._counts[key] = finding, finding.count

    def findings(self, *, silenced: bool) -> list[Finding]:
        outgrown, found = self.outgrown_suppressions(), []
        for key, example in self._examples.items():
            note = outgrown.get(key.silenced_by) if key.silenced_by else None
            if bool(key.silenced_by and not note) == silenced:
                count = self._counts[key]
                found.append(attrs.evolve(example, count=count, group=key, outgrown=note))
        return found

    def outgrown_suppressions(self) -> dict[Suppression, str]:
        """Those that match more than their count, and so silence nothing, each with a note."""
        totals = collections.Counter[Suppression]()
        for key, count in self._counts.items():
            if key.silenced_by:
                totals[key.silenced_by] += count
        return {
            entry: f"the suppression for {entry} allows {entry.count:,}, and now matches {total:,}"
            for entry, total in totals.items()
            if entry.count is not None and total > entry.count
        }

    def unused_suppressions(self, gaps: Sequence[Gap]) -> list[Suppression]:
        used = {entry for entries in self._silencers.values() for entry in entries}
        used |= {entry for entry in self.suppressions if any(map(entry.accepts, gaps))}
        return [e for e in self.suppressions if e not in used and e.kind.lower() != CHECK]

    def _key_of(self, finding: Finding) -> GroupKey:
        origins = origin_of(finding.first), origin_of(finding.second)
        return self.key(finding.kind, *origins, finding.second.argument, finding.severity)


_MOST_LISTED = 12


@attrs.frozen(repr=False)
class RootCause:
    """One bug, which the first of its ``findings`` shows most directly.

    ``fix`` removes those. The ``shared`` ones go only once other causes are fixed too.
    """

    fix: str
    findings: list[Finding]
    shared: list[Finding]

    def with_source(self) -> str:
        """Its text, with the source lines of its first finding."""
        return self._text(Finding.with_source)

    def __str__(self) -> str:
        return self._text(str)

    def __repr__(self) -> str:
        groups = many(len(self.findings + self.shared), "group")
        return f"<RootCause of {groups}: {shortened(self.fix, 100)}>"

    def _repr_html_(self) -> str:
        return Findings(self.findings + self.shared).as_html(f"fix: {self.fix}")

    def _text(self, describe: Callable[[Finding], str]) -> str:
        first, *others = self.findings
        lines = _listing("that fix removes", others)
        lines += _listing("with the other fixes, it removes", self.shared)
        return "\n".join([describe(attrs.evolve(first, fix=self.fix)), *map(one_line, lines)])


def root_causes(ranked: Sequence[Finding]) -> list[RootCause]:
    """Each finding is in just one. They rank as their best findings do."""
    members: dict[Hashable, list[Finding]] = {}
    for number, finding in enumerate(ranked):
        members.setdefault(finding.root.key if finding.root else number, []).append(finding)
    return list(map(_cause, members.values()))


def _cause(findings: list[Finding]) -> RootCause:
    first, *others = sorted(findings, key=lambda f: (f.severity != "error", _role(f)))
    alone = [finding for finding in others if _role(finding) is not Role.SHARED]
    shared = [finding for finding in others if _role(finding) is Role.SHARED]
    return RootCause(
        first.root.fix if first.root and others else first.fix, [first, *alone], shared
    )


def _role(finding: Finding) -> Role:
    return finding.root.role if finding.root else Role.CAUSE


def _listing(claim: str, findings: list[Finding]) -> list[str]:
    lines = [f"  also   {claim} {many(len(findings), 'more group')}:"] if findings else []
    for finding in findings[:_MOST_LISTED]:
        count = f" ({finding.count:,} like this)" if finding.count > 1 else ""
        lines.append(f"           {finding.title}: {finding.summary}{count}")
    return lines + (["           ..."] if len(findings) > _MOST_LISTED else [])
