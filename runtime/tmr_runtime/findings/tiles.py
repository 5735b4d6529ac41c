"""Guesses which races, in a program without data, are really tiles picked by scalars.

Generated programs pass a whole tensor to many tasks, each of which writes its own part or adds
atomically. The sign is a kernel that races with itself again and again, on the very same view.
With data there is no need to guess, since a witness shows what a race does.
"""

import collections
import re

import attrs

from tmr_runtime.findings.finding import RACES, Finding, Side

_ENOUGH_PAIRS = 6  # four tasks, all against all


def mark_tiles(findings: list[Finding], silenced: list[Finding]) -> list[Finding]:
    pairs = collections.Counter[str]()
    for f in findings + silenced:
        if f.kind == "waw" and (_family(f.first), f.first.region) == (
            _family(f.second),
            f.second.region,
        ):
            pairs[_family(f.first)] += f.count

    def is_tiled(side: Side) -> bool:
        return side.action == "write" and pairs[_family(side)] >= _ENOUGH_PAIRS

    return [
        attrs.evolve(f, likely_tiles=f.kind in RACES and (is_tiled(f.first) or is_tiled(f.second)))
        for f in findings
    ]


def _family(side: Side) -> str:
    """Code generators number the copies of an unrolled kernel: ``proj``, ``proj_0``, ``proj_1``."""
    return re.sub(r"_[0-9]+$", "", side.kernel)
