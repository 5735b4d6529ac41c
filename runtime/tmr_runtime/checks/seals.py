"""Finds a large input that changed although no call writes it, and no write of it was seen."""

from tmr_runtime.base.wording import listed
from tmr_runtime.calls.call import Task
from tmr_runtime.checks.protocol import Check
from tmr_runtime.findings.finding import Finding, Side
from tmr_runtime.record.accesses import READ, Access


class SealCheck(Check):
    def finish(self) -> None:
        if not (broken := self.recording.broken_seals):
            return
        written, readers = set(), dict[object, list[Access]]()
        for _, call in self.graph.steps():
            for access in self.recording.accesses(call):
                if access.mode is not READ:
                    written.add(access.place()[0])
                elif access.buffer in broken and isinstance(call, Task):
                    readers.setdefault(access.place()[0], []).append(access)
        for storage, reads in readers.items():
            if storage not in written:
                self.groups.add(_finding(reads))


def _finding(reads: list[Access]) -> Finding:
    name = reads[0].buffer.name
    kernels = listed(list(dict.fromkeys(read.call.kernel for read in reads)), "or")
    return Finding(
        kind="undeclared_write",
        summary=f"{kernels} writes {name}, which every task takes as an INPUT",
        tensor=name,
        first=Side.of(reads[0], "claim"),
        second=Side.of(reads[0], "write"),
        cause="input",
        why=f"{name} has changed by the end of the run; it is too large to compare after each task",
        fix=f"pass {name} with add_inout to the tasks that write it",
    )
