"""Guesses which races, in a program without data, are really tiles picked by scalars.

Generated programs pass a whole tensor to many tasks, each of which writes its own part or adds
atomically. The sign is a kernel that races with itself again and again, on the very same view.
With data there is no need to guess, since a witness shows what a race does.
"""

import collections
import re

import attrs

from tmr_runtime.findings.finding import Finding, Side
from tmr_runtime.findings.rules import RACES

_ENOUGH_PAIRS = 6  # four tasks, all against all


def likely_tiles(findings: list[Finding], silenced: list[Finding]) -> list[Finding]:
    """Those of ``findings`` that look like tiles, marked as such."""
    pairs = collections.Counter[str]()
    for f in findings + silenced:
        same_view = f.first.region == f.second.region
        if f.kind == "waw" and same_view and _family(f.first) == _family(f.second):
            pairs[_family(f.first)] += f.count

    def is_tiled(side: Side) -> bool:
        return side.action == "write" and not side.line and pairs[_family(side)] >= _ENOUGH_PAIRS

    guesses = (f for f in findings if f.kind in RACES and f.basis == "declared")
    # What a reviewed group has gained since is no more likely to be tiles than anything else.
    tiled = [f for f in guesses if not f.outgrown and (is_tiled(f.first) or is_tiled(f.second))]
    return [attrs.evolve(finding, likely_tiles=True) for finding in tiled]


def _family(side: Side) -> str:
    """Code generators number the copies of an unrolled kernel: ``proj``, ``proj_0``, ``proj_1``."""
    return re.sub(r"_[0-9]+$", "", side.kernel)
