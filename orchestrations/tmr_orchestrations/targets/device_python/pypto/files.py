"""Blames a fault on the file of the folder that has it."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from tmr_orchestrations.targets.device_python.chip_run import NotEmulated, Unusable
from tmr_orchestrations.targets.options import UsageError
from tmr_runtime.base.errors import FormatError
from tmr_runtime.base.sites import raising_site


def short_name(path: Path) -> str:
    """Its path from the top of its folder."""
    depth = 2 if path.parent.name in ("orchestration", "debug", "passes_dump") else 1
    is_nested = path.parts[-depth - 2 : -depth - 1] == ("next_levels",)
    return "/".join(path.parts[-depth - 2 * is_nested :])


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (Unusable, UsageError):
        raise
    except FormatError as error:
        raise Unusable(str(error).replace(str(path), short_name(path))) from None
    except Exception as error:
        site = raising_site(error)
        line = error.lineno if isinstance(error, SyntaxError) else None
        line = site.line if site and site.file == path else line
        raise Unusable(
            f"{short_name(path)}{f':{line}' if line else ''}: {_cause(error, path)}"
        ) from None


def _cause(error: Exception, path: Path) -> str:
    match error:
        case SyntaxError():
            return f"it is damaged or cut short ({error.msg})"
        case KeyError():
            return f"{error} is missing"
        case ModuleNotFoundError():
            return f"it needs {error.name}, which is not installed"
        case OSError(strerror=str(cause), filename=file):
            return f"{file}: {cause}" if file and Path(file) != path else cause
        case ValueError() | NotEmulated() | TimeoutError():
            return str(error)
    return f"{type(error).__name__}: {error}"
