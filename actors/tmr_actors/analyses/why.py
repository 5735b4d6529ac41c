"""Explains the order of two calls: the chain from one to the other, or why there is none."""

import collections
import itertools
import re

import attrs

from tmr_runtime.base.ids import launch_prefix
from tmr_runtime.calls.call import Accessor, Task
from tmr_runtime.checks.races import conflict
from tmr_runtime.edges.dependencies import Edge, Reason, Wait
from tmr_runtime.findings.finding import Finding
from tmr_runtime.fixes.races import race_finding
from tmr_runtime.order.graph import Graph
from tmr_runtime.order.reuse import Reuse
from tmr_runtime.record.recording import Recording
from tmr_runtime.tensors.tensor import Buffer

Step = Task | Accessor


@attrs.frozen
class Explanation:
    first: Step  # the one that was issued earlier
    second: Step
    chain: list[tuple[str, Step]]  # each later step, with why it follows; empty if unordered
    race: Finding | None  # when they are unordered and that matters
    is_handed_over: bool = False  # they overlap in time, but signals order all that they share
    shared_bytes: str | None = None  # of two different outputs that they use


def explain_order(recording: Recording, a: str, b: str, launch: int = 0) -> Explanation:
    """``a`` and ``b`` are names or printed ids, of ``launch`` unless they name another.

    Raises:
        LookupError: there is no such call.
    """
    graph = Graph(recording, keep_links=True)
    earlier, later = sorted([_find(graph, a, launch), _find(graph, b, launch)])
    if earlier == later:
        raise LookupError(f"{a} and {b} are the same task: name two")
    told = _order_of(graph, earlier, later)
    return attrs.evolve(told, shared_bytes=_shared_bytes(graph, told.first, told.second))


def _order_of(graph: Graph, earlier: int, later: int) -> Explanation:
    recording = graph.recording
    first, second = graph.call(earlier), graph.call(later)
    if first.op in ("get", "set", "alloc") and first.scope.launch == second.scope.launch:
        return Explanation(first, second, [(_PROGRAM_ORDER, second)], None)
    if path := _shortest_path(graph, earlier, later):
        return Explanation(first, second, _links(graph, path), None)
    is_handed_over = False
    for one, other in itertools.product(recording.accesses(first), recording.accesses(second)):
        if kind := conflict(one, other):
            if not graph.orders(one, other):
                return Explanation(first, second, [], race_finding(kind, one, other, graph))
            is_handed_over = True
    return Explanation(first, second, [], None, is_handed_over)


_PROGRAM_ORDER = "program order: the orchestration went on only after it"


def _shared_bytes(graph: Graph, first: Step, second: Step) -> str | None:
    """Two outputs, one of each call, that have the same place in a heap at these ring sizes."""
    if graph.recording.imported_edges is not None:
        return None
    if first.scope.launch != second.scope.launch:
        return None
    graph = next(
        g for g in graph.each_launch() if g.recording.launches[0].number == first.scope.launch
    )
    reuse, harmless = Reuse(graph), None
    room = reuse.room_of(graph.recording.config)
    for pair in itertools.product(_outputs(graph, first), _outputs(graph, second)):
        older, newer = sorted(pair, key=lambda output: output.owner or ())
        if older is newer or not (shared := reuse.shared_bytes(older, newer, room)):
            continue
        names = " and ".join(f"{b.name} (made by {reuse.creator(b).name})" for b in (older, newer))
        place = (
            f"bytes {shared.start} to {shared.stop} of ring {reuse.creator(older).id.ring}'s heap"
        )
        text = f"at these ring sizes, {names} share {place}"
        for use in reuse.uses:
            is_theirs = use.access.buffer is older and use.access.call in (first, second)
            if is_theirs and (harm := reuse.overwrite(use, room)):
                return f"{text}: that is a bug, as {harm}"
        harmless = harmless or f"{text}, which harms neither call"
    return harmless


def _outputs(graph: Graph, step: Step) -> list[Buffer]:
    """The runtime outputs that it makes or touches."""
    buffers = [access.buffer for access in graph.recording.accesses(step)]
    buffers += [output.tensor.buffer for output in step.outputs] if isinstance(step, Task) else []
    return [buffer for buffer in dict.fromkeys(buffers) if buffer.owner]


def _find(graph: Graph, name: str, launch: int) -> int:
    if re.fullmatch(r"r\d+t\d+|h\d+", name):
        name = launch_prefix(launch) + name
    elif re.fullmatch(r"l0(r\d+t\d+|h\d+)", name):
        name = name.removeprefix("l0")
    steps = [(node, c) for node, c in enumerate(graph.calls) if isinstance(c, Step)]
    named = [node for node, call in steps if call.name == name]
    named += [n for n, c in steps if isinstance(c, Task) and name in (str(c.id), str(c.id.raw))]
    if not named:
        last = {(c.id.launch, c.id.ring): str(c.id) for _, c in steps if isinstance(c, Task)}
        ids = [last[ring] for ring in sorted(last)]
        known = (
            f": give a task id, up to {', '.join(ids[:8])}{', ...' * (len(ids) > 8)}" if ids else ""
        )
        raise LookupError(f"this run has no task or accessor {name!r}{known}")
    return named[0]


def _shortest_path(graph: Graph, earlier: int, later: int) -> list[int]:
    onward = {later: later}
    queue = collections.deque([later])
    while queue and earlier not in onward:
        node = queue.popleft()
        for pred in graph.preds[node]:
            if pred >= earlier and pred not in onward:
                onward[pred] = node
                (queue.append if graph.calls[pred] else queue.appendleft)(pred)  # a join is no step
    path = [earlier] if earlier in onward else []
    while path and path[-1] != later:
        path.append(onward[path[-1]])
    return path


def _links(graph: Graph, path: list[int]) -> list[tuple[str, Step]]:
    chain, launch = [], graph.call(path[0]).scope.launch
    for before, node in itertools.pairwise(path):
        if graph.calls[node] is None:  # a join, which stands for edges from each of its members
            continue
        succ, reasons = graph.call(node), []
        if succ.scope.launch != launch:
            first, second = (graph.recording.launches[n] for n in (launch, succ.scope.launch))
            reasons, launch = [f"the host begins {second} only after {first}"], second.number
        for link in graph.links[node]:
            if graph.node[link.task if isinstance(link, Wait) else link.pred] == before:
                reasons += _describe(link, succ)
        chain.append(("; ".join(dict.fromkeys(reasons)) or _PROGRAM_ORDER, succ))
    return chain


def _describe(link: Edge | Wait, succ: Step) -> list[str]:
    if isinstance(link, Wait):
        role = {"declared": "declared dependency", "consumer": f"consumer of {link.producer}"}
        return [f"the accessor waits for it as a {role.get(link.role, link.role)}"]
    assert isinstance(succ, Task)
    return [_describe_reason(reason, succ) for reason in link.reasons]


def _describe_reason(reason: Reason, succ: Task) -> str:
    if reason.argument is None:
        return "explicit dependency" if reason.source == "explicit" else reason.source
    tensor = succ.args[reason.argument].tensor
    if reason.source == "creator":
        return f"creator of {tensor.buffer.name}"
    hazards = {"raw": "read after write", "war": "write after read", "waw": "write after write"}
    return f"tensormap: {hazards[reason.hazard] if reason.hazard else 'overlap'} on {tensor}"
