"""Opens where a run's events go: any structlog logger, a ``logging`` one, or a file."""

import contextlib
import logging
import os
from collections.abc import Callable, Iterator, MutableMapping
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import structlog
from msgspec import UNSET

from tmr_runtime.base.errors import KernelError
from tmr_runtime.base.ids import TaskId
from tmr_runtime.base.wording import without_addresses
from tmr_runtime.findings.finding import error_fields, explain, finding_fields
from tmr_runtime.findings.groups import root_causes
from tmr_runtime.findings.report import Report, Result
from tmr_runtime.record import events
from tmr_runtime.tensors.tensor import Tensor

_NAME_FIRST = {"event": None}  # a context that puts the name at the start of each line

Logger = Any  # structlog has no one type for all of its loggers


@contextlib.contextmanager
def open_logger(target: Logger | str | os.PathLike[str] | None) -> Iterator[Logger | None]:
    """``target`` as a logger. structlog's global configuration is neither read nor changed."""
    if isinstance(target, str | os.PathLike):
        try:
            with Path(target).open("wb") as file:
                yield _FileLogger(file, [_render], _NAME_FIRST)
        except OSError as error:
            if error.errno and not error.filename:  # a failed write does not say to what
                error.filename = os.fspath(target)
            raise
    elif isinstance(target, logging.Logger | logging.LoggerAdapter):
        as_text = [lambda *event: _render(*event).decode().rstrip()]
        yield structlog.BoundLogger(target, as_text, _NAME_FIRST)
    elif target is None or callable(getattr(target, "info", None)):
        yield getattr(target, "bind", lambda: target)()  # structlog's lazy proxy is slow
    else:
        raise TypeError(f"log takes a logger or a path, not {type(target).__name__}")


def emitter(logger: Logger) -> Callable[[msgspec.Struct], object]:
    """A function that logs one of the run's own events."""

    def field_by_field(event: msgspec.Struct) -> None:
        fields = msgspec.to_builtins(event, enc_hook=str)
        logger.info(fields.pop("event"), **fields)

    return logger.info if isinstance(logger, _FileLogger) else field_by_field


def user_logger(emit: Callable[[str, dict[str, Any]], None]) -> Logger:
    """A logger for the orchestration, which gives ``emit`` each event's level and fields."""

    def forward(_: object, level: str, event: MutableMapping[str, Any]) -> Any:
        emit(level, {key: _printed(value) for key, value in event.items()})
        raise structlog.DropEvent

    steps: list[Any] = [structlog.processors.format_exc_info, forward]
    return structlog.make_filtering_bound_logger(0)(None, steps, {})  # type: ignore[call-arg]


def _printed(value: object) -> object:
    """Ids and tensors in a user's event appear as they print, not as their insides."""
    if isinstance(value, TaskId | Tensor):
        return str(value)
    if isinstance(value, dict):
        return {key: _printed(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):  # whose order differs between processes
        value = sorted(value, key=repr)
    return list(map(_printed, value)) if isinstance(value, list | tuple) else value


class _FileLogger(structlog.BoundLoggerBase):
    """structlog's own file loggers flush every line, which would double a run's time.

    For speed too, an event may be a whole structure instead of a name and fields.
    """

    def info(self, event: Any, **fields: Any) -> None:
        (line,), _ = self._process_event("info", event, fields)
        self._logger.write(line)

    debug = warning = error = critical = info


def _plain(value: object) -> object:
    """A stand-in for a value that the encoder does not know, such as a site or an array."""
    if isinstance(value, np.generic | np.ndarray) and value.dtype.itemsize <= 8:
        return value.tolist()
    return str(value) if isinstance(value, str) else without_addresses(str(value))


_ENCODER = msgspec.json.Encoder(enc_hook=_plain)


def _render(_: object, __: str, fields: MutableMapping[str, Any]) -> bytes:
    event = fields if isinstance(fields["event"], str) else fields["event"]
    try:
        return _ENCODER.encode(event) + b"\n"
    except (TypeError, ValueError, RecursionError):  # odd keys, lone surrogates, cycles
        fields = fields if event is fields else msgspec.to_builtins(event, enc_hook=str)
        return _ENCODER.encode({key: _encodable(value) for key, value in fields.items()}) + b"\n"


def _encodable(value: object) -> object:
    try:
        _ENCODER.encode(value)
    except (TypeError, ValueError, RecursionError):
        return without_addresses(ascii(value))
    return value


def ending(result: Result, actor: str, failed_call: Any) -> Iterator[events.Event]:
    head, report = (result.stats.makespan, actor), result.report
    end = events.RunEnd(*head, result.stats)
    if result.error is not None:
        end = events.Fatal(*head, result.stats, call=failed_call, **error_fields(result.error))
        if isinstance(error := result.error, KernelError):
            end.task, end.line = error.task or UNSET, str(error.site or "") or UNSET
    if report:
        yield from _findings(report, head)
        end.verdict, end.not_checked = report.verdict, report.not_checked
    end.assumptions = result.recording.assumptions or UNSET
    end.verified = not result.mismatch if result.was_compared else None
    end.mismatch = _in_words(result.mismatch) if result.mismatch else UNSET
    later = [events.Failure(token, _in_words(error)) for token, error in result.later_failures]
    end.failures = later or UNSET
    end.warnings, end.unkept_holds = result.warnings or UNSET, result.unkept_holds or UNSET
    end.incomplete, end.gaps = result.incomplete or UNSET, result.recording.gaps or UNSET
    yield end


def _findings(report: Report, head: tuple[int, str]) -> Iterator[events.Finding]:
    roots = _roots(report)
    for finding in report.findings:
        yield events.Finding(
            *head,
            **finding_fields(finding),
            task=str(finding.second.task_id) if finding.second.task_id else UNSET,
            basis_note=finding.basis_note,
            pipes=finding.pipes,
            root=roots[id(finding)],
            pairs=report.pairs_in(finding) if finding.count > 1 else [],
        )


def _roots(report: Report) -> dict[int, events.Root]:
    """By each finding's ``id``."""
    roots = {}
    for number, cause in enumerate(root_causes(report.findings), 1):
        first, *removed = cause.findings
        fix = cause.fix if removed or cause.shared else UNSET
        roots[id(first)] = events.Root(number, "first", fix)
        roots |= {id(finding): events.Root(number, "removed") for finding in removed}
        roots |= {id(finding): events.Root(number, "shared") for finding in cause.shared}
    return roots


def _in_words(error: Exception) -> str:
    return without_addresses(explain(error))
