"""Converts a log. Exporters are imported on use, so that the package loads quickly."""

import contextlib
import gzip
import importlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

import attrs

from tmr_runtime.base.errors import FormatError
from tmr_runtime.exports.html.context import Context
from tmr_runtime.formats.files import PathLike, same_file, write_atomically

# Each of these modules has a write(log, output). The page's takes a Context too.
_EXPORTERS = {
    "perfetto": "perfetto",
    "deps": "deps",
    "swimlane": "swimlane",
    "html": "html.page",
    "program": "program",
}


@attrs.frozen
class Exported:
    """What an export held."""

    tasks: int
    note: str | None  # why the export stops early: a fatal error, or a log that is cut short


Progress = Callable[[], object] | None


def export(
    log_path: PathLike, format: str, out_path: PathLike, *, progress: Progress = None
) -> Exported:
    """Convert a log to ``"perfetto"``, ``"deps"``, ``"swimlane"``, ``"html"`` or ``"program"``.

    ``"swimlane"`` writes a folder. A file whose name ends in ``.gz`` is gzipped. An export that
    fails leaves an existing output as it was. ``progress`` is called for each line that is read.

    Raises:
        FormatError: the log is unreadable or broken, or the output would overwrite it.
        OSError: the output cannot be written.
        ValueError: there is no such format.
    """
    if format not in _EXPORTERS:
        raise ValueError(f"there is no format {format!r}: choose from {', '.join(_EXPORTERS)}")
    return _convert(log_path, format, out_path, Context(), progress)


def write_page(log_path: PathLike, out_path: PathLike, context: Context) -> Exported:
    return _convert(log_path, "html", out_path, context, None)


def _convert(
    log_path: PathLike, format: str, out_path: PathLike, context: Context, progress: Progress
) -> Exported:
    """Sources that ``context`` does not know are looked for near the page and the log."""
    from tmr_runtime.formats.log.reading import read_log

    exporter = importlib.import_module(f"tmr_runtime.exports.{_EXPORTERS[format]}")
    output = Path(out_path)
    folders = output.parent, Path(log_path).parent, Path()
    more = [attrs.evolve(context, folders=folders)] if format == "html" else []
    names = exporter.FILES if format == "swimlane" else ()
    for path in output, *(output / name for name in names):
        if same_file(log_path, path):
            raise FormatError.at(path, None, "the export would overwrite its own input")
    with read_log(log_path) as log, _folder(output, names) if names else _file(output) as opened:
        log.on_line = progress
        exporter.write(log, opened, *more)
    return Exported(log.submitted.total(), log.note)


@contextlib.contextmanager
def _file(path: Path) -> Iterator[Any]:
    with write_atomically(path) as file:
        if path.suffix == ".gz":
            with gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0) as packed:
                yield packed
        else:
            yield file


@contextlib.contextmanager
def _folder(path: Path, names: tuple[str, ...]) -> Iterator[list[IO[bytes]]]:
    """Files that replace their namesakes only once all are whole. Others in the folder stay."""
    is_new = not path.exists()
    path.mkdir(exist_ok=True)
    try:
        with contextlib.ExitStack() as stack:
            files = [stack.enter_context(write_atomically(path / name)) for name in names]
            yield files
            for file in files:
                file.flush()  # a full disk must show before the first is replaced
    except BaseException:
        if is_new:
            with contextlib.suppress(OSError):
                path.rmdir()
        raise
