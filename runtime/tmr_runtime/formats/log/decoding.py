"""Decodes one line. A logger may add events and fields of its own, but a misspelling is named."""

import difflib
import functools
import json
from collections.abc import Collection
from typing import Any, get_args

import msgspec

from tmr_runtime.formats.nesting import check_nesting
from tmr_runtime.record import events

_EVENT = msgspec.json.Decoder(events.Known)
_KINDS: dict[str, type[events.Event]] = {
    kind.__struct_config__.tag: kind for kind in get_args(events.Known)
}


def decode(text: str) -> events.Event | None:
    """``None`` for an event that is not the run's own. Raises ``ValueError`` for a broken one."""
    check_nesting(text)
    try:
        event: events.Event = _EVENT.decode(text)
    except msgspec.DecodeError:
        fields = json.loads(text)  # which allows the NaN that other loggers write
        if not isinstance(fields, dict):
            raise
        if _is_foreign(fields):
            return None
        event = _EVENT.decode(json.dumps(without_extras(fields)))
    return event


def without_extras(fields: dict[str, Any]) -> dict[str, Any]:
    """A known event's fields, less those that a logger added."""
    return {name: fields[name] for name in _not_extra(fields["event"], tuple(fields))}


@functools.lru_cache(maxsize=256)
def _not_extra(event: str, given: tuple[str, ...]) -> list[str]:
    """A field that resembles an absent one stays too, for the schema to refuse."""
    known = {"event", *_KINDS[event].__struct_fields__}
    absent = known - {*given}
    return [name for name in given if name in known or _resembles(name, absent, 0.75)]


def _is_foreign(fields: dict[str, Any]) -> bool:
    name = fields.get("event")
    if not isinstance(name, str):
        raise ValueError(f"the line has no `event` among its fields, {list(fields)}")
    if fields.get("user") is True:
        return True
    if name not in _KINDS and "actor" in fields and (meant := _resembles(name, _KINDS, 0.85)):
        raise ValueError(f"there is no event {name!r}: did you mean {meant[0]}?")
    return name not in _KINDS


def _resembles(name: str, names: Collection[str], cutoff: float) -> list[str]:
    return difflib.get_close_matches(name[:64], names, n=1, cutoff=cutoff)
