"""Sites: ``file:line`` of the user's code, relative to the file's import root.

They hold no absolute path, so the same source logs the same bytes on every machine.
"""

import functools
import sys
from pathlib import PurePath
from types import CodeType, FrameType

_OURS = ("tmr_runtime.", "tmr_actors.", "attr.", "attrs.", "contextlib", "trio.")


def site_of(frame: FrameType) -> str:
    return _format(frame.f_code.co_filename, frame.f_globals.get("__package__"), frame.f_lineno)


class SiteCache:
    """For a run's many calls: Python finds a frame's line by scanning its function's table."""

    def __init__(self) -> None:
        self._known: dict[tuple[int, int], tuple[str, CodeType]] = {}

    def of(self, frame: FrameType) -> str:
        place = id(frame.f_code), frame.f_lasti
        if place not in self._known:  # the code is kept, so that its id is not reused
            self._known[place] = site_of(frame), frame.f_code
        return self._known[place][0]


def user_site() -> str | None:
    """The innermost line on the stack that is not the emulator's own."""
    frame: FrameType | None = sys._getframe(1)
    while frame and str(frame.f_globals.get("__name__")).startswith(_OURS):
        frame = frame.f_back
    return site_of(frame) if frame else None


def definition_site(function: object) -> str | None:
    code = getattr(function, "__code__", None)
    if code is None:
        return None
    package = getattr(function, "__globals__", {}).get("__package__")
    return _format(code.co_filename, package, code.co_firstlineno)


@functools.lru_cache(maxsize=4096)
def _format(filename: str, package: str | None, line: int) -> str:
    depth = package.count(".") + 2 if package else 1
    return f"{'/'.join(PurePath(filename).parts[-depth:])}:{line}"
