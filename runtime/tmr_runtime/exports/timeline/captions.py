"""Words for a logged call's arguments, and for the reasons of an edge."""

from collections.abc import Iterable

from tmr_runtime.record import events, rows
from tmr_runtime.regions.region import Dims, whole
from tmr_runtime.tensors.buffer import Buffer
from tmr_runtime.tensors.dtypes import as_dtype
from tmr_runtime.tensors.tensor import check_shape, region_within

_ANY_DTYPE = as_dtype("uint8")  # slices count in elements


class Captions:
    def __init__(self) -> None:
        self._tensors: dict[str, tuple[str, Dims]] = {}  # a name for people, and a shape
        self._outputs: dict[str, list[str]] = {}  # by creator

    def follow(self, event: events.Event) -> None:
        if isinstance(event, events.External):
            self._tensors[event.call.name] = event.call.name, event.call.shape
        elif isinstance(event, events.Submit):
            for row in event.call.args:
                if row.kind == "output" and row.shape:
                    self._tensors[row.tensor] = row.label or row.tensor, row.shape
                    self._outputs.setdefault(event.task, []).append(row.tensor)
        elif isinstance(event, events.Retire):
            for key in self._outputs.pop(event.task, ()):
                self._tensors.pop(key, None)

    def name(self, tensor: str) -> str:
        return self._tensors[tensor][0] if tensor in self._tensors else tensor

    def arguments(self, call: rows.AllocRow) -> list[str]:
        """One line for each tensor, such as ``input x[0:2]``, then one for each other detail."""
        lines = [f"{row.kind} {self._view(row)}" for row in call.args]
        if isinstance(call, rows.TaskRow):
            if call.scalars:
                lines.append(f"scalars {', '.join(map(str, call.scalars))}")
            if call.block_num > 1 or call.sync_start:
                lines.append(f"blocks {call.block_num}{', sync start' * call.sync_start}")
            if test := call.predicate:
                lines.append(f"predicate {self.element(test)} {test.op} {test.value}")
        return lines

    def element(self, row: rows.PredicateRow | rows.GetRow) -> str:
        return f"{self._view(row)}{list(row.index)}"

    def reasons(self, reasons: Iterable[events.Reason]) -> str:
        return ", ".join(dict.fromkeys(map(self._reason, reasons)))

    def _reason(self, reason: events.Reason) -> str:
        if not reason.tensor:
            return reason.source
        how = f"tensormap {reason.hazard} on" if reason.hazard else "creator of"
        return f"{how} {self.name(reason.tensor)}"

    def _view(self, row: rows.ArgumentRow | rows.PredicateRow | rows.GetRow) -> str:
        if row.shape is None or row.strides is None:
            return self.name(row.tensor)
        if row.tensor not in self._tensors:  # its creator has retired
            return f"{row.tensor}.as_strided({row.shape}, {row.strides}, {row.offset})"
        name, shape = self._tensors[row.tensor]
        check_shape(shape)
        buffer = Buffer(name, shape, _ANY_DTYPE, whole(shape).end)
        return buffer.describe(region_within(buffer, row.offset or 0, row.shape, row.strides))
