"""What a run's schedule kept back, as its token tells."""

from collections.abc import Mapping, Sequence
from typing import Any

from tmr_runtime.base.errors import FormatError
from tmr_runtime.formats.log.reading import Log
from tmr_runtime.record.token import Token, Work


def reorders(log: Log) -> bool:
    """Whether anything but time decided what went next."""
    token = _token(log)
    return token.base != "timed" or bool(token.holds)


def holds_of(log: Log, tasks: Mapping[str, int], accessors: Sequence[int]) -> list[dict[str, Any]]:
    """Each task or accessor is given as its node, which ``tasks`` and ``accessors`` know."""
    unkept, holds = set((log.end and log.end.unkept_holds) or ()), []
    for hold in _token(log).holds:
        if (node := tasks.get(str(hold.work.task))) is None:
            continue
        until = None
        if isinstance(hold.until, Work):
            until = tasks.get(str(hold.until.task))
        elif hold.until is not None and hold.until < len(accessors):
            until = accessors[hold.until]
        about = {"node": node, "step": hold.step, "unit": hold.work.unit}
        holds.append(about | {"until": until, "kept": str(hold) not in unkept})
    return holds


def _token(log: Log) -> Token:
    try:
        return Token.parse(log.start.schedule)
    except FormatError:  # "live", or a later release's token: the rest of the log is still good
        return Token("timed")
