"""Gathers findings into groups, by kind and by both sides' kernel and line, and silences some."""

import collections
from collections.abc import Callable, Sequence
from typing import Any

import attrs

from tmr_runtime.base.gaps import Gap
from tmr_runtime.findings.finding import Finding, GroupKey, Origin, origin_of
from tmr_runtime.findings.pairs import Pairs
from tmr_runtime.findings.rules import Severity
from tmr_runtime.findings.suppression import Suppression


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
        return [entry for entry in self.suppressions if entry not in used]

    def _key_of(self, finding: Finding) -> GroupKey:
        origins = origin_of(finding.first), origin_of(finding.second)
        return self.key(finding.kind, *origins, finding.second.argument, finding.severity)
