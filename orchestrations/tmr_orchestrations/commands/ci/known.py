"""Checks that are known not to pass, and that a suppression file accepts as they are.

A repository has tests that are meant to fail, and targets that cannot be checked or take too long.
"""

import fnmatch
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import attrs

from tmr_orchestrations.commands.ci.checked import Checked, refused
from tmr_orchestrations.targets.loading import Target, name_of
from tmr_orchestrations.targets.options import Options, UsageError
from tmr_orchestrations.targets.scenarios import split
from tmr_runtime.findings.rules import CHECK, ENDINGS, Suppression
from tmr_runtime.formats.files import PathLike
from tmr_runtime.formats.suppressions import accepting_check


class Known:
    def __init__(self, options: Options) -> None:
        self._entries = [e for e in options.suppressions if e.kind.lower() == CHECK]
        self._file, self._is_strict, self._used = options.suppress, options.strict, set[object]()

    @property
    def unused(self) -> list[str]:
        return [str(entry) for entry in self._entries if entry not in self._used]

    def left_out(self, target: Target, case: str | None) -> Checked | None:
        """One that is too slow is not begun, or a warmer cache would change what comes of it."""
        if not self._accepts(name_of(target), case, "out_of_time"):
            return None
        error = UsageError("it was not run, as it is known to take too long")
        return attrs.evolve(refused(target, case, error), is_accepted=True)

    def applied_to(self, checked: Checked) -> Checked:
        causes = [self._accepts(checked.target, checked.case, p.kind) for p in checked.problems]
        findings = checked.result.findings if checked.result else []
        has_news = any(self._is_strict or finding.severity == "error" for finding in findings)
        is_known = bool(causes) and all(causes) and not has_news
        return attrs.evolve(checked, is_accepted=True) if is_known else checked

    def _accepts(self, target: str, case: str | None, cause: str) -> bool:
        title = _title(target, case, self._file or "")
        entries = {
            entry
            for entry in self._entries
            if fnmatch.fnmatchcase(title, entry.target or "") and cause == str(entry.cause).lower()
        }
        self._used |= entries
        return bool(entries)


def accepting(checks: Sequence[Checked], file: PathLike) -> Iterator[Suppression]:
    for checked in (checked for checked in checks if not checked.is_accepted):
        for kind, message, _, names in checked.problems:
            if (cause := names[0] if kind == "incomplete_run" else kind) in ENDINGS:
                title = _title(checked.target, checked.case, file)
                yield accepting_check(title, cause, message.partition("\n")[0])


def _title(target: str, case: str | None, file: PathLike) -> str:
    """Its path starts from the suppression file's folder, wherever the command is run."""
    path, scene = split(target)
    if path.exists():
        target = ":".join(filter(None, [os.path.relpath(path, Path(file).parent), scene]))
    return f"{target} ({case})" if case else target
