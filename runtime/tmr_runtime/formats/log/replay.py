"""Makes a log's calls again, for the graph as if nothing retired."""

from tmr_runtime.base.config import Config
from tmr_runtime.calls.call import Accessor, Call, Task
from tmr_runtime.edges.dependencies import Dependencies, Edge, Wait
from tmr_runtime.formats.program.binding import Binder
from tmr_runtime.record import events


class Replay:
    def __init__(self, config: Config) -> None:
        self._binder = Binder(config)
        self._dependencies = Dependencies(config)

    def call(self, event: events.CallEvent) -> Call:
        """Raises ``ValueError`` for a call that does not fit with those before it."""
        due = self._binder.scopes.next_id()
        if isinstance(event, events.Submit) and event.task != str(due):
            raise ValueError(f"by the scopes so far this task is {due}, not {event.task}")
        return self._binder.bind(event.call)

    def edges(self, task: Task) -> list[Edge]:
        """Ask once for each task, in order."""
        return self._dependencies.add(task).edges

    def waits(self, call: Accessor) -> list[Wait]:
        return self._dependencies.waits(call)
