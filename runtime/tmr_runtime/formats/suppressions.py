"""Suppression files: TOML that silences groups of findings by kernel name."""

import re
import tomllib
from collections.abc import Iterable, Iterator

import msgspec
import tomli_w

from tmr_runtime.base.errors import FormatError
from tmr_runtime.base.gaps import CAUSES
from tmr_runtime.findings.rules import RULES
from tmr_runtime.findings.suppression import FOR_FINDINGS, FOR_GAPS, INCOMPLETE, Suppression
from tmr_runtime.formats.atomic import write_atomically
from tmr_runtime.formats.nesting import check_nesting
from tmr_runtime.formats.text import PathLike, read_text

VERSION = 1
MAX_SIZE = 1 << 20
MAX_LINE = 4096

_FIELD = re.compile(r"(?:unknown field `|`\$\.)(\w+)`")  # that an error is about


class _File(msgspec.Struct, forbid_unknown_fields=True):
    version: int
    suppress: list[object] = []


def read_suppressions(path: PathLike) -> tuple[Suppression, ...]:
    """Raises ``FormatError``, with the line and the cause, for a broken file."""
    return _parse(read_text(path, MAX_SIZE), path)


def write_suppressions(path: PathLike, entries: Iterable[Suppression]) -> None:
    """Raises ``FormatError``, and writes nothing, if the file could not be read again."""
    text = "\n".join([f"version = {VERSION}\n", *map(_table, entries)])
    if len(data := text.encode()) > MAX_SIZE:
        limit = f"a suppression file holds at most {MAX_SIZE >> 20} MiB"
        cause = f"{limit}: first silence some groups with globs, and give that file to --suppress"
        raise FormatError.at(path, None, f"not written, since {cause}")
    try:
        _parse(text, path)
    except FormatError as error:
        raise FormatError(f"{error}, so the file was not written") from None
    with write_atomically(path) as file:
        file.write(data)


def _table(entry: Suppression) -> str:
    """One at a time, as the library would put a list of short ones on a line each."""
    fields = {k: v for k, v in msgspec.structs.asdict(entry).items() if v is not None}
    if entry.kind.lower() == INCOMPLETE:
        del fields["first"], fields["second"]
    reason = tomli_w.dumps({"reason": fields.pop("reason")}, multiline_strings=True)
    return f"[[suppress]]\n{tomli_w.dumps(fields)}{reason}"


def _parse(text: str, path: PathLike) -> tuple[Suppression, ...]:
    lines = text.split("\n")
    place = None
    try:
        for place, line in enumerate(lines, 1):  # noqa: B007 - the handler reports it
            if len(line) > MAX_LINE:  # the parser is quadratic in a dotted key's length
                raise ValueError(f"the line is longer than {MAX_LINE} characters")
            check_nesting(line)
        place = None
        fields = tomllib.loads(text)
        place = next(_lines_starting(lines, "version"), 1)
        if type(version := fields.get("version")) is int and version != VERSION:
            raise ValueError(f"the file has version {version}; this release reads {VERSION}")
        place = 1
        entries = []
        headers = _lines_starting(lines, r"\[\[")
        for entry in msgspec.convert(fields, _File).suppress:
            place = next(headers, place)
            entries.append(_entry(entry))
    except RecursionError:
        raise FormatError.at(path, place, "brackets nest too deep") from None
    except ValueError as error:
        if place and (field := _FIELD.search(str(error))):
            place = next(_lines_starting(lines, rf"[\[ \"']*{field[1]}\b", place), place)
        raise FormatError.at(path, place, error) from None
    return tuple(entries)


def _entry(fields: object) -> Suppression:
    entry = msgspec.convert(fields, Suppression)
    if entry.kind.lower() not in (*RULES, INCOMPLETE):
        kinds = ", ".join([*RULES, INCOMPLETE])
        raise ValueError(f"there is no kind {entry.kind!r}: the kinds are {kinds} - at `$.kind`")
    own, others = FOR_FINDINGS, FOR_GAPS
    if entry.kind.lower() == INCOMPLETE:
        own, others = others, own
    for key in others:
        if getattr(entry, key) not in (None, "*"):
            raise ValueError(f"the kind {entry.kind} takes {', '.join(own)} - at `$.{key}`")
    if entry.cause is not None and entry.cause.lower() not in CAUSES:
        causes = ", ".join(CAUSES)
        raise ValueError(f"there is no cause {entry.cause!r}: choose from {causes} - at `$.cause`")
    if not entry.reason.strip():
        raise ValueError("the reason is empty: say why this group is harmless - at `$.reason`")
    return entry


def _lines_starting(lines: list[str], pattern: str, first: int = 1) -> Iterator[int]:
    """TOML's parser keeps no positions, so errors are placed by how lines start."""
    numbered = enumerate(lines[first - 1 :], first)
    return (number for number, line in numbered if re.match(pattern, line.lstrip()))
