"""Turns hand-overs into rows, and back."""

from collections.abc import Callable
from typing import Any

from tmr_runtime.base.sites import Site
from tmr_runtime.dispatch.handovers import (
    Await,
    Cell,
    FromOtherChip,
    Handover,
    Notify,
    Receive,
    Send,
)
from tmr_runtime.record import rows
from tmr_runtime.tensors.buffer import Buffer


def handover_row(made: Handover | None) -> Any:
    if made is None:
        return None
    line = made.line and str(made.line)
    if isinstance(made, Send):
        return rows.SendRow(made.channel, line=line)
    if isinstance(made, Receive):
        return rows.ReceiveRow(made.channel, made.peers, made.count, made.optional, line=line)
    cell: Any = made.cell
    cell = rows.CellRow(cell.buffer.key, *cell[1:])
    if isinstance(made, Notify):
        return rows.NotifyRow(cell, made.value, made.is_set, made.is_implied, line=line)
    if isinstance(made, Await):
        comparison: Any = made.comparison
        return rows.AwaitRow(cell, comparison, made.value, line=line)
    return rows.OtherChipRow(cell, line=line)


def handover_from(row: rows.HandoverRow, buffer_of: Callable[[str], Buffer]) -> Any:
    """Raises ``ValueError`` for a cell that lies outside its tensor."""
    line = None if row.line is None else Site(row.line)
    if isinstance(row, rows.SendRow):
        return Send(row.channel, line)
    if isinstance(row, rows.ReceiveRow):
        return Receive(row.channel, row.peers, row.count, line, row.optional)
    given = row.cell
    cell = Cell(buffer_of(given.tensor), given.byte_offset, given.width, given.epoch, given.initial)
    if cell.region.end > cell.buffer.size:
        raise ValueError(f"a cell at byte {cell.offset} lies outside {given.tensor}")
    if isinstance(row, rows.NotifyRow):
        return Notify(cell, row.value, row.sets, line, row.implied)
    if isinstance(row, rows.AwaitRow):
        return Await(cell, row.comparison, row.value, line)
    return FromOtherChip(cell, line)
