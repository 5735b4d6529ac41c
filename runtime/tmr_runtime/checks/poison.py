"""Finds poison that outlived the task which was to overwrite it, and then showed in a result."""

import functools
from collections.abc import Callable

from tmr_runtime.base.wording import at_stack
from tmr_runtime.calls.call import Accessor, Task
from tmr_runtime.checks.check import Check
from tmr_runtime.checks.lifetimes import creator_side
from tmr_runtime.findings.finding import Finding, Origin, Root, Side, line_of, origin_of
from tmr_runtime.findings.rules import LIFETIMES
from tmr_runtime.fixes.ordering import clearing_fix
from tmr_runtime.record.accesses import READ, Access
from tmr_runtime.record.poison import PoisonRead
from tmr_runtime.regions.region import overlaps
from tmr_runtime.tensors.tensor import Buffer


class PoisonCheck(Check):
    """Poison that is read because of a race, or of a lifetime bug, is left to those checks."""

    def finish(self) -> None:
        met = self.recording.poison_reads.items()
        shown = [_access(call, read) for call, reads in met for read in reads if read.shows]
        for read in sorted(shown, key=lambda read: self.graph.node_of(read.call)):
            self._follow_back(self.graph.node_of(read.call), read)

    @functools.cached_property
    def _clearing_fix(self) -> Callable[[Buffer], str]:
        return functools.cache(functools.partial(clearing_fix, self.graph))

    @functools.cached_property
    def _blamed_creators(self) -> set[Origin]:
        found = [*self.groups.findings(silenced=False), *self.groups.findings(silenced=True)]
        kinds = ("uninitialized_read", *LIFETIMES)
        return {origin_of(f.first) for f in found if f.kind in kinds and f.severity == "error"}

    def _follow_back(self, node: int, read: Access) -> None:
        """A writer that met poison itself has only passed it on."""
        while not self._has_other_cause(node, read):
            earlier = [(n, write) for n, write in self._rivals(read) if n < node]
            if not earlier:
                self.groups.add(self._finding(None, read))
                return
            writer_node, write = earlier[-1]
            met = self.recording.poison_reads.get(write.call, ())
            sources = [_access(write.call, each) for each in met]
            # A kernel that fills only part of an INOUT meets the rest, but does not pass that on.
            sources = [source for source in sources if source.buffer is not read.buffer]
            if not sources:
                self.groups.add(self._finding(write, read))
                return
            node, read = writer_node, sources[0]

    def _rivals(self, read: Access) -> list[tuple[int, Access]]:
        accesses = self.graph.output_accesses.get(read.buffer, ())
        return [
            (n, a) for n, a in accesses if a.mode is not READ and overlaps(a.region, read.region)
        ]

    def _has_other_cause(self, node: int, read: Access) -> bool:
        assert read.buffer.owner
        if origin_of(self.graph.task(read.buffer.owner)) in self._blamed_creators:
            return True
        others = (other for other, _ in self._rivals(read) if other < node)
        return not all(self.graph.is_before(other, node) for other in others)

    def _finding(self, write: Access | None, read: Access) -> Finding:
        assert read.buffer.owner
        creator, name = self.graph.task(read.buffer.owner), read.buffer.name
        summary = f"{read.who} reads {read.what}, which nothing has written"
        why = f"{name} starts as poison, and that has reached the results"
        fix = self._clearing_fix(read.buffer)
        if write:
            summary = f"{read.who} reads {read.what}, which {write.who} leaves unwritten"
            why = f"{write.call.name} declares a write of {write.what}, but poison outlives it"
            whole = f"have {write.who}{at_stack(write.call.site)} write all of it"
            whole += ", and launch it on every block and lane that its kernel expects"
            fix = whole if self.recording.ran(creator) else f"{whole}; or, if it only adds, {fix}"
        return Finding(
            kind="uninitialized_read",
            summary=summary,
            tensor=name,
            first=Side.of(write) if write else creator_side(creator, read),
            second=Side.of(read),
            cause="left_unwritten" if write else "never_written",
            why=why,
            fix=fix,
            root=Root(("poison", line_of(write.call if write else creator)), fix),
        )


def _access(call: Task | Accessor, read: PoisonRead) -> Access:
    tensor = call.tensor if isinstance(call, Accessor) else call.args[read.argument or 0].tensor
    return Access(call, read.argument, *tensor.buffer.in_base(read.element), READ, observed=True)
