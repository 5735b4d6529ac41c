"""A batch: the runs of one submission to an executor, and how they are made wherever it lands."""

import os
import pickle
import uuid
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, ClassVar, TypeVar

import attrs
import trio

from tmr_actors.analyses.pool.spool import Spool
from tmr_actors.analyses.trial import Trial, trial_of
from tmr_actors.emulator import Settings, execute
from tmr_actors.programs.protocol import Program
from tmr_runtime.base.errors import RunError

T = TypeVar("T")


class NotPortableError(TypeError):
    """The program cannot be sent to the executor's processes."""

    def __str__(self) -> str:
        return (
            f"the orchestration cannot be sent to another process ({self.args[0]}). Define it and "
            "its verify function at the top level of an importable module, and pass only "
            "arguments that can be pickled; or use no executor, or one job"
        )


def in_new_trio(function: Callable[..., Awaitable[T]], *args: object) -> T:
    """``trio.run``, moved to another thread if this one is running Trio already."""
    if not trio.lowlevel.in_trio_run():
        return trio.run(function, *args)
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(trio.run, function, *args).result()


@attrs.frozen
class Batch:
    preloaded: ClassVar[Program]  # in a process that was sent its program when it started

    program: Program | None  # None for the preloaded one
    runs: list[Settings]
    keep_arrays: bool
    spool: Spool | None
    home: int = attrs.Factory(os.getpid)
    # Dask would take two equal submissions for one, and some runs are made twice on purpose.
    name: str = attrs.Factory(lambda: uuid.uuid4().hex)

    def run(self) -> list[Trial]:
        return in_new_trio(self._run_all)  # a forked process inherits its parent's Trio state

    async def _run_all(self) -> list[Trial]:
        trials: list[Trial] = []
        if self.spool:
            self.spool.begin()
        for settings in self.runs:
            if self.spool and trials:  # the last one is returned at once, so it needs no spool
                self.spool.keep(trials[-1])
            program = self.program or self.preloaded
            trial = trial_of(await execute(program, settings), self.keep_arrays)
            if trial.failure and os.getpid() != self.home:
                error, mismatch = _sendable(trial.error), _sendable(trial.mismatch)
                trial = attrs.evolve(trial, error=error, mismatch=mismatch)
            trials.append(trial)
        return trials


def _sendable(error: Any) -> Any:
    """``error``, or a stand-in if it could not leave this process."""
    if isinstance(error, RunError):
        error.__cause__ = _sendable(error.__cause__)
    try:
        pickle.loads(pickle.dumps(error))
    except Exception:
        return RuntimeError(f"{type(error).__name__}: {error}")
    return error
