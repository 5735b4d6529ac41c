"""``--write-suppressions``: a new file that silences what was found."""

from pathlib import Path
from typing import TYPE_CHECKING

from tmr_orchestrations.targets.options import Options, UsageError
from tmr_runtime.base.lines import one_line
from tmr_runtime.base.wording import many
from tmr_runtime.findings.starter import starting_entries
from tmr_runtime.formats.suppressions import write_suppressions
from tmr_runtime.formats.text import PathLike

if TYPE_CHECKING:
    from tmr_orchestrations.commands.check import CheckResult


def refuse_existing(path: PathLike | None) -> None:
    if path and Path(path).exists():
        raise UsageError(f"{path} exists, and may hold your notes: name a new file")


def write_starter(path: PathLike, options: Options, results: "list[CheckResult]") -> str:
    """Returns a line that says what was written."""
    runs = [chip for result in results for chip in result.chips or [result]]
    groups = [run.findings + run.silenced for run in runs]
    gaps = [gap for result in results for gap in result.incomplete]
    entries = starting_entries(options.suppressions, groups, gaps)
    write_suppressions(path, entries)
    wrote = f"wrote {many(len(entries), 'suppression')} to {path}"
    return one_line(f"{wrote}: delete those that are real bugs")
