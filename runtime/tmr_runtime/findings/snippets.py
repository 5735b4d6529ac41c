"""Finds the source lines that sites name, and draws them with marks beneath, as rustc does."""

import itertools
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from tmr_runtime.base.sites import Site
from tmr_runtime.base.wording import one_line

_MOST_LINES, _MOST_COLUMNS, _MOST_BYTES = 4, 160, 16 << 20
_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\]|\\.)*"|\s(?:#|// ).*')


class Excerpt(NamedTuple):
    file: Path
    line: int  # the number of the first
    lines: list[str]  # safe to print: tabs are expanded, control codes spelt out, long ones cut


def source_file(site: str | None, *folders: Path) -> Path | None:
    """The file of a site that a run made. For one read from a file, the first in ``folders``.

    Anyone may have written such a site, so it never leads outside those folders.
    """
    if not site or (site := _as_site(site)).line is None:
        return None
    if site.file:
        return site.file if os.path.isfile(site.file) else None  # noqa: PTH113 - it never raises
    for folder in folders:
        file = folder / site.path
        if os.path.isfile(file) and file.resolve().is_relative_to(folder.resolve()):  # noqa: PTH113
            return file
    return None


def excerpt(site: str | None, *folders: Path) -> Excerpt | None:
    """The site's line, and the next few while its brackets are open. ``None`` if it has none."""
    file, number = source_file(site, *folders), _as_site(site or "").line
    try:
        if not file or not number or number > _MOST_BYTES or file.stat().st_size > _MOST_BYTES:
            return None
        with file.open(encoding="utf-8-sig", errors="replace") as text:
            following = list(itertools.islice(text, number - 1, number - 1 + _MOST_LINES))
    except OSError:
        return None
    lines, depth = [], 0
    for line in following:
        shown = one_line(line[: 2 * _MOST_COLUMNS].rstrip().expandtabs(4))
        lines.append(shown if len(shown) <= _MOST_COLUMNS else f"{shown[:_MOST_COLUMNS]}...")
        code = _STRING_OR_COMMENT.sub("", shown)
        if (depth := depth + code.count("(") - code.count(")")) <= 0:
            break
    return Excerpt(file, number, lines) if lines and lines[0] else None


def _as_site(site: str) -> Site:
    return site if isinstance(site, Site) else Site(site)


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
