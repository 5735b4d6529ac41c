"""Prints a command's answer. Users' text stays text: it is never markup or a control code."""

import contextlib
import functools
import itertools
import json
import re
import sys
import time
from collections.abc import Iterator, Sequence
from typing import Any

import attrs
from rich import box
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn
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
_QUIET_SECONDS = 0.5  # a run shorter than this gets no progress bar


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
    columns = (*Progress.get_default_columns()[:2], MofNCompleteColumn(), TimeElapsedColumn())
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    counted, next_update = itertools.count(1), time.monotonic() + _QUIET_SECONDS

    def show(text: str, done: int, of: int | None) -> None:
        nonlocal next_update
        if time.monotonic() > next_update:
            next_update = time.monotonic() + 0.1
            if not bar.tasks or bar.tasks[-1].description != text:
                for earlier in bar.task_ids:
                    bar.remove_task(earlier)
                bar.add_task(text, total=of)
            bar.update(bar.task_ids[-1], completed=done)
            bar.start()

    try:
        yield {
            "progress": lambda done=0, of=total: show(what, done or next(counted), of),
            "building": functools.partial(show, "kernels compiled"),
        }
    finally:
        if bar.live.is_started:
            bar.stop()


def _cell(value: object) -> str:
    return f"{value:,}" if isinstance(value, int) else one_line(str(value))


def _styled(paragraph: str) -> Text:
    text = Text(as_text(paragraph))
    for pattern, style in _STYLES.items():
        text.highlight_regex(pattern, style)
    return text
