"""Puts a run's data and the assets together into one file."""

import html
import importlib.resources
import string
from typing import IO

import msgspec

from tmr_runtime.exports.html.story import Story
from tmr_runtime.exports.html.verdict import verdict_of
from tmr_runtime.formats.log.reading import Log

_STYLES = ("vendor/uPlot.min.css", "page.css")
_SCRIPTS = (
    "vendor/uPlot.iife.min.js",
    *("text.js", "run.js", "graph.js", "inspector.js", "lanes.js", "timeline.js", "main.js"),
)


def write(log: Log, file: IO[bytes]) -> None:
    data = Story(log).read()
    verdict = verdict_of(log, data["findings"])
    before, after = _asset("page.html").split("$data")
    fields = {
        "title": html.escape(f"{log.start.name}: {verdict['headline']}"),
        "licence": _asset("vendor/uPlot.LICENSE"),
        "styles": "\n".join(map(_asset, _STYLES)),
        "scripts": "\n".join(map(_asset, _SCRIPTS)),
    }
    file.write(string.Template(before).substitute(fields).encode())
    # With no "<" in it, no name can end the script element or open a comment.
    file.write(msgspec.json.encode(data | {"verdict": verdict}).replace(b"<", b"\\u003c"))
    file.write(string.Template(after).substitute(fields).encode())


def _asset(name: str) -> str:
    folder = importlib.resources.files("tmr_runtime.exports.html") / "assets"
    return folder.joinpath(*name.split("/")).read_text(encoding="utf-8")
