"""Draws source lines with marks beneath them, as rustc does."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from tmr_runtime.base.sites import Site
from tmr_runtime.findings.excerpts import Excerpt, excerpt


class Mark(NamedTuple):
    site: str | None
    label: str
    is_primary: bool = False  # it is underlined with ^, and the others with -


def snippet(marks: Iterable[Mark]) -> list[str]:
    """File by file, in the order of their lines. A site whose source is unknown is left out."""
    files: dict[Path, list[tuple[Excerpt, Mark]]] = {}
    for mark in dict.fromkeys(marks):
        if found := excerpt(mark.site):
            files.setdefault(found.file, []).append((found, mark))
    last = max((e.line + len(e.lines) - 1 for each in files.values() for e, _ in each), default=0)
    return [line for marked in files.values() for line in _file(marked, len(str(last)) + 2)]


def _file(marked: list[tuple[Excerpt, Mark]], gutter: int) -> Iterator[str]:
    lead, mark = max(marked, key=lambda pair: pair[1].is_primary)
    yield f"{'':{gutter}}--> {_shown(lead.file, mark)}:{lead.line}"
    excerpts = {found.line: found for found, _ in marked}
    texts = {e.line + n: text for e in excerpts.values() for n, text in enumerate(e.lines)}
    margin = min(_indent(text) for text in texts.values() if text)
    for number in sorted(texts):
        yield f"{number:{gutter}} | {texts[number][margin:]}".rstrip()
        for found, mark in marked:
            if found.line + len(found.lines) - 1 == number:
                start = min(_indent(text) for text in found.lines if text)
                line = "-^"[mark.is_primary] * (max(map(len, found.lines)) - start)
                yield f"{'':{gutter}} | {'':{start - margin}}{line} {mark.label}"


def _shown(file: Path, mark: Mark) -> str:
    """From the working folder, so that an editor can open it; outside that, as the site has it."""
    path = Path(os.path.relpath(file))
    return Site(mark.site).path if path.parts[0] == os.pardir else str(path)


def _indent(text: str) -> int:
    return len(text) - len(text.lstrip())
