"""Says of a race why the hand-overs near it do not order it.

An edge between a waiter and its sender is seldom the fix, and may well make a deadlock.
"""

from collections.abc import Iterator
from typing import NamedTuple

import attrs

from tmr_runtime.base.wording import at
from tmr_runtime.calls.call import Task
from tmr_runtime.dispatch.handovers import Await, Bound, FromOtherChip, Notify
from tmr_runtime.findings.finding import Finding
from tmr_runtime.fixes.inside import with_late_access
from tmr_runtime.order.graph import Graph, Span
from tmr_runtime.order.signals import SignalOrder, is_sure, members
from tmr_runtime.record.accesses import ASSUMED, DATA, READ, SIGNAL, UNFOLLOWED, Access, Observation
from tmr_runtime.record.recording import Recording
from tmr_runtime.record.token import Hold, Token, Work
from tmr_runtime.regions.region import overlaps

_MOST_POLLS = 64  # that are searched for a plain store


class _Link(NamedTuple):
    """A notify, and a wait that needs it."""

    notify: Notify
    sent_after: int  # a phase of the sender
    wait: Await
    opens: int  # a phase of the waiter


def with_handovers(finding: Finding, graph: Graph, first: Access, second: Access) -> Finding:
    recording, plain, directions = graph.recording, finding, ((first, second), (second, first))
    for sent, received in directions:
        if sent.is_late and graph.orders(_on_time(recording, sent), received):
            return with_late_access(finding, sent)
    for sent, received in directions:
        finding = _without_notify(plain, recording, sent, received) or finding
    if signals := graph.signals:
        for sent, received in directions:
            finding = _beside(finding, _links(graph, signals, sent, received), sent, received)
        finding = _lagging(finding, graph, signals, first, second)
        spans = graph.span(first), graph.span(second)
        finding = _in_doubt(finding, signals, spans, keeps_fix=finding is not plain)
        has_edge = finding.cause not in ("outside_handover", "weak_wait", "chips_unordered")
        if has_edge and graph.needs_start_of(first, second):
            finding = _without_edge(finding, graph, signals, first, second)
    notes = [note for one, other in directions for note in _limits(recording, one, other)]
    if (first.use is SIGNAL) != (second.use is SIGNAL) and finding.cause != "not_a_notify":
        other = second if first.use is SIGNAL else first
        notes.append(f"that cell is a signal, but the {other.verb} by {other.who} is no hand-over")
    return attrs.evolve(finding, why="; ".join([finding.why, *dict.fromkeys(notes)]))


def _on_time(recording: Recording, late: Access) -> Access:
    """The access that it repeats."""
    alike = (
        t for t in _touches(recording, late) if t.line == late.line and t.buffer is late.buffer
    )
    own = (t for t in alike if not t.is_late and overlaps(t.region, late.region))
    return late.but(phase=max((t.phase for t in own if t.phase < late.phase), default=late.phase))


def _made_by(graph: Graph, access: Access) -> list[tuple[int, Notify | Await]]:
    """The notifies and waits of its unit, with their nodes."""
    owner, unit = graph.phases.owner, (access.call, access.unit)
    return [(node, made) for node, made in graph.phases.on_cells if owner[node][:2] == unit]


def _links(graph: Graph, signals: SignalOrder, sent: Access, received: Access) -> list[_Link]:
    """Those from the unit of one access straight to that of another, in the run's order."""
    sends, owner = dict(_made_by(graph, sent)), graph.phases.owner
    return [
        _Link(notify, owner[needed][2], wait, owner[node][2])
        for node, wait in _made_by(graph, received)
        for needed in signals.needed.get(node, ())
        if isinstance(wait, Await) and isinstance(notify := sends.get(needed), Notify)
    ]


def _beside(finding: Finding, own: list[_Link], sent: Access, received: Access) -> Finding:
    """For an access that comes after its notify, or before its wait."""
    if not own:
        return finding
    after_send = [link for link in own if link.sent_after >= sent.phase]
    before_wait = [link for link in own if link.opens <= received.phase]
    if after_send and before_wait:
        return finding
    link, moves = (after_send[:1] or before_wait[-1:] or own)[0], []
    if not after_send:
        moves.append((sent, f"after its notify{at(link.notify.line)}", "before that notify"))
    if not before_wait:
        moves.append((received, f"before its wait{at(link.wait.line)}", "after that wait"))
    faults = (f"{late.who_exactly} {late.verb}s it {where}" for late, where, _ in moves)
    fixes = (f"move the {late.verb} of {late.what}{at(late.line)} to {to}" for late, _, to in moves)
    assert isinstance(sent.call, Task)
    assert isinstance(received.call, Task)
    units = (sent.unit, received.unit) if sent.call is received.call else (None, None)
    hold = Hold(Work(sent.call.id, units[0]), "finish", Work(received.call.id, units[1]))
    return attrs.evolve(
        finding,
        cause="outside_handover",
        why=f"{' and '.join(faults)}, so that signal does not order the two",
        fix=", and ".join(fixes),
        witnesses=(str(Token("order", (hold,))), *finding.witnesses),
    )


def _lagging_wait(
    graph: Graph, signals: SignalOrder, sent: Access, received: Access
) -> tuple[Await, Notify] | None:
    """The last wait before one access and the first notify after another.

    There are none unless earlier notifies satisfy that wait, so that no wait needs the last.
    """
    owner, before, after = graph.phases.owner, signals.before, signals.after
    waits = [(n, w) for n, w in _made_by(graph, received) if isinstance(w, Await) and is_sure(w)]
    sends = [(n, made) for n, made in _made_by(graph, sent) if isinstance(made, Notify)]
    for node, wait in reversed([each for each in waits if owner[each[0]][2] <= received.phase]):
        own = [(n, notify) for n, notify in sends if notify.cell == wait.cell]
        later = [(n, notify) for n, notify in own if owner[n][2] >= sent.phase]
        if later and not any(after[own[-1][0]] & before[n] for n, _ in waits):
            can_come_first = not after[node] & before[later[0][0]]
            return (wait, later[0][1]) if can_come_first else None
    return None


def _lagging(
    finding: Finding, graph: Graph, signals: SignalOrder, first: Access, second: Access
) -> Finding:
    """For a wait whose threshold has fallen behind the notifies that it is meant for."""
    for sent, received in sorted(
        [(first, second), (second, first)], key=lambda p: p[0].mode is READ
    ):
        if found := _lagging_wait(graph, signals, sent, received):
            wait, notify = found
            why = f"the wait for {wait}{at(wait.line)} is satisfied by an earlier notify, "
            why += f"or by none, so it does not follow the {sent.verb} by {sent.who_exactly}"
            target = f" to {notify.value}" if notify.is_set else ""
            fix = f"raise the threshold of that wait{at(wait.line)}{target}, "
            fix += f"so that it needs the notify{at(notify.line)} which follows the {sent.verb}"
            if wait.comparison not in (">=", ">") or not notify.is_set:
                fix += "; where several units add to it, wait for the sum of what all senders add"
            return attrs.evolve(finding, cause="weak_wait", why=why, fix=fix)
    return finding


def _without_edge(
    finding: Finding, graph: Graph, signals: SignalOrder, first: Access, second: Access
) -> Finding:
    """For a first side that cannot end before the second starts, so that an edge would hang."""
    one, other = (f"the {side.verb} of {side.what}{at(side.line)}" for side in (first, second))
    after_second, owner = graph.span(second)[1], graph.phases.owner
    ordering_waits = (
        made
        for node, made in _made_by(graph, first)
        if isinstance(made, Await) and owner[node][2] > first.phase
        if signals.before[node] & after_second
    )
    if wait := next(ordering_waits, None):
        fix = f"in {first.who}, move {one} to after its wait{at(wait.line)}"
    elif isinstance(second.call, Task):
        steps = [(first.who, one), (second.who, other)]
        phase, needs = graph.phase_of(first), signals.needs({graph.phase_of(second): 1})
        if (needs.to_end if phase == graph.node_of(first.call) else needs.to_reach)[phase]:
            steps.reverse()
        (sender, sent), (waiter, received) = steps
        fix = f"hand over through a new cell: let {sender} notify it after {sent}, "
        fix += f"and {waiter} wait for it before {received}"
    else:
        fix = f"move {second.call}{at(second.call.site)} to after the submits of all that "
        fix += f"{first.who} waits for, and then {finding.fix}"
    why = f"{finding.why}; and an edge would hang, as {first.who} waits for a signal "
    why += f"that needs {second.call} to have started"
    return attrs.evolve(finding, cause="edge_would_hang", why=why, fix=fix, root=None)


def _without_notify(
    finding: Finding, recording: Recording, sent: Access, received: Access
) -> Finding | None:
    """For a sender that writes what the other side polls as if that were data."""
    polls = [t for t in _touches(recording, received) if t.mode is READ and t.use is SIGNAL]
    is_observed = any(_touches(recording, sent))
    stores = list(_touches(recording, sent)) or [sent]
    for poll in list({(t.buffer, t.region): t for t in polls}.values())[:_MOST_POLLS]:
        for store in stores:
            is_plain = store.mode is not READ and store.use is DATA
            if is_plain and store.buffer is poll.buffer and overlaps(store.region, poll.region):
                cell = poll.buffer.describe(poll.region)
                why = f"{received.who} polls {cell}{at(poll.line)}, but {sent.who} writes that"
                how = "use block.notify" if is_observed else "let a kernel notify it"
                how = "make it volatile, or a TNOTIFY" if store.line else how
                return attrs.evolve(
                    finding,
                    cause="not_a_notify",
                    why=f"{why} with an ordinary store{at(store.line)}, which orders nothing",
                    fix=f"if that store is meant to end a wait, {how}; otherwise {finding.fix}",
                )
    return None


def _in_doubt(
    finding: Finding, signals: SignalOrder, spans: tuple[Span, Span], keeps_fix: bool
) -> Finding:
    """For a wait before one side that might have ordered the two, in some runs."""
    doubts = [
        (wait, signals.notify_for(event, sent[1]))
        for sent, received in (spans, spans[::-1])
        for event in members(received[0] & signals.doubtful)
        if isinstance(wait := signals.events[event], Await)
    ]
    if not doubts:
        return finding
    wait, notify = max(doubts, key=lambda doubt: doubt[1] is not None)
    why = (
        f"it cannot be told which notify ends the wait for {wait}{at(wait.line)}, "
        "so it follows only those that it surely needs"
    )
    if wait.bound is Bound.NEAR:
        why = f"the loop that polls {wait.cell}{at(wait.line)} can give up, so it orders nothing"
    if keeps_fix or not notify:
        return attrs.evolve(finding, why=f"{finding.why}; {why}")
    return attrs.evolve(finding, cause="weak_wait", why=why, fix=_stronger(wait, notify))


def _stronger(wait: Await, notify: Notify) -> str:
    if wait.bound is Bound.NEAR:
        return f"let the loop{at(wait.line)} wait without a bound, or trap when it gives up"
    if wait.comparison is None:
        return f"wait for {notify.cell} in a loop that reads nothing else"
    return (
        f"make the wait{at(wait.line)} need the notify{at(notify.line)}: "
        "wait for the sum of what all senders add, or give each a cell of its own"
    )


def _limits(recording: Recording, one: Access, other: Access) -> Iterator[str]:
    """What was not followed on one side, and might have ordered the two."""
    if one.use is ASSUMED:
        yield (
            f"the reads of {one.who} cannot be seen, and are taken to last "
            "from its last wait to its last write"
        )
    for part in _parts(recording, one):
        if isinstance(wait := part.opening, FromOtherChip):
            yield f"another chip could end the wait{at(wait.line)}, so that orders nothing"
    volatile = {t.buffer for t in _touches(recording, other) if t.use in (SIGNAL, UNFOLLOWED)}
    for touch in _touches(recording, one):
        if touch.use is UNFOLLOWED and touch.buffer in volatile:
            limit = "64 loads that are no wait" if touch.mode is READ else "256 stores in a unit"
            yield f"the line{at(touch.line)} is past its limit of {limit}, so it orders nothing"


def _parts(recording: Recording, side: Access) -> list[Observation]:
    if not isinstance(side.call, Task) or side.unit is None:
        return []
    return recording.parts.get(side.call.id, {}).get(side.unit, [])


def _touches(recording: Recording, side: Access) -> Iterator[Access]:
    """Those of its unit, in which a volatile access is still marked as one."""
    return (touch for part in _parts(recording, side) for touch in part.accesses)
