"""The orchestrator's log events, and their fields."""

from typing import Any

from tmr_actors.machine import Log
from tmr_runtime.base.ids import TaskId
from tmr_runtime.calls.call import Accessor, Call, External, ScopeBegin, ScopeEnd, Task
from tmr_runtime.edges.dependencies import Edge, Wait
from tmr_runtime.edges.tensormap import Entry
from tmr_runtime.formats.program import row_of
from tmr_runtime.rings.ring import Resource, Shortage, Slot
from tmr_runtime.tensors.dtypes import to_json


class Journal:
    def __init__(self, log: Log) -> None:
        self.log = log
        self._labels: dict[TaskId, str] = {}  # only a program file's tasks have them

    def row(self, call: Call) -> dict[str, Any]:
        return row_of(call, lambda task_id: self._labels.get(task_id) or str(task_id))

    def structure(self, call: External | ScopeBegin | ScopeEnd) -> None:
        if isinstance(call, External):
            self.log("tensor.external", tensor=call.tensor.buffer.key, call=self.row(call))
            return
        scope = call.scope
        event = "scope.begin" if isinstance(call, ScopeBegin) else "scope.end"
        self.log(event, scope=scope.number, depth=scope.depth, ring=scope.ring, call=self.row(call))

    def submit(self, slot: Slot) -> None:
        task, wiring, log = slot.task, slot.wiring, self.log
        name = str(task.id)
        if task.label:
            self._labels[task.id] = task.label
        log(
            "task.submit",
            task=name,
            kernel=task.kernel,
            site=task.site and str(task.site),
            call=self.row(task),
        )
        if size := slot.heap_bytes:
            log("heap.alloc", task=name, ring=task.id.ring, address=slot.address, bytes=size)
        for edge in wiring.edges:
            reasons = _reasons(task, edge)
            log(
                "task.edge",
                task=name,
                pred=str(edge.pred),
                succ=name,
                retains=edge.retains,
                reasons=reasons,
            )
        self.removed(wiring.removed, "covered")
        for entry in wiring.entries:
            log("map.insert", task=name, tensor=entry.tensor.buffer.key, writes=entry.writes)

    def removed(self, entries: list[Entry], cause: str) -> None:
        for entry in entries:
            task, tensor = str(entry.task), entry.tensor.buffer.key
            self.log("map.remove", task=task, tensor=tensor, writes=entry.writes, cause=cause)

    def stall(self, task: Task, lack: Shortage) -> None:
        self.log(
            "ring.stall",
            task=str(task.id),
            ring=task.id.ring,
            resource=lack.resource,
            needed=lack.needed,
            free=lack.free,
            site=task.site and str(task.site),
        )

    def resume(self, task: Task, resource: Resource, waited: int) -> None:
        ring = task.id.ring
        self.log("ring.resume", task=str(task.id), ring=ring, resource=resource, waited=waited)

    def wait(self, call: Accessor, pending: list[Wait]) -> None:
        self.log(
            "host.wait",
            accessor=call.name,
            tensor=call.tensor.buffer.key,
            site=call.site and str(call.site),
            waits=[{"task": str(wait.task), "role": wait.role} for wait in pending],
        )

    def access(self, call: Accessor, value: Any) -> None:
        self.log(
            "host.read" if call.op == "get" else "host.write",
            accessor=call.name,
            tensor=call.tensor.buffer.key,
            site=call.site and str(call.site),
            value=None if value is None else to_json(value),
            call=self.row(call),
        )


def _reasons(task: Task, edge: Edge) -> list[dict[str, Any]]:
    reasons = []
    for reason in edge.reasons:
        fields: dict[str, Any] = {"source": reason.source}
        if reason.argument is not None:
            fields["argument"] = reason.argument
            fields["tensor"] = task.args[reason.argument].tensor.buffer.key
        if reason.hazard:
            fields["hazard"] = reason.hazard
        reasons.append(fields)
    return reasons
