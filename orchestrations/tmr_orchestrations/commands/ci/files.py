"""The files that a check writes: for CI, and a first suppression file."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from tmr_orchestrations.commands.ci import junit, sarif
from tmr_orchestrations.commands.ci.checked import Checked
from tmr_orchestrations.commands.ci.known import accepting
from tmr_orchestrations.commands.run import CheckResult
from tmr_orchestrations.targets.loading import CPP_INPUTS
from tmr_orchestrations.targets.options import Options, UsageError
from tmr_runtime.base.wording import many, one_line
from tmr_runtime.findings.rules import ENDINGS
from tmr_runtime.formats.files import PathLike, same_path, write_atomically
from tmr_runtime.formats.suppressions import starting_entries, write_suppressions

_WRITERS = {"sarif": sarif.write, "junit": junit.write}


class CiFiles:
    """Made before the checks, so that a path that cannot be used is refused before a long wait.

    ``others`` are whatever else the command reads or writes.
    """

    def __init__(self, others: Iterable[object], **paths: PathLike | None) -> None:
        self._paths = {name: Path(path) for name, path in paths.items() if path}
        taken = list(others)
        for name, path in self._paths.items():
            if path.is_dir():
                raise UsageError(f"--{name} {path} is a folder: name a file")
            is_source = path.suffix in CPP_INPUTS and path.exists()
            if is_source or any(same_path(path, other) for other in taken):
                raise UsageError(f"--{name} {path} would overwrite an input or another output")
            path.parent.mkdir(parents=True, exist_ok=True)
            taken.append(path)

    def write(self, checks: Sequence[Checked]) -> None:
        for name, path in self._paths.items():
            with write_atomically(path) as file:
                _WRITERS[name](checks, file)


def refuse_existing(path: PathLike | None) -> None:
    if path and Path(path).exists():
        raise UsageError(f"{path} exists, and may hold your notes: name a new file")


def write_starter(
    path: PathLike, options: Options, results: list[CheckResult], checks: Sequence[Checked] = ()
) -> str:
    """Returns a line that says what was written. ``checks`` are those of a suite."""
    runs = [run for result in results for run in result.programs]
    groups = [run.findings + run.silenced for run in runs]
    gaps = [gap for result in results for gap in result.incomplete if gap.cause not in ENDINGS]
    entries = starting_entries(options.suppressions, groups, gaps)
    entries += [entry for entry in dict.fromkeys(accepting(checks, path)) if entry not in entries]
    write_suppressions(path, entries)
    wrote = f"wrote {many(len(entries), 'suppression')} to {path}"
    return one_line(f"{wrote}: delete those that are real bugs")
