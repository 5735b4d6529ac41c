"""How to make a call wait for others, keep outputs alive, or give one a first writer."""

from collections.abc import Collection, Sequence

from tmr_runtime.base.config import Config
from tmr_runtime.base.wording import at_stack, listed
from tmr_runtime.calls.call import INPUT, Accessor, Kind, Predicate, Scope, Task
from tmr_runtime.calls.scopes import may_depend
from tmr_runtime.edges.dependencies import hybrid_skips_lookup
from tmr_runtime.findings.finding import line_of
from tmr_runtime.fixes import spelling
from tmr_runtime.fixes.spelling import NewTask, Tasks
from tmr_runtime.order.ancestors import Preds
from tmr_runtime.order.graph import Graph
from tmr_runtime.order.reuse import OutputUse
from tmr_runtime.record.accesses import READ
from tmr_runtime.regions.region import overlaps
from tmr_runtime.tensors.tensor import Buffer


def ordering_fix(
    earlier: Tasks, later: Task | Accessor, config: Config, for_device: bool = False
) -> str:
    """With ``for_device``, it uses only what today's device has, whatever the profile."""
    if isinstance(later, Accessor):
        if not config.variant.concurrent:
            return f"move {later}{at_stack(later.site)} into a kernel, or out of the run"
        if config.profile_name == "device" or (for_device and config.manual_scope == "bypass"):
            return dummy_fix(earlier, later)
        return spelling.declare_dep(earlier, later)
    if all(may_depend(later, task.id, config) for task in earlier):
        return spelling.add_dep(earlier, later)
    if not config.variant.concurrent:
        names = [task.name for task in earlier]
        return f"put {listed([*names, later.name])} in one manual scope, and " + spelling.add_dep(
            earlier, later
        )
    return spelling.wait_first(earlier, later)


def dummy_fix(earlier: Tasks, later: Accessor) -> str:
    """The device's accessors take no dependencies, so they must come across a task that does."""
    start, tensor = spelling.dummy_before(earlier, later), later.tensor
    if later.scope.manual or tensor.buffer.read_only:  # the dummy could leave no entry
        return f"{start} and a new output of one element, and call set_tensor_data on that output"
    # An INOUT would remove the writers' entries, and with them the consumers that a set awaits.
    unmarked = ", as a view without manual_dep" if tensor.manual_dep else ""
    return f"{start} and add_output of {tensor}{unmarked}"


def pinning_fix(use: OutputUse, config: Config) -> str:
    user = use.access.call
    assert isinstance(user, Task)
    if may_depend(user, use.creator.id, config):
        return spelling.add_dep([use.creator], user)
    return f"also pass {use.access.what} to {user}{at_stack(user.site)} with add_no_dep"


def fewest_pins(preds: Preds, uses: Sequence[OutputUse], config: Config) -> list[str]:
    """The same for many uses, with one fix a line: only the last users need pin anything."""
    fixes: dict[object, str] = {}
    for use in last_uses(preds, uses) if config.manual_scope == "bypass" else uses:
        key = line_of(use.access.call), line_of(use.creator)
        fixes.setdefault(key, pinning_fix(use, config))
    return list(fixes.values())


def last_uses(preds: Preds, uses: Sequence[OutputUse]) -> list[OutputUse]:
    """Those that no other follows, each with the oldest creator of all that lead to it."""
    floors: dict[Scope, int] = {}
    for use in uses:
        floors[use.creator.scope] = min(floors.get(use.creator.scope, use.node), use.node)
    last: dict[tuple[Scope, int], OutputUse] = {}
    leads_to: dict[tuple[Scope, int], int] = {}
    for use in sorted(uses, key=lambda use: -use.node):
        scope, stack = use.creator.scope, [use.node]
        while stack:
            if (node := stack.pop()) >= floors[scope] and (scope, node) not in leads_to:
                leads_to[scope, node] = use.node
                stack += preds[node]
        key = scope, leads_to[scope, use.node]
        if use.creator.order < last.setdefault(key, use).creator.order:
            last[key] = last[key]._replace(creator=use.creator)
    return sorted(last.values(), key=lambda use: use.node)


def skips_tensormap(task: Task, config: Config) -> bool:
    """Such a task has no creator edges either."""
    return task.scope.manual and config.manual_scope == "bypass"


def waiting_fixes(
    graph: Graph,
    preds: Preds,
    writer: Task | NewTask,
    outputs: Collection[Buffer],
    users: Collection[int],
) -> list[str]:
    """What makes ``users`` follow ``writer``, which takes all of each output, with one fix a line.

    ``writer`` is the outputs' creator, or a task that is to be submitted right after it.
    """
    config, creator, start = graph.recording.config, graph.task(writer.id), graph.node[writer.id]
    marked = {a.tensor.buffer for a in creator.outputs if a.tensor.manual_dep}
    registered = set() if skips_tensormap(creator, config) else set(outputs) - marked
    following, fixes = {start} if writer is creator else set(), dict[object, str]()
    for node in range(start + 1, max(users, default=0) + 1):
        call = graph.calls[node]
        if following.intersection(preds[node]) or (
            isinstance(call, Task | Accessor) and _looks_up(call, registered, writer, config)
        ):
            following.add(node)
        elif node in users:
            following.add(node)
            user = graph.call(node)
            fixes.setdefault(line_of(user), ordering_fix([writer], user, config))
    return list(fixes.values())


def _looks_up(
    call: Task | Accessor, outputs: set[Buffer], writer: Task | NewTask, config: Config
) -> bool:
    if isinstance(call, Accessor):
        return not call.raw and call.tensor.buffer in outputs
    keeps_creator = isinstance(writer, NewTask)
    return not skips_tensormap(call, config) and any(
        argument.kind in (INPUT, Kind.INOUT)
        and not (argument.tensor.manual_dep or argument.tensor.region.is_empty)
        and not (call.scope.manual and keeps_creator and hybrid_skips_lookup(call, argument))
        for argument in call.args
        if argument.tensor.buffer in outputs
    )


def clearing_fix(graph: Graph, buffer: Buffer) -> str:
    assert buffer.owner
    creator = graph.task(buffer.owner)
    if graph.recording.ran(creator):
        fix = f"have {creator}{at_stack(creator.site)} write all of {buffer.name} first"
    else:
        fix = _new_kernel(graph, creator, buffer)
    if graph.recording.config.variant.initial_values:
        fix += f"; or, on a device that has them, {spelling.initial_value(buffer.name, creator)}"
    return fix


def _new_kernel(graph: Graph, creator: Task, buffer: Buffer) -> str:
    fix = f"right after {creator}{at_stack(creator.site)}, submit a kernel that clears "
    fix += f"{buffer.name}, with add_inout"
    users = {node for node, _ in graph.output_accesses[buffer]}
    config, test = graph.recording.config, creator.predicate
    pinned = [creator] if skips_tensormap(creator, config) else []
    if test and (owner := test.tensor.buffer.owner) and may_depend(creator, owner, config):
        pinned.append(graph.task(owner))
    fix += "".join(f" and a dependency on {task.name}" for task in pinned)
    if test:
        fix += " and the opposite predicate"
        users |= _writers_of_operand(graph, test)
    clear = spelling.NewTask("that kernel", creator.id)
    return "; ".join([fix, *waiting_fixes(graph, graph.preds, clear, [buffer], users)])


def _writers_of_operand(graph: Graph, predicate: Predicate) -> set[int]:
    storage, element = predicate.tensor.buffer.place(predicate.region)
    return {
        node
        for node, call in graph.steps()
        for access in graph.recording.accesses(call)
        if access.mode is not READ and access.place()[0] == storage
        if overlaps(access.place()[1], element)
    }
