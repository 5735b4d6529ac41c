"""Counts trials as they come in, so that memory does not grow with their number."""

import collections
from collections.abc import Iterator

import attrs

from tmr_actors.analyses.trial import Trial


class Tally:
    """Iterate for the first trial of each sort, and how many there were of that sort."""

    def __init__(self) -> None:
        self._firsts: dict[str, Trial] = {}
        self._counts = collections.Counter[str]()

    def add_outcome(self, trial: Trial) -> None:
        # Every run may have an outcome of its own, and an error refers to its run's arrays.
        self._add(trial.outcome, attrs.evolve(trial, error=None, mismatch=None))

    def add_failure(self, trial: Trial, keep_traceback: bool = False) -> None:
        if trial.failure_kind in self._firsts and not keep_traceback:
            _drop_frames(trial.failure)
        if trial.failure_kind:
            self._add(trial.failure_kind, attrs.evolve(trial, arrays={}))

    def __iter__(self) -> Iterator[tuple[Trial, int]]:
        return zip(self._firsts.values(), self._counts.values(), strict=True)

    def __len__(self) -> int:
        return len(self._firsts)

    def _add(self, sort: str, trial: Trial) -> None:
        self._firsts.setdefault(sort, trial)
        self._counts[sort] += 1


def _drop_frames(error: BaseException | None) -> None:
    """Free a run's arrays now.

    A traceback's frames are in a reference cycle with them. The garbage collector would break it,
    but far too late, since it counts objects and not their sizes.
    """
    while error is not None and error.__traceback__:
        error.__traceback__ = None
        error = error.__cause__ or error.__context__
