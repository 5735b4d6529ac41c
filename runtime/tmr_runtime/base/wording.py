"""Pieces of the sentences and tables in errors and reports. A user's text always stays text."""

import html
import re
from collections.abc import Iterable, Sequence
from typing import Any

# Control codes, line and paragraph separators, what reorders text, and lone surrogates.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def one_line(text: str) -> str:
    """``text`` with its line breaks and other control codes spelt as Python's escapes."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def join_lines(lines: Iterable[str], indent: str = "") -> str:
    """Each item makes exactly one line. All but the first are indented."""
    return f"\n{indent}".join(map(one_line, lines))


def as_paragraph(text: str) -> str:
    """Text that may rightly have several lines, such as an exception's. Later ones are indented."""
    return join_lines((line.removeprefix("  ") for line in text.split("\n")), "  ")


def shortened(text: str, most: int = 140) -> str:
    """One line, for a repr."""
    return one_line(text if len(text) <= most else f"{text[: most - 3]}...")


def at(site: str | None) -> str:
    """`` at file:line``, or nothing where the site is unknown."""
    return f" at {site}" if site else ""


def at_stack(site: str | None) -> str:
    """The same, with the line that called it if it is inside a helper."""
    callers = getattr(site, "callers", ())
    return at(site) + (f" (called at {callers[0]})" if callers else "")


def listed(items: Sequence[object], word: str = "and", most: int = 6) -> str:
    """``a, b and c``. A long list ends in how many more there are."""
    names = list(map(str, items[:most]))
    names += [f"{len(items) - most:,} more"] if len(items) > most else []
    return f" {word} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def many(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def duration(ns: int) -> str:
    return f"{ns / 1e6:,.2f} ms" if ns >= 1e6 else f"{ns / 1e3:.1f} µs"


def without_addresses(text: str) -> str:
    """Python's reprs hold process addresses, which would make equal runs look different."""
    return re.sub(r" at 0x[0-9a-fA-F]+", "", text)


def kind_of(value: Any) -> str:
    """What a wrong value is, without printing its contents."""
    name = type(value).__name__
    return {
        "ndarray": "a NumPy array",
        "NoneType": "None",
        "coroutine": "a call that was not awaited",
        "Submitted": "the result of a submit (use its .task_id or .outputs)",
    }.get(name, f"{'an' if name[0] in 'aeiouAEIOU' else 'a'} {name}")


_MOST_ROWS = 50
_TEXT = 'style="text-align: left; white-space: pre-wrap"'


def html_table(headers: Sequence[str], rows: Sequence[Sequence[object]], caption: str = "") -> str:
    """The caption goes below. ``None`` is an empty cell, and a long table is cut short."""
    head = "".join(f"<th {_TEXT}>{_escape(header)}</th>" for header in headers)
    lines = [f"<tr>{head}</tr>"] if headers else []
    lines += [f"<tr>{''.join(map(_cell, row))}</tr>" for row in rows[:_MOST_ROWS]]
    if len(rows) > _MOST_ROWS:
        caption = f"and {len(rows) - _MOST_ROWS:,} more rows\n{caption}".strip()
    table = f"<table>{''.join(lines)}</table>" if rows else ""
    below = f"<p {_TEXT}>{_escape(caption)}</p>" if caption else ""
    return f'<div class="tex2jax_ignore mathjax_ignore">{table}{below}</div>'


def _cell(value: object) -> str:
    if type(value) is int:
        return f"<td>{value:,}</td>"
    return f"<td {_TEXT}>{_escape('' if value is None else str(value))}</td>"


def _escape(text: str) -> str:
    return html.escape(join_lines(text.split("\n")))


def on_chip(chip: int | None) -> str:
    return "" if chip is None else f" on chip {chip}"
