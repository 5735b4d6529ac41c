"""Reads a whole program file, so that a broken one is refused before anything runs."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import attrs
import msgspec

from tmr_runtime.base.config import Config
from tmr_runtime.base.errors import FormatError
from tmr_runtime.base.ids import TaskId
from tmr_runtime.calls.call import Call
from tmr_runtime.formats.nesting import check_nesting
from tmr_runtime.formats.program.binding import Binder
from tmr_runtime.formats.text import PathLike, read_lines
from tmr_runtime.record import rows
from tmr_runtime.record.observations import Parts

_ROW = msgspec.json.Decoder(rows.Header | rows.CallRow)


@attrs.frozen
class ProgramFile:
    header: rows.Header
    config: Config
    calls: list[Call]
    observations: Mapping[TaskId, Parts]


def read_program(path: PathLike, configure: Callable[[Config], Config]) -> ProgramFile:
    """``configure`` may override the file's configuration, on which task ids depend.

    Raises:
        FormatError: with the line and the cause, for a broken file.
    """
    with contextlib.closing(read_lines(path)) as lines:
        line, text = next(lines, (1, ""))
        with _blaming(path, line):
            header = _header(text)
            config = config_from(header.config)
        config = configure(config)
        binder, calls = Binder(config), []
        for line, text in lines:
            with _blaming(path, line):
                calls.append(binder.bind(_row(text)))
    return ProgramFile(header, config, calls, binder.observations)


def config_from(fields: dict[str, Any]) -> Config:
    known = attrs.fields_dict(Config)
    for field in fields:
        if field not in known:
            raise ValueError(f"config has no field {field!r}: the fields are {', '.join(known)}")
    return Config(**fields)


def _header(text: str) -> rows.Header:
    check_nesting(text)
    rule = f'a program file starts with the line {{"op":"program","version":{rows.VERSION}}}'
    try:
        fields = msgspec.json.decode(text) if text else None
    except msgspec.DecodeError as error:
        raise ValueError(f"{rule}, and this one is not JSON: {error}") from None
    if not isinstance(fields, dict) or fields.get("op") != "program":
        raise ValueError(rule)
    # Before the schema, since a newer file may have fields that this release does not know.
    if type(version := fields.get("version")) is int and version != rows.VERSION:
        advice = ": upgrade tmr-emulator" if version > rows.VERSION else ""
        raise ValueError(
            f"the file has version {version}; this release reads {rows.VERSION}{advice}"
        )
    return msgspec.convert(fields, rows.Header)


def _row(text: str) -> rows.CallRow:
    check_nesting(text)
    try:
        row: rows.Header | rows.CallRow = _ROW.decode(text)
    except msgspec.ValidationError:
        if isinstance(fields := msgspec.json.decode(text), dict) and "op" not in fields:
            raise ValueError(f"the row has no `op` among its fields, {list(fields)}") from None
        raise
    if isinstance(row, rows.Header):
        raise ValueError("a second header: a file holds one program")
    return row


@contextlib.contextmanager
def _blaming(path: PathLike, line: int) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise FormatError.at(path, line, error) from None
