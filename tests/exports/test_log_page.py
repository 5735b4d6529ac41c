"""The manual lists all that a log holds."""

import collections
import re
from pathlib import Path

from tests.exports.runs import RUNS
from tests.support import read_events

DOCS = Path(__file__).parents[2] / "docs"


def test_the_tables_have_every_event_and_field(log_of):
    logged = collections.defaultdict(set)
    for name in RUNS:
        for event in read_events(log_of(name)):
            if not event.get("user"):
                logged[event["event"]] |= event.keys() - {"event", "t", "actor", "launch", "chip"}
    # None of those runs gives these, and other tests see that they are given.
    logged["task.observe"] = {"task", "seen"}
    logged["task.queue"] = {"task", "core", "block", "lane", "staged"}
    for ending in "run.end", "fatal":
        logged[ending] |= {"assumptions", "gaps"}
    logged["fatal"] |= logged["run.end"] - {"mismatch"}
    text = (DOCS / "log.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `(\S+)` \| [^|]+ \| ([^|]+) \|$", text, re.MULTILINE)
    assert {event: set(re.findall(r"`(\w+)`", fields)) for event, fields in rows} == logged
