"""The manual's pages on the log and on exports are true."""

import collections
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.exports.runs import RUNS
from tests.support import read_events

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize("page", ["exports.md", "log.md"])
def test_every_code_block_runs(page, tmp_path):
    text = (DOCS / page).read_text(encoding="utf-8")
    if "jq " in text and not shutil.which("jq"):
        pytest.skip("there is no jq on PATH")
    runners = {"sh": ["bash", "-eo", "pipefail", "-c"], "python": [sys.executable, "-c"]}
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    assert blocks
    for language, code in blocks:
        output = subprocess.check_output(
            [*runners[language], code], cwd=tmp_path, env=os.environ | {"PATH": path}, text=True
        )
        assert output.strip() or "assert" in code


def test_the_tables_have_every_event_and_field(log_of):
    logged = collections.defaultdict(set)
    for name in RUNS:
        for event in read_events(log_of(name)):
            if not event.get("user"):
                logged[event["event"]] |= event.keys() - {"event", "t", "actor"}
    text = (DOCS / "log.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `(\S+)` \| [^|]+ \| ([^|]+) \|$", text, re.MULTILINE)
    assert {event: set(re.findall(r"`(\w+)`", fields)) for event, fields in rows} == logged
