"""Finds waits that passed in this run, but hang if they look too late: the cell has moved on."""

from tmr_runtime.base.wording import at
from tmr_runtime.calls.call import Task
from tmr_runtime.checks.check import Check
from tmr_runtime.dispatch.handovers import Await, Notify
from tmr_runtime.findings.finding import Finding, Side
from tmr_runtime.order.signals import members
from tmr_runtime.record.token import Hold, Token, Work


class MissedSignalCheck(Check):
    def finish(self) -> None:
        signals, owner = self.graph.signals, self.graph.phases.owner
        if not (signals and self.recording.finished):
            return
        for event, wait in enumerate(signals.events):
            if isinstance(wait, Await) and (found := signals.passed_by(event)):
                value, notifies = found
                last = max(members(notifies), key=lambda e: _rank(*owner[signals.nodes[e]]))
                waiter, sender = (owner[signals.nodes[each]][:2] for each in (event, last))
                self.groups.add(_finding(waiter, wait, sender, signals.events[last], value))


def _rank(task: Task, unit: int, phase: int) -> tuple[int, int, int]:
    """Unlike the run's order, this is the same under every schedule."""
    return task.order, unit, phase


def _finding(
    waiter: tuple[Task, int],
    wait: Await,
    sender: tuple[Task, int],
    notify: Notify | Await,
    value: int,
) -> Finding:
    (task, unit), (other, other_unit), cell = waiter, sender, str(wait.cell)
    fix = f"let the notify{at(notify.line)} come only after that wait has passed"
    if wait.comparison == "==" and wait.cell.initial < wait.value < value:
        fix = f"wait for {cell} >= {wait.value}{at(wait.line)}, or {fix}"
    if task is other:
        hold = Hold(Work(task.id, unit), "start", Work(other.id, other_unit))
    else:
        hold = Hold(Work(task.id), "start", None)
    return Finding(
        kind="missed_signal",
        summary=f"{task} waits for {wait}, which can pass by before it looks",
        tensor=wait.cell.name,
        first=Side.of_call(other, "notify", cell, notify.line),
        second=Side.of_call(task, "wait", cell, wait.line),
        cause="passed_by",
        why=f"the notifies that do not follow this wait can leave {cell} at {value}, for ever",
        fix=fix,
        witnesses=(str(Token("order", (hold,))),),
    )
