"""Where the SARIF and the JUnit XML go."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from tmr_orchestrations.commands.ci import junit, sarif
from tmr_orchestrations.commands.ci.checked import Checked
from tmr_orchestrations.targets.loading import CPP_INPUTS
from tmr_orchestrations.targets.options import UsageError
from tmr_runtime.formats.atomic import same_path, write_atomically
from tmr_runtime.formats.text import PathLike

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
