"""Leads from the C++ that PyPTO generated back to the user's own Python.

The orchestration's first comment names its function. A kernel's ``.pto`` file may give a Python
line for each instruction. Failing that, the dump of the front end shows where a function begins.
"""

import contextlib
import re
from pathlib import Path

from tmr_runtime.base.sites import Site
from tmr_runtime.base.wording import at
from tmr_runtime.findings.finding import Side

FRONT_END = "passes_dump/00_frontend.py"
_FUNCTION = re.compile(r"(?m)^// Orchestration Function: (\w+)")
_LOCATION = re.compile(r'\bloc\("([^"<]+)":(\d+)')
_INSTRUCTION = re.compile(r"\b(T[A-Z_]+|MSCATTER|MGATHER)\s*[(<]")


class Origins:
    def __init__(self, orchestration: Path) -> None:
        self._folder, header = orchestration.parent.parent, _FUNCTION.search(_text(orchestration))
        self._function = header[1] if header else None
        is_nested = self._folder.parent.name == "next_levels"
        dump = _text(self._folder / FRONT_END)
        if is_nested and not dump:
            dump = _text(self._folder / "../.." / FRONT_END)
        self._defined_at = {
            found[1]: f"{FRONT_END}:{number}"
            for number, line in enumerate(dump.split("\n"), 1)
            if (found := re.match(r"\s*def (\w+)\(", line))
        }

    def of(self, side: Side) -> str | None:
        if not (self._function and side.site):
            return None
        kernels = side.kernel.split("+") if side.task_id else []
        # PyPTO cuts a function that uses both kinds of core in two.
        names = (name for each in kernels for name in (each, re.sub("_ai[cv]$", "", each)))
        function = next(filter(self._defined_at.__contains__, names), self._function)
        line = self._line_of(kernels, side.line) or self._defined_at.get(function)
        caller = f", called by {self._function}" if function != self._function else ""
        return f"PyPTO function {function}{at(line)}{caller}"

    def _line_of(self, kernels: list[str], line: str | None) -> str | None:
        file = line.file if isinstance(line, Site) else None
        stems = [file.stem, *kernels] if file else kernels
        paths = (
            f"{p}/{stem}.pto" for stem in stems for p in ("ptoas", "kernels/aiv", "kernels/aic")
        )
        pto = next(filter(None, (_text(self._folder / path) for path in paths)), "")
        same = _same_instruction(pto, line) if isinstance(line, Site) else ""
        found = _LOCATION.search(same) or _LOCATION.search(pto)
        return f"{found[1]}:{found[2]}" if found else None


def _same_instruction(pto: str, line: Site) -> str:
    """The assembler keeps their order, so they pair off if there are as many in each file."""
    rows = _text(line.file).split("\n") if line.file else []
    own = dict(enumerate(map(_INSTRUCTION.search, rows), 1))
    if not (instruction := own.get(line.line or 0)):
        return ""
    numbers = [number for number, found in own.items() if found and found[1] == instruction[1]]
    theirs = re.findall(rf"\bpto\.{instruction[1].lower()}\b.*", pto)
    return str(theirs[numbers.index(line.line or 0)]) if len(theirs) == len(numbers) else ""


def _text(path: Path) -> str:
    with contextlib.suppress(OSError):
        return path.read_text(encoding="utf-8-sig", errors="replace")
    return ""
