"""Streams trace events, placed so that Perfetto keeps them all.

It drops slices that partly overlap on a track, and arrows that lie in no slice or point back in
time. Steps that take no time would do all three, so they are given a few ns each.
"""

from collections.abc import Sequence
from typing import IO, Any, NamedTuple

import msgspec

Fields = dict[str, Any]

_PROCESS = 1
_LEAST = 2  # ns: a slice this long has an instant strictly inside it


class Anchor(NamedTuple):
    """An instant inside a slice."""

    track: int
    t: int


class Arrow(NamedTuple):
    tail: Anchor
    name: str
    args: Fields


class Trace:
    def __init__(self, file: IO[bytes], title: str) -> None:
        self._file = file
        self._free_from: dict[int, int] = {}
        self._arrows = 0
        process = {"ph": "M", "name": "process_name", "pid": _PROCESS, "args": {"name": title}}
        file.write(b'{"traceEvents":[\n' + msgspec.json.encode(process))

    def name_track(self, track: int, name: str) -> None:
        if track not in self._free_from:
            self._free_from[track] = 0
            self._add("M", "thread_name", track, 0, args={"name": name})
            self._add("M", "thread_sort_index", track, 0, args={"sort_index": track})

    def slice(
        self,
        track: int,
        category: str,
        name: str,
        times: tuple[int, int],
        args: Fields,
        arrows: Sequence[Arrow] = (),
        inside: Sequence[tuple[str, tuple[int, int], Fields]] = (),
    ) -> Anchor:
        """Add a track's next slice, the arrows that point to it, and the waits ``inside`` it."""
        start = max(times[0], self._free_from[track], *(arrow.tail.t for arrow in arrows))
        nested, free = [], start + _LEAST
        for title, (since, until), fields in inside:
            since = max(since, free)
            free = max(until, since + _LEAST) + 1
            nested.append((title, since, free - 1 - since, fields))
        end = max(times[1], free)
        self._free_from[track] = end + 1  # as decimal µs, slices that touch could seem to overlap
        if arrows:  # Perfetto drops an arrow's own args, and keeps those of the slice at its head
            args = args | {"edges": [{"reason": arrow.name} | arrow.args for arrow in arrows]}
        self._add("X", name, track, start, cat=category, dur=(end - start) / 1000, args=args)
        for title, since, length, fields in nested:
            self._add("X", title, track, since, cat="wait", dur=length / 1000, args=fields)
        head = Anchor(track, start + 1)
        for tail, reason, fields in arrows:
            self._arrows += 1
            self._add("s", reason, *tail, cat="edge", id=self._arrows, args=fields)
            self._add("f", reason, *head, cat="edge", id=self._arrows, bp="e")
        return head

    def mark(self, track: int, category: str, name: str, t: int, args: Fields) -> None:
        self._add("i", name, track, t, cat=category, s="t", args=args)

    def count(self, name: str, t: int, args: Fields) -> None:
        self._add("C", name, _PROCESS, t, args=args)

    def close(self, about: Fields) -> None:
        self._file.write(b'\n],\n"otherData":' + msgspec.json.encode(about) + b"}\n")

    def _add(self, phase: str, name: str, track: int, t: int, **fields: Any) -> None:
        event = {"ph": phase, "name": name, "pid": _PROCESS, "tid": track, "ts": t / 1000, **fields}
        self._file.write(b",\n" + msgspec.json.encode(event))
