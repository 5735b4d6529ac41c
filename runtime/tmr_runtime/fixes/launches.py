"""Says why two launches have no order, how to give them one, and how to run them the other way."""

from tmr_runtime.base.wording import at
from tmr_runtime.calls.launch import Launch
from tmr_runtime.record.accesses import READ, Access
from tmr_runtime.record.token import Hold, Token, WholeLaunch


def why_unordered(first: Launch, second: Launch) -> str:
    if first.group is not None and first.group == second.group:
        return "the launches of a group run at the same time"
    if first.chip == second.chip:
        return f"only the timing of the queue of {first.place} orders their launches"
    return "the host does not order their launches"


def launch_fix(first: Launch, second: Launch, tensor: str) -> str:
    """The host tracks no readers, and lets no output wait. So only ``INOUT`` always orders."""
    apart = "submit them one after the other, and " if first.leader == second.leader else ""
    both = f"launch {first.number}{at(first.site)} and launch {second.number}{at(second.site)}"
    return f"{apart}give {tensor} the tag INOUT in both {both}, or else one more tensor"


def signal_fix(first: Access, second: Access) -> str:
    """For two sides on different chips. If one only reads, it is taken to want the other's data."""
    sent, received = (second, first) if first.mode is READ else (first, second)
    return (
        f"let {sent.who} notify chip {received.call.scope.chip} after its {sent.verb}"
        f"{at(sent.line)}, and {received.who} wait for that before its {received.verb}"
        f"{at(received.line)}"
    )


def launch_witnesses(first: Launch, second: Launch, *, is_update: bool) -> tuple[str, ...]:
    later = WholeLaunch(second.number)
    if first.chip == second.chip:
        holds = [Hold(WholeLaunch(first.leader), "queueing", later)]
    else:
        holds = [Hold(WholeLaunch(first.number), step, later) for step in ("start", "finish")]
    return tuple(str(Token("order", (hold,))) for hold in (holds[::-1] if is_update else holds))
