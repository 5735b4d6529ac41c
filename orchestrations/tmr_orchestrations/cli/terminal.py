"""Prints a command's answer. Users' text stays text: it is never markup or a control code."""

import contextlib
import itertools
import json
import re
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from typing import Any

import attrs
from rich import box
from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_STYLES = {
    r"(?m)^(error\b[^:]*|failure in [^:]*|wrong result)": "bold red",
    r"(?m)^(warning|incomplete)\b[^:]*": "bold yellow",
    r"(?m)^  (why|fix|seen|try|replay) ": "cyan",
    r"(?m)^ +(\d* \||-->)": "bold blue",
    r"(?m)(?<=  \|) +-+ .*": "blue",
    r"(?m)(?<=  \|) +\^+ .*": "bold red",
    r"(?m)^== .*": "bold",
    r"(?m)^verified\b": "bold green",
}
_QUIET_SECONDS = 1  # a run shorter than this gets no progress bar


@attrs.frozen
class Answer:
    ok: bool
    fields: dict[str, Any]  # for --json
    paragraphs: Sequence[str | Table]  # for people
    is_refused: bool = False  # in part: some target could not be used


def show(answer: Answer, as_json: bool) -> None:
    if as_json:
        print(json.dumps({"ok": answer.ok} | answer.fields, allow_nan=False))
        return
    console = Console(highlight=False, width=None if sys.stdout.isatty() else 160)
    with console.capture() as page:
        for number, paragraph in enumerate(filter(None, answer.paragraphs)):
            console.line(min(number, 1))
            if isinstance(paragraph, Table):
                console.print(paragraph)
            else:
                console.print(_styled(paragraph), soft_wrap=True)
    encoding = sys.stdout.encoding or "utf-8"
    sys.stdout.write(page.get().encode(encoding, "backslashreplace").decode(encoding))


def as_text(text: str) -> str:
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def one_line(text: str) -> str:
    return as_text(text).replace("\n", "\\n")


def table(headers: Sequence[str], rows: Sequence[Sequence[object]]) -> Table:
    """Numbers get separators and go to the right."""
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, show_header=any(headers))
    for column, header in enumerate(headers):
        numeric = any(isinstance(row[column], int) for row in rows)
        grid.add_column(header, justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        grid.add_row(*(Text(_cell(value)) for value in row))
    return grid


@contextlib.contextmanager
def progress(what: str, total: int | None = None) -> Iterator[dict[str, Any]]:
    """Keywords for a command's function, which drive a bar if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield {}
        return
    activity, counted = _Activity(), itertools.count(1)
    console = Console(stderr=True)
    live = Live(activity, console=console, transient=True, redirect_stdout=False)
    (timer := threading.Timer(_QUIET_SECONDS, live.start, [True])).start()
    try:
        yield {
            "progress": lambda done=0, of=total: activity.note(what, done or next(counted), of),
            "doing": activity.note,
        }
    finally:
        timer.cancel()
        timer.join()
        live.stop()


class _Activity:
    """The latest news. A thread of rich's draws it, so it moves even while nothing is reported."""

    def __init__(self) -> None:
        self._news: tuple[str, int, int | None] = "starting", 0, None
        self._began = time.monotonic()

    def note(self, what: str, done: int, total: int | None) -> None:
        self._news = what, done, total

    def __rich__(self) -> Table:
        (what, done, total), line = self._news, Table.grid(padding=(0, 1))
        count = f"{done:,}/{total:,}" if total else f"{done:,}" if done else ""
        texts = one_line(what), count, f"{time.monotonic() - self._began:.0f} s"
        line.add_row(ProgressBar(total, done, width=20), *map(Text, filter(None, texts)))
        return line


def _cell(value: object) -> str:
    return f"{value:,}" if isinstance(value, int) else one_line(str(value))


def _styled(paragraph: str) -> Text:
    text = Text(as_text(paragraph))
    for pattern, style in _STYLES.items():
        text.highlight_regex(pattern, style)
    return text
