"""Puts a fault inside one core in words, with the very lines that mend it."""

from typing import NamedTuple

import attrs

from tmr_runtime.base.wording import at
from tmr_runtime.calls.call import Task
from tmr_runtime.findings.finding import Finding, Side
from tmr_runtime.findings.rules import RULES
from tmr_runtime.record.accesses import Access
from tmr_runtime.record.faults import Deed, Drawing, Fault, Flag, Step

WRITE_BACK = "`dcci((__gm__ void *)0, ENTIRE_DATA_CACHE); dsb(DSB_DDR);`"
DRAIN = "`pipe_barrier(PIPE_ALL);`"


class _Words(NamedTuple):
    kind: str
    summary: str
    why: str
    fix: str
    missing: Flag | None = None


def fault_finding(fault: Fault, task: Task, unit: int, is_simulated: bool) -> Finding:
    words = _WORDS[fault.cause](fault)
    # A shipped kernel may rely on a SetValue being quick, and a simulator's branch needs no flags.
    is_doubtful = is_simulated or (
        fault.cause == "pipes_unordered" and fault.first.step.pipe == "S" and not fault.tensor
    )
    who = f"{task.describe_unit(unit)} of {task}" if task.units > 1 else task
    return Finding(
        kind=words.kind,
        severity="warning" if is_doubtful else RULES[words.kind].severity,
        summary=f"in {who}, {words.summary}",
        tensor=fault.tensor,
        first=_side(task, fault.first),
        second=_side(task, fault.second),
        cause=fault.cause,
        why=words.why,
        fix=words.fix,
        pipes=_drawing(fault, words.missing) if fault.steps else None,
    )


def left_dirty_finding(store: Access, reader: Access | None) -> Finding:
    summary = f"{store.who_exactly} returns with {store.what} still in its cache"
    return Finding(
        kind="stale_cache",
        severity="error" if reader else "warning",
        summary=f"{summary}, and {reader.who} reads that" if reader else summary,
        tensor=store.name,
        first=Side.of(store),
        second=Side.of(reader or store),
        cause="left_dirty",
        why="a scalar store stays in the core's cache, and neither a barrier nor the end of the "
        "task writes it back",
        fix=f"add {WRITE_BACK} after the store{at(store.line)}, or once before the kernel returns",
    )


def stale_read_finding(write: Access, read: Access) -> Finding:
    return Finding(
        kind="stale_cache",
        summary=f"{read.who_exactly} reads {read.what} from its cache, "
        f"which can be older than the write by {write.who}",
        tensor=read.name,
        first=Side.of(write),
        second=Side.of(read),
        cause="cached_before_wait",
        why="the line was cached before the wait that follows that write, and a wait refreshes "
        "only its own signal's line",
        fix=f"add {WRITE_BACK} between that wait and the read{at(read.line)}",
    )


def with_late_access(finding: Finding, late: Access) -> Finding:
    """For a race that a hand-over would have ordered, if this side had landed by then."""
    where = "is still in the core's cache" if late.is_cached else "may still be in its pipe"
    deed, step = (
        f"the {late.verb} of {late.what}{at(late.line)}",
        WRITE_BACK if late.is_cached else DRAIN,
    )
    if late.is_async:
        where, step = (
            "is of an asynchronous copy that may be under way",
            "a Wait on the copy's event",
        )
    return attrs.evolve(
        finding,
        cause="not_landed",
        why=f"{deed} {where} when {late.who_exactly} hands over, so that does not publish it",
        fix=f"add {step} between {deed} and the hand-over",
        root=None,
        witnesses=(),
    )


def _named(step: Step) -> str:
    return f"{step.name} on {step.pipe}"


def _verb(deed: Deed) -> str:
    return "write" if deed.writes else "read"


def _side(task: Task, deed: Deed) -> Side:
    step = deed.step
    if step.flag:
        return Side.of_call(task, step.name.removesuffix("_flag"), str(step.flag), step.line)
    if not deed.what:
        return Side.of_call(task, "reach", step.name, step.line)
    return Side.of_call(task, _verb(deed), f"{deed.what}, by {_named(step)}", step.line)


def _drawing(fault: Fault, missing: Flag | None) -> Drawing:
    plain = fault.with_lines(str)
    first, second = plain.first.step, plain.second.step
    steps = {step.number: step for step in (*plain.steps, first, second)}
    return Drawing(tuple(steps[n] for n in sorted(steps)), first.number, second.number, missing)


def _lacking(fault: Fault) -> tuple[str, Flag | None]:
    """The lines that order the first step's pipe before the second's, and their flag."""
    if fault.free_event is None:
        return DRAIN, None
    flag = Flag(fault.first.step.pipe, fault.second.step.pipe, fault.free_event)
    return f"`{flag.call('set_flag')} {flag.call('wait_flag')}`", flag


def _race(fault: Fault) -> _Words:
    first, second = fault.first, fault.second
    lines, flag = _lacking(fault)
    return _Words(
        "pipe_race",
        f"{_named(second.step)} {_verb(second)}s {fault.shared} "
        f"while {_named(first.step)} may still {_verb(first)} it",
        f"pipes run at the same time, and no flag leads from {first.step.pipe} to "
        f"{second.step.pipe} between these two, directly or through other pipes",
        f"add {lines} before {second.step.line or second.step.name}",
        flag,
    )


def _unfinished_store(fault: Fault) -> _Words:
    store, end = fault.first, fault.second.step
    lines, flag = _lacking(fault)
    if fault.cause == "store_at_return":
        when, why = "the kernel returns", "the task is reported complete at once, with no barrier"
    else:
        when, why = "it notifies", "TNOTIFY sends its signal first, and drains the pipes afterwards"
    return _Words(
        "pipe_race",
        f"{_named(store.step)} may still write {store.what} when {when}",
        f"{why}, and S has not waited for {store.step.pipe} since that store",
        f"add {lines} before {end.line or when}",
        flag,
    )


def _flag_fault(fault: Fault) -> _Words:
    first, second = fault.first.step, fault.second.step
    flag = second.flag or Flag(first.pipe, second.pipe, 0)
    if fault.cause == "never_set":
        why, fix = "no set of it is reached", f"add `{flag.call('set_flag')}` before {second.line}"
        if first != second:
            why = f"each set, such as that{at(first.line)}, is taken by another wait, or is held up"
            fix = f"if a condition skips its set, let it skip that wait too; otherwise {fix}"
        summary = f"{flag.destination} waits for ever for {flag}"
        return _Words("flag_never_set", summary, f"a wait clears its flag, and {why}", fix, flag)
    fix = f"add `{flag.call('wait_flag')}` after {first.line}, or remove that set"
    if fault.cause == "set_twice":
        summary, why = "is set again before any wait takes it", "so one of the two sets is lost"
    else:
        summary, why = "is still set at the return", "so the next kernel's wait would pass early"
    why = f"a flag is one bit, which only a wait clears, {why}"
    return _Words("flag_left_set", f"{flag} {summary}", why, fix, flag)


def _tile_fault(fault: Fault) -> _Words:
    deed, line = fault.second, at(fault.second.step.line)
    does, space = f"{deed.step.name} {_verb(deed)}s", deed.what.partition("[")[0]
    if fault.cause == "unwritten_tile":
        return _Words(
            "uninitialized_tile",
            f"{does} {deed.what}, of which this kernel has written nothing",
            "a core's memories hold whatever the last kernel left there",
            f"load or fill that tile before its use{line}, or correct its TASSIGN",
        )
    if fault.cause == "no_address":
        summary, why = "a tile that has no address", "only TASSIGN, TRESHAPE or TPOP gives it one"
        fix = f"call TASSIGN on each tile that is used{line}"
    elif fault.cause == "misaligned":
        summary, why = (
            f"{deed.what}, which is misaligned",
            "a tile starts at a multiple of 32 bytes",
        )
        fix = f"round the address of the tile that is used{line} up to a multiple of 32"
    else:
        summary = f"{deed.what}, which passes the end of {space}"
        why = f"this chip has {f'only {fault.shared}' if fault.shared else f'no {space}'}"
        fix = f"give the tile that is used{line} a lower address, or a smaller shape"
    return _Words("tile_out_of_buffer", f"{does} {summary}", why, fix)


def _cache_fault(fault: Fault) -> _Words:
    first, second = fault.first, fault.second
    summary = f"{second.step.name} {_verb(second)}s {second.what}"
    if fault.cause == "dirty_line":
        summary += f" while a scalar store to {first.what} is still in the cache"
    else:
        summary += f" in a line that was cached before {first.step.name} wrote it"
    why = "scalar accesses go through the core's cache, in lines of 64 bytes, and tiles pass it by"
    return _Words("stale_cache", summary, why, f"add {WRITE_BACK} before {second.step.line}")


def _unfenced(fault: Fault) -> _Words:
    store, notify = fault.first, fault.second.step
    return _Words(
        "missing_fence",
        f"{store.step.name} writes {store.what}, and no dsb comes between that and the notify",
        "a store that has left its pipe may still be on its way to the other chip",
        f"add `dsb(DSB_DDR);` just before {notify.line or notify.name}",
    )


def _unfinished_copy(fault: Fault) -> _Words:
    copy, later = fault.first, fault.second
    if fault.cause == "copy_at_return":
        summary = f"{copy.step.name} may still write {copy.what} when the kernel returns"
        fix = "call Wait on its event before the kernel returns, or start it by send_request_entry"
    else:
        summary = f"{later.step.name} {_verb(later)}s {fault.shared} "
        summary += f"while {copy.step.name} may still {_verb(copy)} it"
        fix = f"call Wait on the event of the copy{at(copy.step.line)} before {later.step.line}"
    return _Words("pipe_race", summary, "such a copy is on no pipe, so no barrier covers it", fix)


_WORDS = {
    "unfenced_store": _unfenced,
    **dict.fromkeys(["copy_unfinished", "copy_at_return"], _unfinished_copy),
    "pipes_unordered": _race,
    **dict.fromkeys(["store_at_return", "store_at_notify"], _unfinished_store),
    **dict.fromkeys(["never_set", "set_twice", "left_set"], _flag_fault),
    **dict.fromkeys(["past_end", "misaligned", "no_address", "unwritten_tile"], _tile_fault),
    **dict.fromkeys(["dirty_line", "stale_line"], _cache_fault),
}
