"""A project's defaults for the command: ``[tool.tmr]`` in its ``pyproject.toml``."""

import difflib
import os
import re
from pathlib import Path
from typing import Annotated, Any

import msgspec

from tmr_orchestrations.examples import EXAMPLES
from tmr_orchestrations.targets.options import Options
from tmr_orchestrations.targets.overrides import settings_for
from tmr_runtime.base.config import Config
from tmr_runtime.base.errors import FormatError
from tmr_runtime.formats.files import PathLike, read_text
from tmr_runtime.formats.manifest import MAX_SIZE, Name, blaming, parse_toml

_OVERRIDE = re.compile(r"\[\[\s*tool\.tmr\.overrides")
_RingSizes = int | str | list[int]
_FOR_EACH_RUN = {
    "profile": Name,
    "runtime": Name,
    "platform": Name,
    "clusters": int,
    "task-window": _RingSizes,
    "heap": _RingSizes,
    "dep-pool": _RingSizes,
    "tensormap-pool": int,
    "assume": dict[str, bool | int | float] | list[str],
    "declared": bool,
    "max-calls": Annotated[int, msgspec.Meta(ge=1)],
    "time-limit": float,
    "compare-up-to": Annotated[int, msgspec.Meta(ge=0)] | str,
    "strict": bool,
}
_FOR_EACH_CHECK = _FOR_EACH_RUN | {"time-budget": Annotated[float, msgspec.Meta(gt=0)]}
_OVERRIDE_TYPES = _FOR_EACH_CHECK | {"match": Name | list[Name], "case": Name, "data": Name}
_TYPES = _FOR_EACH_CHECK | {
    "overrides": list[dict[str, Any]],
    "suppress": Name,
    "targets": Name | list[Name],
    "exclude": Name | list[Name],
    "all-cases": bool,
    "jobs": Annotated[int, msgspec.Meta(ge=1, le=1024)],
    "sarif": Name,
    "junit": Name,
}


def project_defaults(folder: PathLike = ".", target: PathLike | None = None) -> dict[str, Any]:
    """The keywords for ``check_all`` that the nearest ``[tool.tmr]`` gives, if there is one.

    It is looked for in ``folder`` and upwards, as far as the root of a Git checkout. With a
    ``target``, the overrides that match it take the place of ``overrides``.

    Raises:
        FormatError: with the line and the cause, for a broken file, an unknown key or a bad value.
    """
    here = Path(folder).resolve()
    for home in here, *here.parents:
        path = Path(os.path.relpath(home / "pyproject.toml"))
        # Another tool's broken file is none of our business.
        if path.is_file() and re.search(r"\btmr\b(?!-)", text := read_text(path, MAX_SIZE)):
            with blaming(path, None):
                tools = parse_toml(text).get("tool")
                if isinstance(tools, dict) and "tmr" in tools:
                    if not isinstance(tools["tmr"], dict):
                        raise ValueError("tool.tmr must be a table, as in [tool.tmr]")
                    break
        if (home / ".git").exists():
            return {}
    else:
        return {}
    keywords = _keywords(tools["tmr"], _TYPES, path, text, 0)
    headers = [found.start() for found in _OVERRIDE.finditer(text)]
    for number, table in enumerate(tables := keywords.get("overrides", [])):
        start = headers[number] if number < len(headers) else 0
        tables[number] = _keywords(table, _OVERRIDE_TYPES, path, text, start)
        if "match" not in table:
            cause = "[tool.tmr] overrides: each needs a `match`, which names its targets"
            raise FormatError.at(path, _line_of("overrides", text, start), cause)
    if target is not None:
        own = settings_for(os.fspath(target), keywords.pop("overrides", []))
        keywords |= {k: v for k, v in own.items() if k.replace("_", "-") in _OVERRIDE_TYPES}
    return keywords


def _keywords(
    table: dict[str, Any], types: dict[str, Any], path: Path, text: str, start: int
) -> dict[str, Any]:
    """``start`` is a place in ``text`` that the table does not begin before."""
    keywords = {}
    for key, value in table.items():
        name, keyword = key.replace("_", "-"), key.replace("-", "_")
        try:
            if name not in types:
                similar = difflib.get_close_matches(name.lower(), types, n=1)
                hint = f"did you mean {similar[0]}?" if similar else f"use {', '.join(types)}"
                if name in _OVERRIDE_TYPES:
                    hint = "put it in a [[tool.tmr.overrides]] table"
                raise ValueError(f"there is no such key: {hint}")
            if keyword in keywords:
                raise ValueError("it is given twice")
            keywords[keyword] = _value(name, msgspec.convert(value, types[name]), path.parent)
        except ValueError as error:
            cause = re.sub(r" \(set by an option.*", "", str(error))
            line = _line_of(key, text, start)
            raise FormatError.at(path, line, f"[tool.tmr] {key}: {cause}") from None
    return keywords


def _value(name: str, value: Any, home: Path) -> Any:
    """Paths start from the file's own folder, wherever the command is run."""
    if name in _FOR_EACH_RUN:
        trial: dict[str, Any] = {"profile": None, name.replace("-", "_"): value}
        Options(None, **trial).configure(Config())  # so that a bad value is blamed on this file
    elif name in ("suppress", "sarif", "junit", "data"):
        return home / value
    elif name in ("targets", "match"):
        return [item if item in EXAMPLES else str(home / item) for item in _as_list(value)]
    elif name == "exclude":
        return [str(home / item) if "/" in item.rstrip("/") else item for item in _as_list(value)]
    return value


def _as_list(value: str | list[str]) -> list[str]:
    return [value] if isinstance(value, str) else value


def _line_of(key: str, text: str, start: int) -> int | None:
    """TOML's parser keeps no positions."""
    pattern = re.compile(rf"\btmr\b(?!-)(?s:.*?)(?<![\w-]){re.escape(key)}[\"' \t]*[=.\]]")
    found = pattern.search(text, start)
    return text.count("\n", 0, found.end()) + 1 if found else None
