"""Warns, under the ``device`` profile, of accessors that declare dependencies."""

from tmr_runtime.calls.call import Accessor, Task
from tmr_runtime.checks.check import Check
from tmr_runtime.findings.finding import Finding, Side
from tmr_runtime.fixes import spelling
from tmr_runtime.fixes.ordering import dummy_fix
from tmr_runtime.record.accesses import Access


class DeclaredDepsCheck(Check):
    def visit(self, node: int, call: Task | Accessor, accesses: list[Access]) -> None:
        config = self.recording.config
        if call.deps and isinstance(call, Accessor) and config.profile_name == "device":
            self.groups.add(_finding(accesses[0], dummy_fix(self._awaited(node, call), call)))

    def _awaited(self, node: int, call: Accessor) -> list[Task]:
        """Its dependencies, and the consumers of those that a set waits for too."""
        graph = self.graph
        declared = dict.fromkeys(graph.node[dep] for dep in call.deps)
        consumers = [
            pred for pred in graph.preds[node] if declared.keys() & graph.pins.get(pred, ())
        ]
        tasks = map(graph.call, declared | dict.fromkeys(consumers if call.op == "set" else ()))
        return [task for task in tasks if isinstance(task, Task)]


def _finding(access: Access, dummy: str) -> Finding:
    deps = spelling.deps_parameter(access.call)
    return Finding(
        kind="needs_declared_deps",
        summary=f"{access.call.kernel} has {deps}, which today's device does not offer",
        tensor=access.buffer.name,
        first=Side.of(access),
        second=Side.of(access),
        cause="declared_deps",
        why="on the device an accessor waits only for what the TensorMap shows it",
        fix=f"{dummy}; then drop the accessor's {deps}",
    )
