"""SARIF 2.1.0, which code hosts show as notes on the lines of a change."""

import collections
import hashlib
import json
import os
import re
import urllib.parse
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

from tmr_orchestrations.commands.ci.checked import PROBLEMS, Checked
from tmr_runtime.base.sites import Site
from tmr_runtime.base.wording import join_lines, listed, one_line
from tmr_runtime.findings.finding import Finding, Side
from tmr_runtime.findings.rules import INSIDE_A_CORE, RULES, Rule
from tmr_runtime.findings.snippets import source_file

Fields = dict[str, Any]

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
_FINGERPRINTS = "tmrFinding/v1", "primaryLocationLineHash"  # GitHub reads only the second
_RULES = RULES | {kind: Rule("error", text) for kind, text in PROBLEMS.items()}


class _Place(NamedTuple):
    uri: str = ""
    line: int = 0  # 0 for a whole file


class _Note(NamedTuple):
    """One result, before those that several targets or cases share are merged."""

    kind: str
    level: str
    names: tuple[str, ...]  # what it is about, in terms that an edit elsewhere does not change
    places: tuple[_Place, ...]  # its own first
    message: str
    related: list[tuple[_Place, str]]


def write(checks: Sequence[Checked], file: IO[bytes]) -> None:
    from importlib.metadata import version  # it is slow to import

    results = _results(checks)
    rules = map(_rule, dict.fromkeys(result["ruleId"] for result in results))
    driver = {"name": "tmr-emulator", "version": version("tmr-emulator"), "rules": list(rules)}
    invocation = {
        "executionSuccessful": not any(checked.is_refused for checked in checks),
        "toolExecutionNotifications": list(map(_notification, checks)),
    }
    run = {"tool": {"driver": driver}, "invocations": [invocation], "results": results}
    log = {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}
    file.write(json.dumps(log, indent=1).encode() + b"\n")


def _results(checks: Sequence[Checked]) -> list[Fields]:
    merged: dict[tuple[Any, ...], tuple[_Note, dict[str, None]]] = {}
    for checked in checks:
        for note in _notes(checked):
            key = note.kind, note.names, note.places, note.level
            merged.setdefault(key, (note, {}))[1][checked.title] = None
    # Lines move, so notes that differ only by their lines are told apart by their order.
    earlier, fingerprints = collections.Counter[str](), {}
    for key in sorted(merged):
        kind, names, places, _ = key
        identity = json.dumps([kind, names, [place.uri for place in places]])
        earlier[identity] += 1
        digest = hashlib.sha256(identity.encode()).hexdigest()[:32]
        fingerprints[key] = f"{digest}:{earlier[identity]}"
    return [
        _result(note, list(titles), fingerprints[key]) for key, (note, titles) in merged.items()
    ]


def _notes(checked: Checked) -> Iterator[_Note]:
    for cause in checked.result.root_causes if checked.result else ():
        for finding in cause.findings + cause.shared:
            fix = cause.fix if finding in cause.findings else finding.fix
            yield _finding_note(finding, fix, checked)
    for kind, message, site, own_names in () if checked.is_accepted else checked.problems:
        names = checked.target.rpartition(os.sep)[2], checked.case or "", *own_names
        yield _Note(kind, "error", names, (_place(site, checked),), message, [])


def _finding_note(finding: Finding, fix: str, checked: Checked) -> _Note:
    first, second = finding.first, finding.second
    rows = {"Why": finding.why, "Fix": fix, "Seen": finding.seen, "Note": finding.outgrown}
    if finding.likely_tiles:
        rows["Doubt"] = "these may be disjoint tiles picked by scalars, or atomic updates"
    if finding.count > 1:
        rows["Count"] = f"{finding.count:,} like this"
    lines = [finding.summary, *(f"{label}: {text}" for label, text in rows.items() if text)]
    related = ([*_steps(first)] if first != second else []) + [*_steps(second)][1:]
    places = second.site or first.site or second.line, first.site
    if finding.kind in INSIDE_A_CORE:  # whose fix is in the kernel, whoever submits that
        is_own = second.line and first.name == second.name
        places = second.line if is_own else first.line, first.line
    return _Note(
        finding.kind,
        finding.severity,
        (first.kernel, second.kernel),
        tuple(_place(site, checked) for site in places),
        join_lines(lines),
        [(_place(site, checked), text) for site, text in related],
    )


def _steps(side: Side) -> Iterator[tuple[str | None, str]]:
    """Its site, then its line within the kernel, and then its callers."""
    if side.name:
        who = f"{side.kernel} {side.name}"
        yield side.site or side.line, f"{who}: {side.action} {side.region}"
        if side.line:
            yield side.line, f"{who}: the line in its kernel"
        yield from ((caller, f"{who}: called from here") for caller in side.callers)


def _place(site: str | None, checked: Checked) -> _Place:
    """Where a site's source is not to be found, the target's own file stands in."""
    beside = [checked.file.parent] if checked.file else []
    file = source_file(site, *beside)
    line = file and Site(site).line
    if not (file := file or checked.file):
        return _Place()
    path = Path(os.path.relpath(os.path.realpath(file.parent), _root())) / file.name
    return _Place(urllib.parse.quote(os.fsencode(path.as_posix())), line or 0)


def _root() -> Path:
    """That of the repository, from which a code host reads paths; or else the working folder."""
    here = Path.cwd()
    return next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), here)


def _result(note: _Note, titles: list[str], fingerprint: str) -> Fields:
    related = [
        {"id": number, **_location(place), "message": _message(one_line(text))}
        for number, (place, text) in enumerate(note.related, 1)
    ]
    # GitHub shows a related location only as a link in the message.
    message = _message(f"{note.message}\nIn: {one_line(listed(titles))}")
    message["text"] += "".join(f"\nSee: {_link(each)}" for each in related)
    return {
        "ruleId": note.kind,
        "level": note.level,
        "message": message,
        "locations": list(filter(None, [_location(note.places[0])])),
        "relatedLocations": related,
        "partialFingerprints": dict.fromkeys(_FINGERPRINTS, fingerprint),
    }


def _link(related: Fields) -> str:
    text = re.sub(r"[][\\]", r"\\\g<0>", related["message"]["text"])
    return f"[{text}]({related['id']})"


def _location(place: _Place) -> Fields:
    """Code hosts show nothing that has no line, so a whole file is given by its first."""
    physical = {"artifactLocation": {"uri": place.uri}, "region": {"startLine": place.line or 1}}
    return {"physicalLocation": physical} if place.uri else {}


def _rule(kind: str) -> Fields:
    severity, text = _RULES[kind]
    advice = "Each result says why, and how to fix it." if kind in RULES else ""
    return {
        "id": kind,
        "shortDescription": {"text": text},
        "fullDescription": {"text": text},
        "help": {"text": f"{text} {advice}".strip()},
        "defaultConfiguration": {"level": severity},
    }


def _notification(checked: Checked) -> Fields:
    """So that a file with no results still says what was checked, and what was not."""
    text = checked.result.summary if checked.result else checked.problems[0].message
    level = "warning" if checked.is_accepted else "error"
    if checked.result and not (checked.result.incomplete or checked.is_accepted):
        level = "warning" if checked.result.warnings else "note"
    return {"level": level, "message": _message(f"{one_line(checked.title)}: {text}")}


def _message(text: str) -> Fields:
    """In SARIF, ``[a](b)`` would be a link and ``{0}`` a placeholder."""
    plain = join_lines(text.split("\n")).replace("](", "] (")
    return {"text": re.sub(r"\{\d+\}", r"{\g<0>}", plain)}
