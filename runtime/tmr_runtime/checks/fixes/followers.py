"""Where a fix adds or changes the first writer of an output: who must be told to wait for it."""

from collections.abc import Collection

from tmr_runtime.base.config import Config
from tmr_runtime.calls.call import INPUT, Accessor, Kind, Task
from tmr_runtime.checks.fixes.ordering import ordering_fix
from tmr_runtime.checks.happens_before.graph import Graph, Preds
from tmr_runtime.edges.dependencies import hybrid_skips_lookup
from tmr_runtime.findings.finding import line_of
from tmr_runtime.findings.spelling import NewTask
from tmr_runtime.tensors.buffer import Buffer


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
