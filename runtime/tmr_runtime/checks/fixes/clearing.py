"""How to give an output its first values. Later devices lack initial values, so a kernel does."""

from tmr_runtime.base.wording import at_stack
from tmr_runtime.calls.call import Predicate, Task
from tmr_runtime.calls.scopes import may_depend
from tmr_runtime.checks.fixes.followers import skips_tensormap, waiting_fixes
from tmr_runtime.checks.happens_before.graph import Graph
from tmr_runtime.findings import spelling
from tmr_runtime.record.accesses import READ
from tmr_runtime.regions.overlap import overlaps
from tmr_runtime.tensors.buffer import Buffer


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
    pinned = [creator] * skips_tensormap(creator, config)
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
