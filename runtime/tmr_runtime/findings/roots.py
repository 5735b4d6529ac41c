"""Root causes: findings gathered by the one change that removes them."""

from collections.abc import Callable, Hashable, Sequence

import attrs

from tmr_runtime.base.lines import one_line, shortened
from tmr_runtime.base.wording import many
from tmr_runtime.findings.finding import Finding, Findings, Role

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
    lines = [f"  also   {claim} {many(len(findings), 'more group')}:"] * bool(findings)
    for finding in findings[:_MOST_LISTED]:
        count = f" ({finding.count:,} like this)" * (finding.count > 1)
        lines.append(f"           {finding.title}: {finding.summary}{count}")
    return lines + ["           ..."] * (len(findings) > _MOST_LISTED)
