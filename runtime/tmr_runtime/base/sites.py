"""Sites: places in the user's code.

A Python file is named relative to its import root. No site's text has an absolute path, so the
same source logs the same bytes on every machine.
"""

import functools
import inspect
import sys
import traceback
from pathlib import Path, PurePath
from types import CodeType, FrameType

_OURS = ("tmr_runtime.", "tmr_actors.", "attr.", "attrs.", "contextlib", "trio.")


class Site(str):
    """The text ``path:line``, together with the user's lines that called it, the nearest first.

    It is a string because users compare sites with strings. Two sites are equal whatever called
    them. A program file may give any text as a site, and then ``line`` is ``None``.
    """

    callers: tuple["Site", ...] = ()
    file: Path | None = None  # where the source is on this machine; never logged

    @property
    def path(self) -> str:
        return str(self) if self.line is None else self.rpartition(":")[0]

    @property
    def line(self) -> int | None:
        _, colon, number = self.rpartition(":")
        return int(number) if colon and number.isdecimal() else None


class CppSite(Site):
    """A site in C++, for which fixes are spelt in the C++ API."""

    task_id: str | None = None  # how the source can name the id of the task submitted here
    id_lasts_to: int | None = None  # the line at which that variable ends, if it is declared here
    orders: list[int] | None = None  # of the tasks that one run has submitted here


class SiteCache:
    """Finds the sites of a run's many calls, and works out each distinct stack only once."""

    def __init__(self) -> None:
        self._known: dict[tuple[int, ...], tuple[Site, list[CodeType]]] = {}

    def of(self, frame: FrameType | None) -> Site:
        assert frame
        frames = [frame]
        stack: tuple[int, ...] = id(frame.f_code), frame.f_lasti
        while (caller := frames[-1].f_back) and not _is_ours(caller):
            frames.append(caller)
            stack += id(caller.f_code), caller.f_lasti
        if stack not in self._known:
            site, *callers = [_site(f.f_code, f.f_globals, f.f_lineno) for f in frames]
            site.callers = tuple(callers)
            # Keeping the code objects stops Python from reusing their ids.
            self._known[stack] = site, [f.f_code for f in frames]
        return self._known[stack][0]


def user_site() -> Site | None:
    """The innermost line on the stack that is not the emulator's own."""
    frame = inspect.currentframe()
    while frame and _is_ours(frame):
        frame = frame.f_back
    return frame and _site(frame.f_code, frame.f_globals, frame.f_lineno)


def definition_site(function: object) -> Site | None:
    code = getattr(function, "__code__", None)
    return code and _site(code, getattr(function, "__globals__", {}), code.co_firstlineno)


def raised_at(error: BaseException) -> str:
    """`` (at file:line)``, or nothing if only libraries' lines raised it."""
    site = raising_site(error)
    return f" (at {PurePath(site.path).name}:{site.line})" if site else ""


def raising_site(error: BaseException) -> Site | None:
    """The innermost line of the traceback that is no library's."""
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        file, module = PurePath(frame.f_code.co_filename), str(frame.f_globals.get("__name__"))
        module = getattr(frame.f_globals.get("__spec__"), "name", module)  # even if it is __main__
        ours = module.startswith("tmr_") and ".examples." not in module
        library = "site-packages" in file.parts or module.split(".")[0] in sys.stdlib_module_names
        if not (ours or library) and file.suffix == ".py":
            return _site(frame.f_code, frame.f_globals, line)
    return None


def _is_ours(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).startswith(_OURS)


def _site(code: CodeType, module: dict[str, object], line: int) -> Site:
    name, file = _name_and_file(code.co_filename, module.get("__package__"))
    site = Site(f"{name}:{line}")
    site.file = file
    return site


@functools.lru_cache(maxsize=1024)
def _name_and_file(filename: str, package: str | None) -> tuple[str, Path]:
    depth = package.count(".") + 2 if package else 1
    return "/".join(PurePath(filename).parts[-depth:]), Path(filename)
