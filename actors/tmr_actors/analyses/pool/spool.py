"""Spools: files in which a pool's processes keep their finished trials, in case they die."""

import contextlib
import os
import pickle
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import attrs

from tmr_actors.analyses.trial import Trial


@attrs.define
class Spool:
    """The file of one batch. If it cannot be written the batch goes on, but a death loses more."""

    path: str
    _whole: bool = True  # a trial after a gap would be taken for the missing one

    def begin(self) -> None:
        self._append(b"")

    def keep(self, trial: Trial) -> None:
        self._append(pickle.dumps(trial))

    def was_begun(self) -> bool:
        return Path(self.path).exists()

    def trials(self) -> Iterator[Trial]:
        at_its_end = contextlib.suppress(OSError, EOFError, pickle.UnpicklingError)
        with at_its_end, Path(self.path).open("rb") as file:
            while True:
                yield pickle.load(file)

    def remove(self) -> None:
        with contextlib.suppress(OSError):
            Path(self.path).unlink()

    def _append(self, data: bytes) -> None:
        if self._whole:
            try:
                with Path(self.path).open("ab", buffering=0) as file:
                    self._whole = file.write(data) == len(data)
            except OSError:
                self._whole = False


@contextlib.contextmanager
def spool_folder() -> Iterator[str | None]:
    """A private folder, or ``None`` if there is no room for one."""
    try:
        folder = tempfile.TemporaryDirectory("", _prefix(os.getpid()), ignore_cleanup_errors=True)
    except OSError:
        folder = None
    with folder or contextlib.nullcontext() as path:
        yield path


def remove_spools(process: int | None) -> None:
    """Remove the spool folders of a process that was killed."""
    with contextlib.suppress(OSError):
        for folder in Path(tempfile.gettempdir()).glob(f"{_prefix(process)}*"):
            shutil.rmtree(folder, ignore_errors=True)


def _prefix(process: int | None) -> str:
    return f"tmr-spools-{process}-"
