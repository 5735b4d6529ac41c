"""Turns hand-overs into rows, and back."""

from collections.abc import Callable
from typing import Any

from tmr_runtime.base.sites import Site
from tmr_runtime.dispatch.handovers import (
    Await,
    Bound,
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
    cell = cell_row(made.cell)
    if isinstance(made, Notify):
        return rows.NotifyRow(cell, made.value, made.is_set, made.is_implied, line=line)
    if isinstance(made, Await):
        test: Any = made.comparison, made.value, made.bound.name.lower(), made.rejects
        more: Any = tuple(map(cell_row, made.others)), made.is_ticket
        return rows.AwaitRow(cell, *test, *more, line=line)
    return rows.OtherChipRow(cell, line=line)


def handover_from(row: rows.HandoverRow, buffer_of: Callable[[str], Buffer]) -> Any:
    """Raises ``ValueError`` for a cell that lies outside its tensor."""
    line = None if row.line is None else Site(row.line)
    if isinstance(row, rows.SendRow):
        return Send(row.channel, line)
    if isinstance(row, rows.ReceiveRow):
        return Receive(row.channel, row.peers, row.count, line, row.optional)
    cell = cell_from(row.cell, buffer_of)
    if isinstance(row, rows.NotifyRow):
        return Notify(cell, row.value, row.sets, line, row.implied)
    if isinstance(row, rows.AwaitRow):
        others = tuple(cell_from(other, buffer_of) for other in row.others)
        bound = Bound[row.bound.upper()]
        return Await(cell, row.comparison, row.value, line, bound, row.rejects, others, row.ticket)
    return FromOtherChip(cell, line)


def cell_row(cell: Any) -> rows.CellRow:
    return rows.CellRow(cell.buffer.key, *cell[1:])


def cell_from(row: rows.CellRow, buffer_of: Callable[[str], Buffer]) -> Cell:
    cell = Cell(buffer_of(row.tensor), row.byte_offset, row.width, row.epoch, row.initial)
    if cell.region.end > cell.buffer.size:
        raise ValueError(f"a cell at byte {cell.offset} lies outside {row.tensor}")
    return cell
