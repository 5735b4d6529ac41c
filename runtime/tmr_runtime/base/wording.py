"""Small pieces of the sentences in errors and reports."""

import re
from collections.abc import Sequence
from typing import Any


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
    names += [f"{len(items) - most:,} more"] * (len(items) > most)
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
