"""Works out the suppressions that silence what was found, and no more than that."""

import collections
import glob
import re
from collections.abc import Sequence

from msgspec.structs import replace

from tmr_runtime.base.gaps import Gap
from tmr_runtime.findings.finding import Finding
from tmr_runtime.findings.suppression import INCOMPLETE, Suppression

_LONGEST_NAME = 300  # which fits a line of the file, even if each character needs an escape
_UNREVIEWED = "not yet reviewed"


def starting_entries(
    kept: Sequence[Suppression], runs: Sequence[Sequence[Finding]], gaps: Sequence[Gap]
) -> list[Suppression]:
    """The ``kept`` entries, then new ones. ``runs`` has each chip's groups, silenced ones too.

    Each chip is checked alone, so an entry's count is the most that it takes in any one run.
    """
    new = _new_entries([finding for run in runs for finding in run if not _silencer(finding)])
    most = collections.Counter[Suppression]()
    for run in runs:
        totals = collections.Counter[Suppression]()
        for finding in run:
            names = finding.kind, finding.first.kernel, finding.second.kernel, None
            totals[_silencer(finding) or next(e for e in new if e.matches(*names))] += finding.count
        most |= totals
    pinned = [replace(entry, count=most[entry]) for entry in new if most[entry]]
    grown = [_grown(entry, most[entry]) for entry in dict.fromkeys(kept)]
    return [*grown, *pinned, *dict.fromkeys(map(_accepting, gaps))]


def _accepting(gap: Gap) -> Suppression:
    """It names a line only where nothing that outlasts an edit tells the gap from others."""
    line = None if gap.kernel or gap.tensor else gap.line
    kernel, line, tensor = (name and _glob(name) for name in (gap.kernel, line, gap.tensor))
    return Suppression(
        kind=INCOMPLETE,
        cause=gap.cause,
        kernel=kernel,
        line=line,
        tensor=tensor,
        reason=_UNREVIEWED,
    )


def _silencer(finding: Finding) -> Suppression | None:
    return finding.group.silenced_by if finding.group else None


def _new_entries(findings: list[Finding]) -> list[Suppression]:
    entries: dict[tuple[str, str, str], Suppression] = {}
    for finding in findings:
        why = "probably tiles picked by scalars" if finding.likely_tiles else finding.cause
        kind = finding.kind
        first, second = _glob(finding.first.kernel), _glob(finding.second.kernel)
        entry = Suppression(kind=kind, first=first, second=second, reason=f"{_UNREVIEWED}: {why}")
        entries.setdefault((kind, first, second), entry)
    # The first match wins, and an entry for `a` would take the groups of the MIX task `a+b` too.
    return sorted(entries.values(), key=lambda entry: -(entry.first + entry.second).count("+"))


def _glob(name: str) -> str:
    """A pattern that matches ``name``, and that a file can hold."""
    pattern = glob.escape(name[:_LONGEST_NAME]) + "*" * (len(name) > _LONGEST_NAME)
    return re.sub("[\ud800-\udfff]", "?", pattern)


def _grown(entry: Suppression, total: int) -> Suppression:
    if entry.count is None or total <= entry.count:
        return entry
    reason = f"{entry.reason}; {_UNREVIEWED}: it grew from {entry.count}"
    return replace(entry, count=total, reason=reason)
