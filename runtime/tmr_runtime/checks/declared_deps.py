"""Warns, under the ``device`` profile, of accessors that declare dependencies."""

from tmr_runtime.calls.call import Accessor, Task
from tmr_runtime.checks.protocol import Check
from tmr_runtime.findings import spelling
from tmr_runtime.findings.finding import Finding, Side
from tmr_runtime.record.accesses import Access


class DeclaredDepsCheck(Check):
    def visit(self, node: int, call: Task | Accessor, accesses: list[Access]) -> None:
        config = self.recording.config
        if call.deps and isinstance(call, Accessor) and config.profile_name == "device":
            self.groups.add(_finding(accesses[0]))


def _finding(access: Access) -> Finding:
    deps = spelling.deps_parameter(access.call)
    return Finding(
        kind="needs_declared_deps",
        summary=f"{access.call.kernel} has {deps}, which today's device does not offer",
        tensor=access.buffer.name,
        first=Side.of(access),
        second=Side.of(access),
        cause="declared_deps",
        why="on the device an accessor waits only for what the TensorMap shows it",
        fix="in an auto scope, submit a dummy task with these dependencies and "
        f"{access.buffer.name} as INOUT, then drop {deps}",
    )
