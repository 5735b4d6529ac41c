"""What a page can show that is not in the log, such as source lines."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import attrs

from tmr_runtime.findings.snippets import excerpt

_MOST_EXCERPTS = 2000
# A log may name any file, and its page may be passed on. So only code is ever copied into it.
_CODE = ".py", ".c", ".cc", ".cpp", ".cxx", ".cce", ".h", ".hpp", ".inc"


@attrs.frozen
class Context:
    title: str | None = None  # in place of the run's name
    notes: Sequence[str] = ()  # to go under the verdict
    sites: Mapping[str, str] = attrs.Factory(dict)  # the run's own, which know their files
    folders: Sequence[Path] = ()  # in which to look for the files of other sites

    def excerpts(self, sites: Iterable[str | None]) -> list[tuple[str, int, list[str]]]:
        """Each site whose source is at hand, with the number of its first line, and its lines."""
        found = []
        for site in list(dict.fromkeys(filter(None, sites)))[:_MOST_EXCERPTS]:
            source = excerpt(self.sites.get(site, site), *self.folders)
            if source and source.file.suffix in _CODE:
                lines = textwrap.dedent("\n".join(source.lines)).split("\n")
                found.append((site, source.line, lines))
        return found
