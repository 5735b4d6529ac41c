"""``tmr explore``"""

import contextlib
import multiprocessing
import signal
import sys
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor

import attrs
import trio

from tmr_actors.exploring.explorer import survey
from tmr_actors.exploring.runner import NotPortableError
from tmr_actors.exploring.trial import Subject
from tmr_actors.scripts import Script
from tmr_orchestrations.cli.check import answer_for
from tmr_orchestrations.cli.options import Options, UsageError
from tmr_orchestrations.cli.targets import load_target
from tmr_orchestrations.cli.terminal import Answer, progress


def main(options: Options, runs: int, jobs: int, seed: int, show_all: bool) -> Answer:
    target = load_target(options, check=True, reruns=True)
    with _processes(jobs, target.subject) as executor, progress("schedules", runs) as advance:
        try:
            subject = _Resident(target.subject)
            done = trio.run(survey, subject, target.settings, runs, seed, executor, advance)
        except NotPortableError as error:
            raise UsageError(str(error)) from None
    answer, exploration = answer_for(done, target, options, show_all), done.exploration
    outcomes = [attrs.asdict(outcome) for outcome in exploration.outcomes]
    lines = [
        f"seeded schedules, after the check and its witnesses: {exploration.runs:,}",
        f"distinct outcomes: {len(outcomes):,}; kinds of failure: {len(exploration.failures):,}",
    ]
    if len(outcomes) > 1:
        commonest = sorted(exploration.outcomes, key=lambda outcome: -outcome.count)[:5]
        lines += [f"  {o.count:5,} like --schedule {o.schedule}" for o in commonest]
    fields = answer.fields | {"runs": exploration.runs, "outcomes": outcomes}
    return Answer(answer.ok, fields, [*answer.paragraphs, "\n".join(lines)])


class _Resident:
    """A subject that each worker is given once, so that its arrays do not travel with every run."""

    in_this_worker: Subject

    def __init__(self, subject: Subject) -> None:
        self._subject = subject

    def script(self) -> Script:
        return self._subject.script()

    def verify(self, script: Script) -> None:
        self._subject.verify(script)

    def __reduce__(self) -> tuple[object, ...]:
        return getattr, (_Resident, "in_this_worker")


@contextlib.contextmanager
def _processes(jobs: int, subject: Subject) -> Iterator[Executor | None]:
    if jobs == 1:
        yield None
        return
    pool = ProcessPoolExecutor(
        jobs, multiprocessing.get_context("spawn"), _start_worker, (subject,)
    )
    try:
        yield pool
    except BaseException:
        for worker in multiprocessing.active_children():  # or we would wait for their runs
            worker.terminate()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(subject: Subject) -> None:
    _Resident.in_this_worker = subject
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the command stops its workers itself
    sys.stdout = sys.stderr
