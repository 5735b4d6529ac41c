"""Finds uses of a runtime output that can come after its memory was handed out again."""

import functools
from collections.abc import Hashable

from tmr_runtime.base.config import Config
from tmr_runtime.base.wording import listed
from tmr_runtime.calls.call import Accessor, Task
from tmr_runtime.checks.check import Check
from tmr_runtime.findings.finding import Finding, GroupKey, Root, Side, line_of
from tmr_runtime.fixes.moving import Move
from tmr_runtime.fixes.ordering import pinning_fix
from tmr_runtime.order.reuse import OutputUse, Pins
from tmr_runtime.record.accesses import Access
from tmr_runtime.record.token import Hold, Token, Work
from tmr_runtime.tensors.tensor import Buffer


class LifetimeCheck(Check):
    def begin(self) -> None:
        self._reclaims = self.recording.config.variant.reclaims
        self._pins = Pins(self.graph, self.graph.preds, self.graph.pins)
        self._escapes: dict[GroupKey, list[OutputUse]] = {}
        self.unpinned: dict[GroupKey, list[OutputUse]] = {}

    def visit(self, node: int, call: Task | Accessor, accesses: list[Access]) -> None:
        last = None
        for access in accesses if self._reclaims else ():
            if (owner := access.buffer.owner) is None or access.buffer is last:
                continue
            last, creator = access.buffer, self.graph.task(owner)
            if not creator.scope.encloses(call.scope):
                use = OutputUse(node, access, creator)
                self._escapes.setdefault(self.groups.add(_escape(use)), []).append(use)
            elif isinstance(call, Task) and not self._pins.protect(node, creator):
                use = OutputUse(node, access, creator)
                key = self.groups.add(_unpinned(use, self.recording.config))
                self.unpinned.setdefault(key, []).append(use)

    def finish(self) -> None:
        """An escape's fix moves a line, so it must suit every output that the line makes."""
        outputs: dict[object, dict[Buffer, Task]] = {}
        for use in (use for uses in self._escapes.values() for use in uses):
            outputs.setdefault(_line(use.creator), {})[use.access.buffer] = use.creator
        moves = {line: Move(self.graph, escaping) for line, escaping in outputs.items()}
        fix_of = functools.cache(Move.fix)
        for key, (use, *_) in self._escapes.items():
            move = moves[line := _line(use.creator)]
            fix = fix_of(move, use.creator)
            others = [task for task in move.creators if task is not use.creator]
            alike = f"; do the same for {listed(others, most=2)}" if others else ""
            root = Root(("escape", line), fix if use.creator.site else fix + alike)
            self.groups.amend(key, fix=fix, root=root)


def _line(creator: Task) -> Hashable:
    """Where there are no sites, calls that make like outputs at one depth count as one line."""
    shapes = tuple((a.tensor.shape, a.tensor.dtype) for a in creator.outputs)
    return line_of(creator), None if creator.site else (creator.scope.depth, shapes)


def creator_side(creator: Task, access: Access) -> Side:
    return Side.of_call(creator, "create", access.buffer.name)


def _unpinned(use: OutputUse, config: Config) -> Finding:
    access, creator, user = use.access, use.creator, use.access.call
    if access.is_operand:
        cause, why = "predicate", "a predicate's operand adds no pin"
    elif access.tensor.assigned_owner or access.tensor.buffer.base:
        cause, why = "no_owner", f"the view lacks the owner_task_id of {creator.name}"
    else:
        cause, why = "manual_scope", f"{user.name} has no creator edge in {user.scope}"
    return Finding(
        kind="unpinned_use",
        summary=f"{access.who} may {access.verb} {access.what} after its memory is reclaimed",
        tensor=access.buffer.name,
        first=creator_side(creator, access),
        second=Side.of(access),
        cause=cause,
        why=f"{why}, so nothing keeps {creator.name} from retiring once its scope closes",
        fix=pinning_fix(use, config),
        witnesses=_witnesses(user),
    )


def _escape(use: OutputUse) -> Finding:
    """It gets its fix once all escapes are known."""
    access, creator, name = use.access, use.creator, use.access.buffer.name
    return Finding(
        kind="scope_escape",
        summary=f"{access.who} {access.verb}s {access.what} after the scope that owns it closed",
        tensor=name,
        first=creator_side(creator, access),
        second=Side.of(access),
        cause="scope_closed",
        why=f"{name} lives only as long as {creator.scope}; then its bytes can be reused",
        fix="",
        witnesses=_witnesses(access.call),
    )


def _witnesses(user: Task | Accessor) -> tuple[str, ...]:
    """Run the user as late as can be. An accessor is latest when every task runs at once."""
    holds = (Hold(Work(user.id), "start", None),) if isinstance(user, Task) else ()
    return (str(Token("order", holds)),)
