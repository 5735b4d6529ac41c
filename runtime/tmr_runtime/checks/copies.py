"""Finds results that the host's copying loses.

The host does not upload an OUT argument, but copies all of it back, so any part that the run
leaves unwritten comes back as garbage. It never copies an IN argument back, so a write to one is
lost unless the run itself reads it.
"""

import collections

from tmr_runtime.calls.call import NO_DEP, NOT_UPLOADED, Accessor, Kind, Task
from tmr_runtime.checks.check import Check
from tmr_runtime.findings.finding import Finding, Side
from tmr_runtime.fixes.doubts import unwritten_part
from tmr_runtime.record.accesses import DATA, READ, Access
from tmr_runtime.regions.region import overlaps
from tmr_runtime.tensors.tensor import Buffer


class CopyCheck(Check):
    def begin(self) -> None:
        self._inputs = set(self.recording.arguments_passed("in"))
        self._last_writes: dict[Buffer, list[Access]] = {}  # of the last call that wrote each

    def visit(self, node: int, call: Task | Accessor, accesses: list[Access]) -> None:
        if not self._inputs:
            return
        own = collections.defaultdict[Buffer, list[Access]](list)
        for access in accesses:
            if access.buffer in self._inputs:
                own[access.buffer].append(access)
        for buffer, touches in own.items():
            unread = self._last_writes.get(buffer, [])
            if any(_may_read(a) and overlaps(a.region, w.region) for w in unread for a in touches):
                del self._last_writes[buffer]
            if writes := [access for access in touches if access.mode is not READ]:
                self._last_writes[buffer] = writes if _is_left_for_others(writes, touches) else []

    def finish(self) -> None:
        if not self.recording.finished:
            return
        for writes in filter(None, self._last_writes.values()):
            self.groups.add(_discarded(writes[0]))
        partial = self.recording.arguments_passed("partial")
        for buffer in self.recording.arguments_passed(*NOT_UPLOADED):
            accesses = [access for _, access in self.graph.output_accesses.get(buffer, ())]
            if finding := _left_unwritten(buffer, accesses, buffer in partial):
                self.groups.add(finding)


def _may_read(access: Access) -> bool:
    return access.mode is READ or (not access.is_exact and access.kind is Kind.INOUT)


def _is_left_for_others(writes: list[Access], touches: list[Access]) -> bool:
    """Whether the call surely writes, and not just to a signal, a pipe or its own scratch space."""
    if not all(write.is_exact or write.kind is Kind.OUTPUT_EXISTING for write in writes):
        return False
    if any(touch.use is not DATA or touch.phase for touch in touches):
        return False
    # A unit's touches are listed as their lines were first reached.
    first, later = writes[0], touches[touches.index(writes[0]) :]
    return not any(
        read.mode is READ and read.unit == first.unit and overlaps(read.region, first.region)
        for read in later
    )


def _discarded(write: Access) -> Finding:
    name = write.buffer.name
    return Finding(
        kind="discarded_write",
        summary=f"{write.who} writes {write.what}, and nothing reads that",
        tensor=name,
        first=Side.of_host("pass", name),
        second=Side.of(write),
        cause="not_copied_back",
        why=f"{name} is IN in the signature, so it is never copied back",
        fix=f"make {name} OUT or INOUT in the orchestration's signature, or drop the write",
    )


def _left_unwritten(buffer: Buffer, accesses: list[Access], is_partial: bool) -> Finding | None:
    writes = [a for a in accesses if a.mode is not READ or (a.kind is NO_DEP and not a.observed)]
    if not (left := unwritten_part(buffer, {write.region for write in writes})):
        return None
    name, host = buffer.name, Side.of_host("return", buffer.name)
    fix = f"write the rest, or make {name} INOUT in the orchestration's signature"
    writers = {write.region: write for write in writes}
    if twice := next((w for w in writes if writers[w.region].call is not w.call), None):
        both = f"{twice.who} and {writers[twice.region].who} both write {twice.what}"
        fix = f"suspect an offset first: {both}. Otherwise {fix}"
    return Finding(
        kind="unwritten_output",
        severity="warning" if is_partial and writes else "error",
        summary=f"nothing writes {left}",
        tensor=name,
        first=Side.of(writes[-1]) if writes else host,
        second=Side.of_host("return", left.first),
        cause="not_uploaded",
        why=f"{name} is OUT in the signature, so it is never uploaded, and that part is garbage",
        fix=fix,
    )
