"""Suppression files: TOML that silences groups of findings by kernel name."""

import collections
import glob
import itertools
import re
import tomllib
from collections.abc import Iterable, Iterator, Sequence

import msgspec
import tomli_w
from msgspec.structs import replace

from tmr_runtime.base.errors import CAUSES, FormatError, Gap
from tmr_runtime.base.wording import one_line, shortened
from tmr_runtime.findings.finding import Finding
from tmr_runtime.findings.rules import (
    CHECK,
    ENDINGS,
    FOR_FINDINGS,
    INCOMPLETE,
    KEYS,
    RULES,
    Suppression,
)
from tmr_runtime.formats.files import TOO_DEEP, PathLike, read_text, write_atomically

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
    if entry.kind.lower() in KEYS:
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
        raise FormatError.at(path, place, TOO_DEEP) from None
    except ValueError as error:
        if place and (field := _FIELD.search(str(error))):
            place = next(_lines_starting(lines, rf"[\[ \"']*{field[1]}\b", place), place)
        raise FormatError.at(path, place, error) from None
    return tuple(entries)


def _entry(fields: object) -> Suppression:
    entry = msgspec.convert(fields, Suppression)
    if (kind := entry.kind.lower()) not in (*RULES, *KEYS):
        kinds = ", ".join([*RULES, *KEYS])
        raise ValueError(f"there is no kind {entry.kind!r}: the kinds are {kinds} - at `$.kind`")
    own = KEYS.get(kind, FOR_FINDINGS)
    for key in itertools.chain(FOR_FINDINGS, *KEYS.values()):
        if key not in own and getattr(entry, key) not in (None, "*"):
            raise ValueError(f"the kind {entry.kind} takes {', '.join(own)} - at `$.{key}`")
    if kind == CHECK and not (entry.target and entry.cause):
        raise ValueError(f"the kind {CHECK} needs a target and a cause - at `$.kind`")
    known = ENDINGS if kind == CHECK else CAUSES
    if entry.cause is not None and entry.cause.lower() not in known:
        causes = ", ".join(known)
        raise ValueError(f"there is no cause {entry.cause!r}: choose from {causes} - at `$.cause`")
    if not entry.reason.strip():
        raise ValueError("the reason is empty: say why this group is harmless - at `$.reason`")
    return entry


def _lines_starting(lines: list[str], pattern: str, first: int = 1) -> Iterator[int]:
    """TOML's parser keeps no positions, so errors are placed by how lines start."""
    numbered = enumerate(lines[first - 1 :], first)
    return (number for number, line in numbered if re.match(pattern, line.lstrip()))


_LONGEST_NAME = 300  # which fits a line of the file, even if each character needs an escape
_UNREVIEWED = "not yet reviewed"


def starting_entries(
    kept: Sequence[Suppression], runs: Sequence[Sequence[Finding]], gaps: Sequence[Gap]
) -> list[Suppression]:
    """The ``kept`` entries, then new ones. ``runs`` has each chip's groups, silenced ones too.

    Each chip is checked alone, so an entry's count is the most that it takes in any one run.
    """
    new = _new_entries([finding for run in runs for finding in run if not _silencer(finding)])
    most = collections.Counter[Suppression]()
    for run in runs:
        totals = collections.Counter[Suppression]()
        for finding in run:
            names = finding.kind, finding.first.kernel, finding.second.kernel, None
            totals[_silencer(finding) or next(e for e in new if e.matches(*names))] += finding.count
        most |= totals
    pinned = [replace(entry, count=most[entry]) for entry in new if most[entry]]
    grown = [_grown(entry, most[entry]) for entry in dict.fromkeys(kept)]
    return [*grown, *pinned, *dict.fromkeys(map(_accepting, gaps))]


def _accepting(gap: Gap) -> Suppression:
    """It names a line only where nothing that outlasts an edit tells the gap from others."""
    line = None if gap.kernel or gap.tensor else gap.line
    kernel, line, tensor = (name and _glob(name) for name in (gap.kernel, line, gap.tensor))
    return Suppression(
        kind=INCOMPLETE,
        cause=gap.cause,
        kernel=kernel,
        line=line,
        tensor=tensor,
        reason=_UNREVIEWED,
    )


def accepting_check(title: str, cause: str, message: str) -> Suppression:
    reason = f"{_UNREVIEWED}: {shortened(one_line(message), _LONGEST_NAME)}"
    return Suppression(kind=CHECK, target=_glob(title), cause=cause, reason=reason)


def _silencer(finding: Finding) -> Suppression | None:
    return finding.group.silenced_by if finding.group else None


def _new_entries(findings: list[Finding]) -> list[Suppression]:
    entries: dict[tuple[str, str, str], Suppression] = {}
    for finding in findings:
        why = "probably tiles picked by scalars" if finding.likely_tiles else finding.cause
        kind = finding.kind
        first, second = _glob(finding.first.kernel), _glob(finding.second.kernel)
        entry = Suppression(kind=kind, first=first, second=second, reason=f"{_UNREVIEWED}: {why}")
        entries.setdefault((kind, first, second), entry)
    # The first match wins, and an entry for `a` would take the groups of the MIX task `a+b` too.
    return sorted(entries.values(), key=lambda entry: -(entry.first + entry.second).count("+"))


def _glob(name: str) -> str:
    """A pattern that matches ``name``, and that a file can hold."""
    pattern = glob.escape(name[:_LONGEST_NAME]) + ("*" if len(name) > _LONGEST_NAME else "")
    return re.sub("[\ud800-\udfff]", "?", pattern)


def _grown(entry: Suppression, total: int) -> Suppression:
    if entry.count is None or total <= entry.count:
        return entry
    reason = f"{entry.reason}; {_UNREVIEWED}: it grew from {entry.count}"
    return replace(entry, count=total, reason=reason)
