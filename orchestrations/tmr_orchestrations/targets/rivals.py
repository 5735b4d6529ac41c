"""What ``compare`` sets a target against: a profile, other options, another target, or several."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import attrs

from tmr_orchestrations.targets.loading import Target
from tmr_orchestrations.targets.options import UsageError
from tmr_runtime.base.config import PROFILES, Config
from tmr_runtime.base.wording import listed

_One = Target | Config | Mapping[str, Any]
Against = _One | Sequence[_One]

_SETTINGS = ("case", "profile", *attrs.fields_dict(Config))


def second_side(against: Against, other: Target | None) -> dict[str, Any]:
    """The keywords that differ from the first side's. One of them may be ``target``."""
    changes: dict[str, Any] = {} if other is None else {"target": other}
    if isinstance(against, str) or not isinstance(against, Sequence):
        against = [against]
    for each in against:
        if twice := changes.keys() & (more := _changes(each)):
            raise UsageError(f"the second side is given more than one {min(twice)}")
        changes |= more
    if unknown := changes.keys() - {"target", *_SETTINGS}:
        raise UsageError(f"--against can set {listed(_SETTINGS, 'or', 20)}, not {min(unknown)!r}")
    if not changes:
        raise UsageError("give a second target, or --against and a profile or a NAME=VALUE")
    return changes


def _changes(item: _One) -> dict[str, Any]:
    if isinstance(item, Config):
        return attrs.asdict(item)
    if isinstance(item, Mapping):
        return dict(item)
    if isinstance(item, str) and item in PROFILES:
        return {"profile": item}
    if isinstance(item, str) and re.match(r"[-\w ]+=", item):
        name, _, value = (part.strip() for part in item.partition("="))
        name = name.lstrip("-").replace("-", "_")
        return {name: value if name == "case" else _value(value)}
    return {"target": item}


def _value(text: str) -> Any:
    is_number = text.isdecimal() and len(text) < 20
    return int(text) if is_number else {"true": True, "false": False}.get(text.lower(), text)
