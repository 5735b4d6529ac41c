"""Says of a race why the hand-overs near it do not order it.

An edge between a waiter and its sender is seldom the fix, and may well make a deadlock.
"""

from collections.abc import Iterator
from typing import Any

import attrs

from tmr_runtime.base.wording import at
from tmr_runtime.calls.call import Task
from tmr_runtime.checks.waits.order import HandoverOrder, Link, Span
from tmr_runtime.dispatch.handovers import Await, Bound, FromOtherChip, Notify
from tmr_runtime.findings.finding import Finding
from tmr_runtime.record.accesses import ASSUMED, DATA, READ, SIGNAL, UNFOLLOWED, Access
from tmr_runtime.record.observations import Observation, Touch
from tmr_runtime.record.recording import Recording
from tmr_runtime.record.token import Hold, Token, Work
from tmr_runtime.regions.overlap import overlaps

_MOST_POLLS = 64  # that are searched for a plain store


def explained(
    finding: Finding,
    recording: Recording,
    handovers: HandoverOrder | None,
    nodes: tuple[int, int],
    first: Access,
    second: Access,
) -> Finding:
    """``nodes`` are those of the two sides' calls."""
    plain, directions = finding, ((first, second), (second, first))
    for sent, received in directions:
        finding = _without_notify(plain, recording, sent, received) or finding
    if handovers:
        for sent, received in directions:
            finding = _beside(finding, handovers.links(sent.call, received.call), sent, received)
        spans = handovers.span(nodes[0], first), handovers.span(nodes[1], second)
        finding = _lagging(finding, handovers, first, second)
        finding = _in_doubt(finding, handovers, spans, keeps_fix=finding is not plain)
        has_edge = finding.cause not in ("outside_handover", "weak_wait")
        if has_edge and nodes[0] != nodes[1] and handovers.needs_start_of(*nodes):
            finding = _without_edge(finding, handovers, nodes, first, second)
    notes = [note for one, other in directions for note in _limits(recording, one, other)]
    if (first.use is SIGNAL) != (second.use is SIGNAL) and finding.cause != "not_a_notify":
        other = second if first.use is SIGNAL else first
        notes.append(f"that cell is a signal, but the {other.verb} by {other.who} is no hand-over")
    return attrs.evolve(finding, why="; ".join([finding.why, *dict.fromkeys(notes)]))


def _beside(finding: Finding, links: list[Link], sent: Access, received: Access) -> Finding:
    own = [link for link in links if (link.sender, link.waiter) == (sent.unit, received.unit)]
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


def _lagging(finding: Finding, handovers: HandoverOrder, first: Access, second: Access) -> Finding:
    """For a wait whose threshold has fallen behind the notifies that it is meant for."""
    for sent, received in sorted(
        [(first, second), (second, first)], key=lambda p: p[0].mode is READ
    ):
        if found := handovers.lagging_wait(sent, received):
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
    finding: Finding,
    handovers: HandoverOrder,
    nodes: tuple[int, int],
    first: Access,
    second: Access,
) -> Finding:
    """For a first side that cannot end before the second starts, so that an edge would hang."""
    one, other = (f"the {side.verb} of {side.what}{at(side.line)}" for side in (first, second))
    if wait := handovers.wait_that_orders(first, handovers.span(nodes[1], second)):
        fix = f"in {first.who}, move {one} to after its wait{at(wait.line)}"
    elif isinstance(second.call, Task):
        steps = [(first.who, one), (second.who, other)]
        if not handovers.can_precede(nodes, first, second):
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
    stores: list[Any] = list(_touches(recording, sent)) or [sent]
    for poll in list({(t.buffer, t.region): t for t in polls}.values())[:_MOST_POLLS]:
        for store in stores:
            is_plain = store.mode is not READ and store.use is DATA
            if is_plain and store.buffer is poll.buffer and overlaps(store.region, poll.region):
                cell = poll.buffer.describe(poll.region)
                why = f"{received.who} polls {cell}{at(poll.line)}, but {sent.who} writes that"
                how = "use block.notify" if isinstance(store, Touch) else "let a kernel notify it"
                how = "make it volatile, or a TNOTIFY" if store.line else how
                return attrs.evolve(
                    finding,
                    cause="not_a_notify",
                    why=f"{why} with an ordinary store{at(store.line)}, which orders nothing",
                    fix=f"if that store is meant to end a wait, {how}; otherwise {finding.fix}",
                )
    return None


def _in_doubt(
    finding: Finding, handovers: HandoverOrder, spans: tuple[Span, Span], keeps_fix: bool
) -> Finding:
    """For a wait before one side that might have ordered the two, in some runs."""
    doubts = [*handovers.doubts(*spans), *handovers.doubts(*spans[::-1])]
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


def _touches(recording: Recording, side: Access) -> Iterator[Touch]:
    """Those of its unit, in which a volatile access is still marked as one."""
    return (touch for part in _parts(recording, side) for touch in part.touches)
