"""Finds reads of a runtime output, or of an OUT argument, that nothing earlier has written.

C++ kernels often load padding, and then drop it. So what they read is traced through the run, and
counts only if it *escapes*: to an argument, a branch, an address, or code that is not observed.
"""

import functools

from tmr_runtime.base.wording import at
from tmr_runtime.calls.call import NOT_UPLOADED, Accessor, Kind, Task
from tmr_runtime.checks.check import Check
from tmr_runtime.checks.lifetimes import creator_side
from tmr_runtime.findings.finding import Finding, GroupKey, Root, Side, line_of
from tmr_runtime.fixes.moving import output_number
from tmr_runtime.fixes.ordering import clearing_fix
from tmr_runtime.memory.unknowns import Escape
from tmr_runtime.record.accesses import Access, Mode
from tmr_runtime.regions.elements import ElementSet, lies_within
from tmr_runtime.regions.region import Region, covers, overlaps, span
from tmr_runtime.tensors.tensor import Buffer


class UnwrittenCheck(Check):
    def begin(self) -> None:
        # The outputs that are not yet known to be written in full, and what of each is.
        arguments = self.recording.arguments_passed(*NOT_UPLOADED)
        self._written = {buffer: ElementSet(buffer.capacity) for buffer in arguments}
        self._examples: dict[GroupKey, Buffer] = {}

    @functools.cached_property
    def _escapes(self) -> dict[int, Escape]:
        """The first of each trace, or the first that is sure."""
        units = (unit for task in self.recording.observations.values() for unit in task.values())
        escapes = [*(e for unit in units for e in unit.escapes), *self.recording.escapes]
        escapes.sort(key=lambda escape: escape.is_doubtful)
        return {escape.trace: escape for escape in reversed(escapes)}

    def _create(self, task: Task) -> None:
        for argument in task.args:
            if argument.kind is Kind.OUTPUT and argument.initial_value is None:
                self._written[argument.tensor.buffer] = ElementSet(argument.tensor.buffer.capacity)

    def _mark_if_unsettled(self, task: Task) -> None:
        """The failure may have come before its predicate was read, or before its kernel wrote."""
        if task.predicate or self.recording.is_cut_off(task):
            for argument in task.args:
                if argument.kind is not Kind.INPUT:
                    self._mark(argument.tensor.buffer, argument.tensor.region)

    def visit(self, node: int, call: Task | Accessor, accesses: list[Access]) -> None:
        if isinstance(call, Task) and call.outputs:
            self._create(call)
        if not self._written:
            return
        if isinstance(call, Task) and not self.recording.finished:
            self._mark_if_unsettled(call)
        accesses = [access for access in accesses if access.buffer in self._written]
        for together in self._in_order(accesses):
            reads: dict[object, list[Access]] = {}
            for access in filter(_needs_a_writer, together):
                reads.setdefault((access.argument, access.buffer, access.mode), []).append(access)
            for parts in reads.values():
                if parts[0].buffer in self._written:
                    self._read(node, parts)
            for access in together:
                if access.mode is not Mode.READ:
                    self._mark(access.buffer, access.region)
        for access in accesses:
            if self.graph.last_user[access.buffer] is call:
                self._written.pop(access.buffer, None)

    def _in_order(self, accesses: list[Access]) -> list[list[Access]]:
        """Phase by phase, as they ran. Where two could swap, that is a conflict of its own."""
        if not (accesses and self.graph.hands_over(accesses[0].call)):
            return [accesses]
        phases: dict[int, list[Access]] = {}
        for access in accesses:
            phases.setdefault(self.graph.phase_of(access), []).append(access)
        return [phases[phase] for phase in sorted(phases)]

    def _written_by_later_tasks(self, node: int, read: Access) -> list[Region]:
        """A signal can put a write before a read that was submitted first."""
        if not self.graph.follows_a_later_task(node, around := self.graph.span(read)):
            return []
        return [
            write.region
            for later, write in self.graph.output_accesses[read.buffer]
            if later > node and write.mode is not Mode.READ and isinstance(write.call, Task)
            if self.graph.span(write)[1] & around[0]
            if overlaps(write.region, read.region)
        ]

    def _mark(self, buffer: Buffer, region: Region) -> None:
        if covers(region, span(0, buffer.size)):
            self._written.pop(buffer, None)
        elif buffer in self._written:
            self._written[buffer].add(region)

    def _read(self, node: int, parts: list[Access]) -> None:
        """``parts`` are one argument's footprint."""
        any_written, lacking = False, None
        for part in parts:
            written, region = self._written[part.buffer], part.region
            if written.holds(region):
                any_written = True
                continue
            if part.trace and part.trace not in self._escapes:
                continue
            later = self._written_by_later_tasks(node, part)
            if not (lacking or (later and lies_within(region, written.meeting(region) + later))):
                lacking = part
            any_written = any_written or bool(later) or written.meets(region)
        if lacking and lacking.buffer.owner:
            creator = self.graph.task(lacking.buffer.owner)
            key = self.groups.add(self._finding(creator, lacking, any_written))
            self._examples.setdefault(key, lacking.buffer)
        elif lacking:
            self.groups.add(self._finding(None, lacking, any_written))

    def finish(self) -> None:
        fix_for = functools.cache(functools.partial(clearing_fix, self.graph))
        for key, output in self._examples.items():
            assert output.owner
            creator, fix = self.graph.task(output.owner), fix_for(output)
            line = line_of(creator) if creator.site else creator.id
            root = Root(("unwritten", line, output_number(creator, output)), fix)
            self.groups.amend(key, fix=fix, root=root)

    def _finding(self, creator: Task | None, read: Access, in_part: bool) -> Finding:
        """It is ``in_part`` if anything that the task reads through that argument was written.

        An argument of the run has no ``creator``.
        """
        name, is_mixed = read.buffer.name, in_part and self._written[read.buffer].meets(read.region)
        why, cause, fix = f"{name} starts as poison", "never_written", ""  # given at the finish
        if creator is None:
            why, cause = f"{name} is OUT in the signature, so it is never uploaded", "not_uploaded"
            fix = f"make {name} INOUT in the orchestration's signature, or write it first"
        elif creator.op == "task" and not self.recording.ran(creator):
            why, cause = f"{creator.name} was skipped by its predicate", "predicate"
        adds = read.mode is Mode.ATOMIC  # whose result surely depends on what was there
        why += f", and no earlier call writes {'the rest' if is_mixed else 'it'}"
        if escape := self._escapes.get(read.trace):
            reaches = "may reach" if escape.is_doubtful else "reaches"
            why += f"; the value {reaches} {escape.where}{at(escape.line)}"
        is_doubtful = escape.is_doubtful if escape else in_part and not adds
        return Finding(
            kind="uninitialized_read",
            severity="warning" if is_doubtful else "error",
            summary=f"{read.who} {'adds to' if adds else 'reads'} {read.what}, "
            + ("and only part of it has been written" if is_mixed else "which nothing has written"),
            tensor=name,
            first=creator_side(creator, read) if creator else Side.of_host("pass", name),
            second=Side.of(read, "read"),
            cause=cause,
            why=why,
            fix=fix,
        )


def _needs_a_writer(access: Access) -> bool:
    """An ``INOUT`` that is only declared may well be written first, so it does not."""
    if access.mode is Mode.WRITE or access.is_written:
        return False
    is_sure = access.observed or access.mode is Mode.ATOMIC or isinstance(access.call, Accessor)
    return is_sure or access.kind is Kind.INPUT
