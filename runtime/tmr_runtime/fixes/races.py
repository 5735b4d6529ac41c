"""Says why a race has no edge, and gives the smallest change that adds one."""

from tmr_runtime.base.config import Config
from tmr_runtime.base.sites import CppSite
from tmr_runtime.base.wording import at, at_stack
from tmr_runtime.calls.call import INPUT, Accessor, Kind, Task
from tmr_runtime.calls.launch import Launch
from tmr_runtime.edges.dependencies import hybrid_skips_lookup
from tmr_runtime.findings.finding import Finding, Role, Root, Side, line_of
from tmr_runtime.findings.rules import RULES, Severity
from tmr_runtime.fixes.handovers import with_handovers
from tmr_runtime.fixes.launches import launch_fix, launch_witnesses, signal_fix, why_unordered
from tmr_runtime.fixes.ordering import ordering_fix
from tmr_runtime.order.graph import Graph
from tmr_runtime.record.accesses import READ, Access, Mode
from tmr_runtime.record.recording import Recording
from tmr_runtime.record.token import AccessorId, Hold, Token, Work
from tmr_runtime.regions.elements import lies_within
from tmr_runtime.regions.region import strided

# There is nothing to run, or no token that flips the two.
_NO_WITNESS = "not_recorded", "graph_built_first"


def race_severity(kind: str, second: Access, recording: Recording, is_exact: bool) -> Severity:
    # host_build_graph defines what a set after a reader does, surprising as it is.
    is_set = isinstance(second.call, Accessor) and not recording.config.variant.concurrent
    is_mild = (kind == "war" and is_set) or _may_be_signalled(second, recording, is_exact)
    return "warning" if is_mild else RULES[kind].severity


def _may_be_signalled(side: Access, recording: Recording, is_exact: bool) -> bool:
    """Only signals order a window across chips, and a gap or an early end can hide those."""
    if not side.buffer.window:
        return False
    return recording.has_gap_in_windows or not (is_exact or recording.finished)


def race_finding(kind: str, first: Access, second: Access, graph: Graph) -> Finding:
    recording = graph.recording
    summary = (
        f"{second.who} {second.verb}s {second.what} while {first.who} may still {first.verb} it"
    )
    if kind == "needs_reader_tracking":
        summary = f"on today's device, {summary}"
        cause = "readers_untracked"
        why = "only reader tracking orders them, and the device has none"
    else:
        cause, why = _cause(first, second, recording)
    if _may_be_signalled(second, recording, is_exact := first.is_exact and second.is_exact):
        why += ", as far as the kernels could be followed"
    finding = Finding(
        kind=kind,
        severity=race_severity(kind, second, recording, is_exact),
        summary=summary,
        tensor=second.name,
        first=Side.of(first),
        second=Side.of(second),
        cause=cause,
        why=why,
        fix=(fix := _fix(cause, first, second, recording, kind == "needs_reader_tracking")),
        basis="observed" if is_exact else "declared",
        basis_note=_basis_note(first, second, recording),
        root=_root(cause, first if first.is_stray else second, fix),
        witnesses=() if cause in _NO_WITNESS else _witnesses(first, second, recording),
    )
    return with_handovers(finding, graph, first, second)


def _basis_note(first: Access, second: Access, recording: Recording) -> str | None:
    """Only C++ kernels can be observed in full, so for others this goes without saying."""
    if not (recording.observations or isinstance(second.call.site, CppSite)):
        return None
    if guessed := [side.call.name for side in (first, second) if not side.is_exact]:
        return f"declared: {' and '.join(guessed)} may touch less than this"
    return "observed: both really touch these elements"


def _cause(first: Access, second: Access, recording: Recording) -> tuple[str, str]:
    config, earlier, later = recording.config, first.call, second.call
    if recording.imported_edges is not None:
        why = "the file records no chain of edges from the first to the second"
        if (one := first.buffer.name) != (other := second.buffer.name):
            why = f"{one} and {other} share bytes, and {why}"
        return "not_recorded", why
    if earlier.scope.launch != later.scope.launch:
        if earlier.scope.chip == later.scope.chip:
            return "launches_unordered", why_unordered(*_launches(first, second, recording))
        return "chips_unordered", "they run on different chips, and no signal orders them"
    if isinstance(later, Accessor) and not config.variant.concurrent:
        return "graph_built_first", "under host_build_graph, every accessor runs before any task"
    if isinstance(later, Accessor) and later.raw:
        return "raw_pointer", "an access through a raw pointer waits for no task"
    if stray := next((side for side in (first, second) if side.is_stray), None):
        return "undeclared", f"no argument of {stray.call.name} declares its {stray.verb}"
    for side in (first, second) if first.buffer.window else ():
        if side.observed and side.argument is None:
            return (
                "window",
                f"no argument of {side.call.name} declares that {side.verb} of a window",
            )
    if earlier.scope.graph is not later.scope.graph:
        graph = later.scope.graph or earlier.scope.graph
        return "graph_boundary", f"only its boundary orders {graph}, and that gives no edge here"
    return _missed_lookup(first, second, config)


def _launches(first: Access, second: Access, recording: Recording) -> tuple[Launch, Launch]:
    return recording.launches[first.call.scope.launch], recording.launches[second.call.scope.launch]


def _missed_lookup(first: Access, second: Access, config: Config) -> tuple[str, str]:
    """Why the second side did not find the first."""
    earlier, later, bypass = first.call, second.call, config.manual_scope == "bypass"
    one, other = first.tensor.buffer, second.tensor.buffer
    if one is not other and (one.twin or one) is (other.twin or other):
        unscaled = "the TensorMap compares their elements' numbers, not their bytes"
        return "aliased_arrays", f"{one.name} and {other.name} differ in dtype, and {unscaled}"
    if one is not other:
        arrays = f"{one.name} and {other.name}"
        return "aliased_arrays", f"{arrays} share memory, but are two buffers to the TensorMap"
    if first.kind is Kind.OUTPUT and second.tensor.assigned_owner and not second.is_operand:
        return "no_owner", f"the view in {later.name} lacks the owner_task_id of {earlier.name}"
    # The first side failed to register, or else the second failed to look.
    effects = {first: "left no TensorMap entry", second: "looked nothing up"}
    if first.kind is Kind.OUTPUT and isinstance(later, Task) and later.scope.manual and bypass:
        return "manual_scope", f"{later.name} is in {later.scope}, which gives no creator edges"
    tasks = [(side, side.call) for side in effects if isinstance(side.call, Task)]
    for side, task in tasks:
        if side.is_operand:
            return "predicate", f"{task.name} reads it for a predicate, and an operand adds no edge"
    for side, task in tasks:
        if task.scope.manual and bypass:
            why = f"{task.name} was submitted in {task.scope}, so it {effects[side]}"
            return "manual_scope", why
    for side, task in tasks:
        if side.kind is Kind.NO_DEP:
            return "no_dep", f"{task.name} takes it as NO_DEP, so it {effects[side]}"
    for side, task in tasks:
        if side.argument is not None and task.args[side.argument].tensor.manual_dep:
            return "manual_dep", f"{task.name} takes it as manual_dep, so it {effects[side]}"
    if first.kind is Kind.INPUT and not config.track_readers:
        return "readers_untracked", f"readers are not tracked, so {earlier.name} {effects[first]}"
    if first.kind is Kind.INPUT and earlier.scope.manual:
        return "manual_scope", f"{earlier.name} reads in {earlier.scope}, so it {effects[first]}"
    if (
        isinstance(later, Task)
        and second.argument is not None
        and later.scope.manual
        and hybrid_skips_lookup(later, later.args[second.argument])
    ):
        creator = f"the creator of {second.buffer.name}"
        return "hybrid_skip", f"{later.name} depends on {creator}, so it {effects[second]}"
    why = f"{later.name} takes it as a write-only output, which waits for no earlier writer"
    if first.kind is Kind.INPUT:
        why += f", and one of those had removed the entry of {earlier.name}"
    return "write_only", why


def _root(cause: str, stray: Access, fix: str) -> Root | None:
    """A race that only an undeclared access causes is a consequence of that finding."""
    if cause == "undeclared" and fix == declaring_fix(stray):
        return declaring_root(stray)._replace(role=Role.CONSEQUENCE)
    return None


def _fix(cause: str, first: Access, second: Access, recording: Recording, for_device: bool) -> str:
    earlier, later, name = first.call, second.call, second.name
    if cause == "launches_unordered":
        return launch_fix(*_launches(first, second, recording), name)
    if cause == "chips_unordered":
        return signal_fix(first, second)
    assert isinstance(earlier, Task)
    edge = ordering_fix([earlier], later, recording.config, for_device)
    if cause == "write_only":
        return f"pass {name} to {later}{at_stack(later.site)} with add_inout, not add_output"
    if cause == "undeclared":
        fix = declaring_fix(first if first.is_stray else second)
        is_found = _missed_lookup(first, second, recording.config)[0] != "manual_scope"
        is_found &= first.mode is not Mode.READ or recording.config.track_readers
        return fix if is_found else f"{fix}, and {edge}"
    if cause == "raw_pointer":
        fix = f"use {later.op}_tensor_data in place of the pointer{at_stack(later.site)}"
        # That last cause stands for "nothing kept the first side out of the TensorMap".
        is_found = _missed_lookup(first, second, recording.config)[0] == "write_only"
        return fix if is_found else f"{fix}, and {edge}"
    if earlier.scope.graph is not later.scope.graph and isinstance(later, Task):
        both = " and ".join(str(call.scope.graph or call) for call in (earlier, later))
        return f"pass {name} with add_inout to both {both}, outside any manual scope"
    return edge


def _witnesses(first: Access, second: Access, recording: Recording) -> tuple[str, ...]:
    earlier, mode, later = first.call, first.mode, second.call
    is_apart = earlier.scope.launch != later.scope.launch
    if isinstance(earlier, Accessor) or (is_apart and earlier.scope.chip == later.scope.chip):
        return launch_witnesses(*_launches(first, second, recording), is_update=False)
    own = AccessorId(later.order, later.scope.launch)
    work, until = Work(earlier.id), Work(later.id) if isinstance(later, Task) else own
    tries: list[tuple[Hold, ...]] = [(Hold(work, "start", until),)]
    # Two updates may commute, but not if one runs in the middle of the other.
    if mode is Mode.WRITE and second.mode is not Mode.READ:
        tries.insert(0, (Hold(work, "finish", until),))
    elif mode is Mode.ATOMIC and second.mode is Mode.WRITE and isinstance(until, Work):
        tries.insert(0, (Hold(work, "start", None), Hold(until, "finish", work)))
    if is_apart and isinstance(until, Work):  # two that meet on the way both have to start
        tries += [(Hold(until, "start", None),), (Hold(work, "start", None),)]
    return tuple(str(Token("order", holds)) for holds in tries)


def declaring_fix(stray: Access) -> str:
    task, tag = stray.call, "add_input" if stray.mode is READ else "add_inout"
    if is_inside_input(stray):
        return (
            f"pass {stray.buffer.name} to {task}{at_stack(task.site)} with add_inout, not add_input"
        )
    if stray.argument is None:
        return f"pass a view that holds {stray.what} to {task}{at_stack(task.site)}, with {tag}"
    retag = f", and pass it with {tag}" if stray.kind is INPUT and stray.mode is not READ else ""
    fix = f"widen the view {stray.tensor}{at_stack(task.site)} to hold {stray.what}{retag}"
    if _lacks_start_offset(stray):
        return f"add the view's start_offset to its address{at(stray.line)}; or else {fix}"
    return fix


def declaring_root(stray: Access) -> Root:
    fix = declaring_fix(stray)
    # A wider view depends on the example's region, while a tag is the same for all of the line.
    return Root((line_of(stray.call), stray.argument) if is_inside_input(stray) else fix, fix)


def is_inside_input(stray: Access) -> bool:
    view = stray.tensor.buffer.in_base(stray.tensor.region)[1]
    return stray.kind is INPUT and lies_within(stray.region, [view])


def _lacks_start_offset(stray: Access) -> bool:
    """It touches the start of the buffer just as it could have touched the start of its view."""
    region, view = stray.region, stray.tensor.buffer.in_base(stray.tensor.region)[1]
    moved = strided(view.offset, region.shape, region.strides)
    return bool(stray.line) and region.offset == 0 < view.offset and lies_within(moved, [view])
