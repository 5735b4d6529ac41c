"""Gathers findings into groups, by kind and by both sides' kernel and line."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import attrs

from tmr_runtime.calls.call import Accessor, Task
from tmr_runtime.findings.finding import Finding
from tmr_runtime.findings.suppression import Suppression

Origin = tuple[str, str | None]  # a kernel's name and its submit line


class Key(NamedTuple):
    kind: str
    first: Origin
    second: Origin
    silenced_by: Suppression | None
    severity: str


def origin_of(call: Task | Accessor) -> Origin:
    """Accessors share a name, so without a site nothing says that two of them are alike."""
    return call.kernel, call.site or (call.name if isinstance(call, Accessor) else None)


class Groups:
    def __init__(self, suppressions: Sequence[Suppression]) -> None:
        self._suppressions = suppressions
        self._silencers: dict[tuple[str, str, str, int | None], list[Suppression]] = {}
        self._examples: dict[Key, Finding] = {}
        self._counts: dict[Key, int] = {}
        self._last_second: dict[Key, object] = {}

    def key(
        self, kind: str, first: Origin, second: Origin, argument: int | None, severity: str
    ) -> Key:
        """An entry that names one argument silences only that part of a group."""
        names = kind, first[0], second[0], argument
        if names not in self._silencers:
            self._silencers[names] = [s for s in self._suppressions if s.matches(*names)]
        return Key(kind, first, second, next(iter(self._silencers[names]), None), severity)

    def add(self, key: Key, count: int, example: Callable[[], Finding]) -> None:
        if key not in self._examples:
            self._examples[key] = example()
        self._counts[key] = self._counts.get(key, 0) + count

    def add_once(self, first: Task | Accessor, second: Task | Accessor, finding: Finding) -> None:
        """Count ``second`` in its group, once however many of its arguments are at fault."""
        origins = origin_of(first), origin_of(second)
        key = self.key(finding.kind, *origins, finding.second.argument, finding.severity)
        if self._last_second.get(key) is not second:
            self._last_second[key] = second
            self.add(key, 1, lambda: finding)

    def findings(self, *, silenced: bool) -> list[Finding]:
        return [
            attrs.evolve(example, count=self._counts[key])
            for key, example in self._examples.items()
            if (key.silenced_by is not None) == silenced
        ]

    def unused(self) -> list[Suppression]:
        used = {entry for entries in self._silencers.values() for entry in entries}
        return [entry for entry in self._suppressions if entry not in used]
