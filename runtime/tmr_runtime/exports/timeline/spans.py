"""Pairs a log's events into spans: a kernel on a core, and the orchestrator waiting."""

import attrs

from tmr_runtime.base.config import Config
from tmr_runtime.record import events


@attrs.define
class UnitPause:
    """A unit waits, and keeps its core."""

    cause: events.Wait
    end: int | None = None  # None if it never woke

    @property
    def title(self) -> str:
        return f"wait for {self.cause.waits_for}"


@attrs.define
class UnitSpan:
    """One block of a task, on one lane."""

    dispatch: events.Dispatch
    core: int  # an index into Spans.cores
    kernel: str = ""
    start: int = -1
    end: int = -1
    finished: bool = False
    pauses: list[UnitPause] = attrs.Factory(list)


@attrs.frozen
class Pause:
    """A submit that stalled, or an accessor that waited."""

    cause: events.Stall | events.HostWait
    end: int
    finished: bool

    @property
    def title(self) -> str:
        cause = self.cause
        if isinstance(cause, events.HostWait):
            tasks = list(dict.fromkeys(wait.task for wait in cause.waits))
            more = f" and {len(tasks) - 3:,} more" if len(tasks) > 3 else ""
            return f"wait for {', '.join(tasks[:3])}{more}"
        place = "" if cause.resource == "tensormap_pool" else f" of ring {cause.ring}"
        return f"stall on {cause.resource}{place}"


class Spans:
    def __init__(self, config: Config) -> None:
        self.cores = list(config.topology.names().values())
        self._numbers = {name: number for number, name in enumerate(self.cores)}
        self._running: dict[str, UnitSpan] = {}  # by core
        self._waiting: events.Stall | events.HostWait | None = None

    def follow(self, event: events.Event) -> UnitSpan | Pause | None:
        """The span that ``event`` ends. Raises ``ValueError`` for an event out of place."""
        if isinstance(event, events.Dispatch):
            if event.core not in self._numbers or event.core in self._running:
                raise ValueError(f"{event.core} is no idle core of this machine")
            self._running[event.core] = UnitSpan(event, self._numbers[event.core])
        elif isinstance(event, events.Start):
            run = self._run(event, started=False)
            run.kernel, run.start = event.kernel, event.t
        elif isinstance(event, events.Wait):
            self._run(event, started=True).pauses.append(UnitPause(event))
        elif isinstance(event, events.Wake):
            if not (pauses := self._run(event, started=True).pauses):
                raise ValueError(f"{event.task} is not waiting on {event.actor}")
            pauses[-1].end = event.t
        elif isinstance(event, events.Finish):
            run = self._run(event, started=True)
            run.end, run.finished = event.t, True
            return self._running.pop(event.actor)
        elif isinstance(event, events.Stall | events.HostWait):
            self._waiting = event
        elif self._waiting and isinstance(event, events.Resume | events.Access):
            cause, self._waiting = self._waiting, None
            return Pause(cause, event.t, finished=True)
        return None

    def unfinished(self, now: int) -> list[UnitSpan | Pause]:
        """What was under way when the log ended."""
        runs = [attrs.evolve(run, end=now) for run in self._running.values() if run.start >= 0]
        return [*runs, *([Pause(self._waiting, now, finished=False)] if self._waiting else [])]

    def _run(self, event: events.TaskEvent, started: bool) -> UnitSpan:
        run = self._running.get(event.actor)
        if run is None or run.dispatch.task != event.task or (run.start >= 0) != started:
            state = "running" if started else "due"
            raise ValueError(f"{event.task} is not {state} on {event.actor}")
        return run
