"""Tables for a notebook. Users' text stays text: it is never markup, or a formula for MathJax."""

import html
from collections.abc import Sequence

from tmr_runtime.base.lines import join_lines

_MOST_ROWS = 50
_TEXT = 'style="text-align: left; white-space: pre-wrap"'


def html_table(headers: Sequence[str], rows: Sequence[Sequence[object]], caption: str = "") -> str:
    """The caption goes below. ``None`` is an empty cell, and a long table is cut short."""
    head = "".join(f"<th {_TEXT}>{_escape(header)}</th>" for header in headers)
    lines = [f"<tr>{head}</tr>"] * bool(headers)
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
