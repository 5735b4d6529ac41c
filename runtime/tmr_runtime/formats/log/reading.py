"""Reads a log once, event by event. One that stops early is read as far as it goes."""

import contextlib
import json
from collections.abc import Iterator

import msgspec

from tmr_runtime.base.errors import FormatError
from tmr_runtime.base.ids import RINGS
from tmr_runtime.formats.log.decoding import decode, without_extras
from tmr_runtime.formats.nesting import check_nesting
from tmr_runtime.formats.program.reading import config_from
from tmr_runtime.formats.text import MAX_UNPACKED_LOG, CutShort, PathLike, read_lines
from tmr_runtime.record import events
from tmr_runtime.record.events import VERSION


@contextlib.contextmanager
def read_log(path: PathLike) -> Iterator["Log"]:
    """The log at ``path``. A ``ValueError`` inside the block is blamed on the line last read.

    Raises:
        FormatError: the file is no log, is from a newer release, or is broken before its end.
    """
    lines = read_lines(path, MAX_UNPACKED_LOG)
    number, first = next(lines, (1, ""))
    log = None
    try:
        log = Log(_run_start(first), number, lines)
        yield log
    except FormatError:
        raise
    except ValueError as error:
        raise FormatError.at(path, log.line if log else number, error) from None


class Log:
    """Iterate for the run's own events. The attributes tell of what has been read so far."""

    def __init__(self, start: events.RunStart, line: int, lines: Iterator[tuple[int, str]]) -> None:
        self.start = start
        self.config = config_from(start.config)
        self.end: events.RunEnd | None = None
        self.line = line
        self.now = start.t
        self.submitted = [0] * RINGS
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
        ring, local = events.task_id(printed)
        return local < self.submitted[ring]

    def __iter__(self) -> Iterator[events.Event]:
        with contextlib.suppress(CutShort):
            for number, text in self._lines:
                whole_lines, self.line = self.line, number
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
        with contextlib.suppress(CutShort):
            return next(self._lines, None) is not None
        return True

    def _follow(self, event: events.Event) -> None:
        if self.end or isinstance(event, events.RunStart):
            raise ValueError("a log holds one run, and this line is not part of it")
        if event.t < self.now:
            raise ValueError(f"time runs backwards, from {self.now} to {event.t}")
        self.now = event.t
        if isinstance(event, events.Submit):
            ring, local = events.task_id(event.task)
            if local != self.submitted[ring]:
                raise ValueError(f"r{ring}t{self.submitted[ring]} comes next, not {event.task}")
            self.submitted[ring] += 1
        elif isinstance(event, events.RunEnd):
            self.end = event


def _run_start(text: str) -> events.RunStart:
    check_nesting(text)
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
