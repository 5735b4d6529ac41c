"""Puts a run's data and the assets together into one file."""

import html
import importlib.resources
import string
from typing import IO

import msgspec

from tmr_runtime.base.wording import one_line
from tmr_runtime.exports.html.context import Context
from tmr_runtime.exports.html.story import Story
from tmr_runtime.exports.html.verdict import verdict_of
from tmr_runtime.formats.log.reading import Log

_STYLES = ("vendor/uPlot.min.css", "page.css")
_SCRIPTS = (
    "vendor/uPlot.iife.min.js",
    *("text.js", "numbers.js", "run.js", "choice.js", "verdict.js", "findings.js", "search.js"),
    *("graph.js", "sources.js", "pipes.js", "finding_panel.js", "task_panel.js", "waits.js"),
    *("colours.js", "path.js", "signals.js", "axis.js", "lanes.js", "gauges.js", "timeline.js"),
    "main.js",
)


def write(log: Log, file: IO[bytes], context: Context) -> None:
    story = Story(log)
    data = story.read()
    verdict = verdict_of(log, [finding["severity"] for finding in data["findings"]], context.notes)
    data |= {"name": context.title or log.start.name, "verdict": verdict}
    data["excerpts"] = context.excerpts([(verdict["failed"] or {}).get("line"), *story.sites()])
    before, after = _asset("page.html").split("$data")
    fields = {
        "title": html.escape(one_line(f"{data['name']}: {verdict['headline']}")),
        "licence": _asset("vendor/uPlot.LICENSE"),
        "styles": "\n".join(map(_asset, _STYLES)),
        "scripts": "\n".join(map(_asset, _SCRIPTS)),
    }
    file.write(string.Template(before).substitute(fields).encode())
    # With no "<" in it, no name can end the script element or open a comment.
    file.write(msgspec.json.encode(data).replace(b"<", b"\\u003c"))
    file.write(string.Template(after).substitute(fields).encode())


def _asset(name: str) -> str:
    folder = importlib.resources.files("tmr_runtime.exports.html") / "assets"
    return folder.joinpath(*name.split("/")).read_text(encoding="utf-8")
