"""How to move outputs that escape into a scope that outlives their users.

Those users then wait for, and pin, another creator. So the fix also restores what the old one gave.
"""

from collections.abc import Sequence

from tmr_runtime.base.wording import at_stack, listed
from tmr_runtime.calls.call import Accessor, Scope, ScopeBegin, ScopeEnd, Task
from tmr_runtime.calls.scopes import ROOT
from tmr_runtime.findings.finding import line_of
from tmr_runtime.fixes import spelling
from tmr_runtime.fixes.ordering import (
    fewest_pins,
    last_uses,
    ordering_fix,
    skips_tensormap,
    waiting_fixes,
)
from tmr_runtime.order.graph import Graph
from tmr_runtime.order.reuse import OutputUse, Pins
from tmr_runtime.tensors.tensor import Buffer


class Move:
    """Of the outputs that one line makes. ``escaping`` has those that do, with their creators."""

    def __init__(self, graph: Graph, escaping: dict[Buffer, Task]) -> None:
        self._graph, self._config = graph, graph.recording.config
        self.creators = list(dict.fromkeys(escaping.values()))
        self._numbers = {output_number(creator, output) for output, creator in escaping.items()}
        uses = [
            OutputUse(node, access, creator)
            for creator in self.creators
            for output in self._outputs(creator)
            for node, access in graph.output_accesses.get(output, ())
        ]
        self._unpinned = list(filter(self._lacks_creator_edge, uses))
        self._depth = min(_common_depth(use.creator.scope, use.access.call.scope) for use in uses)
        if self._unpinned and self._config.manual_scope != "bypass":
            self._depth = 0  # they could not name an outer alloc, but the root's needs no pin

    def fix(self, creator: Task) -> str:
        graph, outputs = self._graph, self._outputs(creator)
        names, who = listed([o.name for o in outputs]), f"{creator}{at_stack(creator.site)}"
        home, left = (_scope_around(graph, creator, self._depth + step) for step in (0, 1))
        place = f"{home}, just before {left}, keeping a separate one for each pass"
        staying = [a.tensor.buffer.name for a in creator.outputs if a.tensor.buffer not in outputs]
        loss = _Loss(graph, creator, outputs, is_total=creator.op == "alloc" and not staying)
        fixes = [f"create {names} with alloc_tensors in {place}"]
        if loss.is_total:
            fixes = [f"move {who}, which makes {names}, out to {place}"]
            if self._config.manual_scope == "hybrid" and creator.scope.manual:
                fixes.append(f"drop every task's dependency on {creator.name}")
        elif creator.op == "alloc":
            fixes.append(f"keep {who} and every dependency on it: it still holds {listed(staying)}")
        else:
            fixes.append(f"pass {names} to {who} with add_output, and keep every dependency on it")
            fixes += waiting_fixes(graph, loss.preds, creator, outputs, loss.loosened)
        alloc = creator if loss.is_total else spelling.NewTask("the new alloc", creator.id)
        return "; ".join([*fixes, *self._new_pins(alloc), *loss.fixes()])

    def _outputs(self, creator: Task) -> list[Buffer]:
        return [a.tensor.buffer for n, a in enumerate(creator.outputs) if n in self._numbers]

    def _lacks_creator_edge(self, use: OutputUse) -> bool:
        user, access = use.access.call, use.access
        return isinstance(user, Task) and (
            skips_tensormap(user, self._config)
            or access.argument is None
            or access.tensor.owner_task_id != use.creator.id
        )

    def _new_pins(self, alloc: Task | spelling.NewTask) -> list[str]:
        if not self._unpinned or not self._is_ring_used_again():
            return []
        users = (use.access.call for use in last_uses(self._graph.preds, self._unpinned))
        lines = {line_of(user): user for user in reversed(list(users))}
        return [ordering_fix([alloc], user, self._config) for user in reversed(lines.values())]

    def _is_ring_used_again(self) -> bool:
        """After the scope that is to hold the first of the outputs has closed."""
        home, is_closed = _scope_around(self._graph, self.creators[0], self._depth), False
        for call in self._graph.calls:
            if is_closed and isinstance(call, ScopeBegin | Task) and call.scope.ring == home.ring:
                return True
            is_closed |= isinstance(call, ScopeEnd) and call.scope is home
        return False


def output_number(creator: Task, output: Buffer) -> int:
    return [argument.tensor.buffer for argument in creator.outputs].index(output)


def _scope_around(graph: Graph, task: Task, depth: int) -> Scope:
    path = task.scope.path[: depth + 1]
    begun = (call.scope for call in graph.calls if isinstance(call, ScopeBegin))
    return next((scope for scope in begun if scope.path == path), ROOT)


class _Loss:
    """The edges and pins to the old creator that go. All do if it ``is_total``: it moves whole."""

    def __init__(
        self, graph: Graph, creator: Task, moved: Sequence[Buffer], is_total: bool
    ) -> None:
        self._graph, self._creator, self._moved, self.is_total = graph, creator, moved, is_total
        self._origin = origin = graph.node[creator.id]
        self.preds, self._pins, self.loosened = list(graph.preds), dict(graph.pins), set[int]()
        for node, call in graph.steps():
            if origin in self.preds[node] and (is_total or self._has_only_moved(call)):
                self.loosened.add(node)
                self.preds[node] = tuple(pred for pred in self.preds[node] if pred != origin)
                self._pins[node] = tuple(pin for pin in self._pins.get(node, ()) if pin != origin)

    def fixes(self) -> list[str]:
        sets = [] if self.is_total else self._keeping_sets_waiting()
        return sets + fewest_pins(self.preds, self._left_bare(), self._graph.recording.config)

    def _has_only_moved(self, call: Task | Accessor) -> bool:
        tensors = [call.tensor] if isinstance(call, Accessor) else [a.tensor for a in call.args]
        owned = {t.buffer.root for t in tensors if t.owner_task_id == self._creator.id}
        return bool(owned) and owned <= {*self._moved} and self._creator.id not in call.deps

    def _keeping_sets_waiting(self) -> list[str]:
        """A set waits for the creator's consumers, and the move shares those out between two."""
        graph, config, fixes = self._graph, self._graph.recording.config, dict[object, str]()
        for node, call in graph.steps():
            follows_it = self._origin in graph.preds[node]
            if follows_it and isinstance(call, Accessor) and call.op == "set":
                consumers = [p for p in graph.preds[node] if self._origin in graph.pins.get(p, ())]
                is_moved = call.tensor.buffer in self._moved
                lost = [graph.call(p) for p in consumers if (p in self.loosened) != is_moved]
                if tasks := [task for task in dict.fromkeys(lost) if isinstance(task, Task)]:
                    fixes.setdefault(line_of(call), ordering_fix(tasks, call, config))
        return list(fixes.values())

    def _left_bare(self) -> list[OutputUse]:
        """The uses of other outputs that only the lost pins protected."""
        graph = self._graph
        before, after = Pins(graph, graph.preds, graph.pins), Pins(graph, self.preds, self._pins)
        return [
            OutputUse(node, access, owner)
            for output, accesses in graph.output_accesses.items()
            if output.owner and output.owner.ring == self._creator.id.ring
            if output not in self._moved
            for owner in [graph.task(output.owner)]
            for node, access in accesses
            if isinstance(access.call, Task) and owner.scope.encloses(access.call.scope)
            if not after.protect(node, owner) and before.protect(node, owner)
        ]


def _common_depth(one: Scope, other: Scope) -> int:
    """That of the innermost scope around both."""
    return sum(a == b for a, b in zip(one.path, other.path, strict=False)) - 1
