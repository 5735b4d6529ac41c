"""Lays advice out: the most valuable in full, and the rest by kernel."""

import collections

from rich.table import Table

from tmr_orchestrations import AdviceResult
from tmr_orchestrations.cli.terminal import table

_MOST_IN_FULL, _FIRST_IN_FULL, _MOST_ROWS = 8, 3, 10


def page_of(result: AdviceResult, show_all: bool) -> list[str | Table]:
    advice, page = result.advice, list[str | Table]([result.warning or ""])
    if show_all or result.plan or len(advice) <= _MOST_IN_FULL:
        return [*page, *map(str, advice), result.summary]
    counts = collections.Counter[tuple[str, str, str]]()
    for each in advice[_FIRST_IN_FULL:]:
        counts[each.kind, each.first.kernel, each.second.kernel] += each.count
    rows = [(*names, count) for names, count in counts.items()]
    page += map(str, advice[:_FIRST_IN_FULL])
    page.append(table(["next", "first", "second", "count"], rows[:_MOST_ROWS]))
    return [*page, f"--all explains all {len(advice):,} in full\n{result.summary}"]
