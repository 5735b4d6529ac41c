"""Says of a race why the hand-overs near it do not order it."""

import attrs

from tmr_runtime.base.wording import at
from tmr_runtime.calls.call import Task
from tmr_runtime.checks.waits.order import HandoverOrder, Link
from tmr_runtime.findings.finding import Finding
from tmr_runtime.record.accesses import SIGNAL, Access
from tmr_runtime.record.token import Hold, Token, Work


def explained(
    finding: Finding,
    handovers: HandoverOrder | None,
    nodes: tuple[int, int],
    first: Access,
    second: Access,
) -> Finding:
    """``nodes`` are those of the two sides' calls."""
    if handovers is None:
        return finding
    for sent, received in (first, second), (second, first):
        if links := handovers.links(sent.call, received.call):
            finding = _beside(finding, links, sent, received)
    if SIGNAL in (first.use, second.use):
        plain = second if first.use is SIGNAL else first
        why = f"the {plain.verb} by {plain.who} is an ordinary one, and that cell is a signal"
        fix = (
            f"{finding.fix}; or, if that {plain.verb} is meant as a signal, use a notify or a wait"
        )
        finding = attrs.evolve(finding, why=f"{why}; {finding.why}", fix=fix)
    spans = handovers.span(nodes[0], first), handovers.span(nodes[1], second)
    if doubt := handovers.doubt(*spans):
        finding = attrs.evolve(finding, why=f"{finding.why}; {doubt}")
    return finding


def _beside(finding: Finding, links: list[Link], sent: Access, received: Access) -> Finding:
    own = [link for link in links if (link.sender, link.waiter) == (sent.unit, received.unit)]
    if not own:
        return finding
    if sent.phase > (link := own[-1]).sent_after:
        late, where, other = sent, f"after its notify{at(link.notify.line)}", "before that notify"
    elif received.phase < (link := own[0]).opens:
        late, where, other = received, f"before its wait{at(link.wait.line)}", "after that wait"
    else:
        return finding
    assert isinstance(sent.call, Task)
    assert isinstance(received.call, Task)
    hold = Hold(Work(sent.call.id), "finish", Work(received.call.id))
    return attrs.evolve(
        finding,
        cause="outside_handover",
        why=f"{late.who} {late.verb}s it {where}, so that signal does not order the two",
        fix=f"move the {late.verb} of {late.what}{at(late.line)} to {other}",
        witnesses=(str(Token("order", (hold,))), *finding.witnesses),
    )
