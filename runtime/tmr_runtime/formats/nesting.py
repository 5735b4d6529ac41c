"""Refuses brackets that nest so deep that they would exhaust a parser's stack."""

import re

import numpy as np

MAX_NESTING = 64

_CHUNK = 1 << 20
_STRING = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"?', re.DOTALL)
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}\n"))
_STEPS = bytes.maketrans(b"[{]}\n", b"\x01\x01\xff\xff\x00")


class TooDeep(ValueError):
    def __init__(self, line: int) -> None:
        super().__init__(f"brackets nest more than {MAX_NESTING} deep")
        self.line = line  # within the text that was checked


def check_nesting(text: str) -> None:
    """Raises ``TooDeep`` if the brackets outside strings nest past the limit."""
    if text.count("[") + text.count("{") <= MAX_NESTING:
        return
    brackets = _STRING.sub("", text).encode().translate(None, _NOT_BRACKETS)
    depth = 0
    for start in range(0, len(brackets), _CHUNK):
        steps = brackets[start : start + _CHUNK].translate(_STEPS)
        depths = depth + np.cumsum(np.frombuffer(steps, np.int8))
        if depths.max() > MAX_NESTING:
            first = start + int(np.argmax(depths > MAX_NESTING))
            raise TooDeep(brackets.count(b"\n", 0, first) + 1)
        depth = depths[-1]
