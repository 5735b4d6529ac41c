"""The call in which a log ends. It was never accepted, so it has no event of its own."""

import contextlib

import attrs
import msgspec

from tmr_runtime.exports.timeline.captions import Captions
from tmr_runtime.exports.timeline.spans import Pause
from tmr_runtime.formats.log.reading import Log
from tmr_runtime.record import events, rows

_Row = rows.SubmitRow | rows.GetRow | rows.SetRow


@attrs.define
class StuckCall:
    name: str
    task: str | None  # None for an accessor
    kernel: str
    site: str | None
    t: int
    arguments: list[str] = attrs.Factory(list)


def stuck_call(log: Log, pause: Pause | None, captions: Captions) -> StuckCall | None:
    """``pause`` is the orchestrator's wait that never ended, if there was one."""
    call = None
    if cause := pause and pause.cause:
        if isinstance(cause, events.Stall):
            call = StuckCall(cause.task, cause.task, "submit", cause.site, cause.t)
        else:
            call = StuckCall(cause.accessor, None, "accessor", cause.site, cause.t)
    if row := _failed_row(log):
        task = None if isinstance(row, rows.GetRow) else row.name
        call = call or StuckCall(row.name, task, "", row.site, log.now)
        call.name, call.kernel = row.name, _kernel(row)
        with contextlib.suppress(ValueError):  # it may have been rejected for these very views
            if isinstance(row, rows.GetRow):
                call.arguments = [captions.element(row)]
            else:
                call.arguments = captions.arguments(row)
    return call


def _failed_row(log: Log) -> _Row | None:
    if isinstance(log.end, events.Fatal) and log.end.call:
        with contextlib.suppress(msgspec.ValidationError):
            row: _Row = msgspec.convert(log.end.call, _Row)
            return row
    return None


def _kernel(row: _Row) -> str:
    op = str(row.__struct_config__.tag)
    if isinstance(row, rows.GetRow):
        return "raw pointer" if row.raw else f"{op}_tensor_data"
    lanes = msgspec.structs.astuple(row.kernels) if isinstance(row, rows.TaskRow) else ()
    return "+".join(dict.fromkeys(filter(None, lanes))) or op
