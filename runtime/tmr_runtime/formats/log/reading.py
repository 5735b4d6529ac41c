"""Reads a log once, event by event. One that stops early is read as far as it goes."""

import collections
import contextlib
import difflib
import functools
import json
from collections.abc import Callable, Collection, Iterator
from typing import Any, get_args

import msgspec

from tmr_runtime.base.config import Config
from tmr_runtime.base.errors import FormatError
from tmr_runtime.base.ids import TaskId
from tmr_runtime.calls.call import Accessor, Call, Task
from tmr_runtime.calls.launch import Launch
from tmr_runtime.edges.dependencies import Dependencies, Edge, Wait
from tmr_runtime.formats import files
from tmr_runtime.formats.program.reading import Binder, config_from
from tmr_runtime.record import events
from tmr_runtime.record.events import VERSION

_EVENT = msgspec.json.Decoder(events.Known)
_KINDS: dict[str, type[events.Event]] = {
    kind.__struct_config__.tag: kind for kind in get_args(events.Known)
}


def decode(text: str) -> events.Event | None:
    """``None`` for an event that is not the run's own. Raises ``ValueError`` for a broken one."""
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


@contextlib.contextmanager
def read_log(path: files.PathLike) -> Iterator["Log"]:
    """The log at ``path``. A ``ValueError`` inside the block is blamed on the line last read.

    Raises:
        FormatError: the file is no log, is from a newer release, or is broken before its end.
    """
    lines = files.read_lines(path, files.MAX_UNPACKED_LOG)
    number, first = next(lines, (1, ""))
    log = None
    try:
        log = Log(_run_start(first), number, lines)
        yield log
    except FormatError:
        raise
    except (ValueError, RecursionError) as error:
        cause = error if isinstance(error, ValueError) else files.TOO_DEEP
        raise FormatError.at(path, log.line if log else number, cause) from None


class Log:
    """Iterate for the run's own events. The attributes tell of what has been read so far."""

    def __init__(self, start: events.RunStart, line: int, lines: Iterator[tuple[int, str]]) -> None:
        self.start = start
        self.config = config_from(start.config)
        self.end: events.RunEnd | None = None
        self.line = line
        self.now = start.t
        self.submitted = collections.Counter[tuple[int, int]]()  # by launch and ring
        self.launches: list[Launch] = []  # if the program has a host
        self.on_line: Callable[[], object] | None = None
        self._lines = lines

    @property
    def note(self) -> str | None:
        """Why this is not the whole of a run, if it is not."""
        if self.end is None:
            return f"the log is cut short after line {self.line}, so this export is incomplete"
        if isinstance(self.end, events.Fatal):
            return f"the run ended in a fatal error, {self.end.name}, so this export stops there"
        return None

    def has_task(self, printed: events.PrintedId) -> bool:
        ring, local, launch = events.task_id(printed)
        return local < self.submitted[launch, ring]

    def __iter__(self) -> Iterator[events.Event]:
        with contextlib.suppress(files.CutShortError):
            for number, text in self._lines:
                whole_lines, self.line = self.line, number
                if self.on_line:
                    self.on_line()
                try:
                    event = decode(text)
                except json.JSONDecodeError as error:
                    if self.end or not _may_be_cut(text, error) or self._has_more():
                        raise ValueError(f"this line is not JSON: {error.msg}") from None
                    self.line = whole_lines
                    return
                if event:
                    self._follow(event)
                    yield event

    def _has_more(self) -> bool:
        with contextlib.suppress(files.CutShortError):
            return next(self._lines, None) is not None
        return True

    def _follow(self, event: events.Event) -> None:
        if self.end or isinstance(event, events.RunStart):
            raise ValueError("a log holds one run, and this line is not part of it")
        if event.t < self.now:
            raise ValueError(f"time runs backwards, from {self.now} to {event.t}")
        self.now = event.t
        if isinstance(event, events.LaunchSubmit):
            self.launches.append(event.call)
        if event.launch is not msgspec.UNSET and event.launch >= len(self.launches):
            raise ValueError(f"there has been no launch {event.launch}")
        if isinstance(event, events.Submit):
            ring, local, launch = events.task_id(event.task)
            if local != (due := self.submitted[launch, ring]):
                raise ValueError(f"{TaskId(ring, due, launch)} comes next, not {event.task}")
            self.submitted[launch, ring] += 1
        elif isinstance(event, events.RunEnd):
            self.end = event


def _run_start(text: str) -> events.RunStart:
    fields = None
    with contextlib.suppress(msgspec.DecodeError):
        fields = msgspec.json.decode(text)
    if not isinstance(fields, dict) or fields.get("event") != "run.start":
        raise ValueError("this is not a log: one that --log wrote starts with a run.start event")
    # Before the schema, since a newer log may have another.
    version = fields.get("version")
    if type(version) is not int or version != VERSION:
        advice = ": upgrade tmr-emulator" if type(version) is int and version > VERSION else ""
        raise ValueError(f"the log has version {version!r}; this release reads {VERSION}{advice}")
    return msgspec.convert(without_extras(fields), events.RunStart)


def _may_be_cut(text: str, error: json.JSONDecodeError) -> bool:
    """Whether an object stops in its last value, rather than having a fault before its end."""
    in_string = error.msg.startswith("Unterminated string")
    return text.lstrip().startswith("{") and (in_string or "}" not in text[error.pos :])


class Replay:
    def __init__(self, config: Config) -> None:
        self._binder = Binder(config)
        self._dependencies = collections.defaultdict[int, Dependencies](
            lambda: Dependencies(config)
        )

    def add_launch(self, event: events.LaunchSubmit) -> None:
        self._binder.add_launch(event.call)

    def call(self, event: events.CallEvent) -> Call:
        """Raises ``ValueError`` for a call that does not fit with those before it."""
        if event.launch is not msgspec.UNSET:
            self._binder.turn_to(event.launch)
        due = self._binder.scopes.next_id()
        if isinstance(event, events.Submit) and event.task != str(due):
            raise ValueError(f"by the scopes so far this task is {due}, not {event.task}")
        return self._binder.bind(event.call)

    def edges(self, task: Task) -> list[Edge]:
        """Ask once for each task, in order."""
        return self._dependencies[task.id.launch].add(task).edges

    def waits(self, call: Accessor) -> list[Wait]:
        return self._dependencies[call.scope.launch].waits(call)
