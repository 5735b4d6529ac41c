"""Reads a whole program file, so that a broken one is refused before anything runs."""

from collections.abc import Iterator
from typing import Any

import attrs
import msgspec

from tmr_runtime.call import Call
from tmr_runtime.config import Config
from tmr_runtime.errors import FormatError
from tmr_runtime.formats.files import PathLike, check_nesting, read_lines
from tmr_runtime.formats.program import rows
from tmr_runtime.formats.program.binding import Binder

_ROW = msgspec.json.Decoder(rows.Header | rows.CallRow)


@attrs.frozen
class Program:
    path: PathLike
    name: str | None
    config: Config
    _rows: list[tuple[int, rows.CallRow]]

    def calls(self, config: Config) -> list[Call]:
        """The calls, with the task ids that ``config`` gives them. Raises ``FormatError``."""
        binder = Binder(config)
        calls = []
        for line, row in self._rows:
            try:
                calls.append(binder.bind(row))
            except ValueError as error:
                raise FormatError.at(self.path, line, error) from None
        return calls


def read_program(path: PathLike) -> Program:
    """Raises ``FormatError``, with the line and the cause, for a broken file."""
    lines = read_lines(path)
    line, text = next(lines, (1, ""))
    try:
        name, config = _header(text)
    except ValueError as error:
        raise FormatError.at(path, line, error) from None
    return Program(path, name, config, list(_rows(path, lines)))


def config_from(fields: dict[str, Any]) -> Config:
    known = attrs.fields_dict(Config)
    for field in fields:
        if field not in known:
            raise ValueError(f"config has no field {field!r}: the fields are {', '.join(known)}")
    return Config(**fields)


def _header(text: str) -> tuple[str | None, Config]:
    check_nesting(text)
    fields = msgspec.json.decode(text) if text else None
    if not isinstance(fields, dict) or fields.get("op") != "program":
        raise ValueError(f'a program file starts with {{"op":"program","version":{rows.VERSION}}}')
    # Before the schema, since a newer file may have fields that this release does not know.
    if type(version := fields.get("version")) is int and version != rows.VERSION:
        advice = ": upgrade tmr-emulator" if version > rows.VERSION else ""
        raise ValueError(
            f"the file has version {version}; this release reads {rows.VERSION}{advice}"
        )
    header = msgspec.convert(fields, rows.Header)
    return header.name, config_from(header.config)


def _rows(path: PathLike, lines: Iterator[tuple[int, str]]) -> Iterator[tuple[int, rows.CallRow]]:
    for line, text in lines:
        try:
            check_nesting(text)
            row = _ROW.decode(text)
        except ValueError as error:
            raise FormatError.at(path, line, error) from None
        if isinstance(row, rows.Header):
            raise FormatError.at(path, line, "a second header: a file holds one program")
        yield line, row
