"""Puts messages together line by line, so that a user's name cannot pose as a line of ours."""

import re
from collections.abc import Iterable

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
