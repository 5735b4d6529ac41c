"""Finds the loads whose values a kernel's machine code only *carries*.

Such a value is moved between registers and memory, goes through plain float arithmetic, or becomes
the scalar of a tile instruction. It is never compared, never used as an integer, and never given to
code that we cannot see. So it cannot steer a branch or an address, and the load may be handed a
token in place of a value that nobody knows (``child/kernels/tokens.h``).

This follows registers and plain stack slots through the assembly. It need not follow any other
memory, since each load of that has a hook, which sees a token by its bits. Whatever it does not
understand counts as steering. It knows only x86-64, so elsewhere no load carries.
"""

import collections
import re
from collections.abc import Iterator
from typing import NamedTuple

_MOST_STEPS = 3000
_READ_HOOK = re.compile(r"__tsan_(?:unaligned_)?read([24])\b")
_WRITE_HOOK = re.compile(r"__tsan_(?:unaligned_)?write\d")
_ADDRESS_HOOK = re.compile(r"__[at]san_(?:unaligned_)?(?:volatile_)?(?:read|write|load|store)\d")
_OPERAND = re.compile(r"(?:[^,(]|\([^)]*\))+")
_SLOT = re.compile(r"(-?\d*)\(%(rsp|rbp)\)")

# How many bytes of its source each takes.
_MOVES = {"movw": 2, "movzwl": 2, "movl": 4, "movd": 4, "movss": 4, "movq": 8, "movsd": 8}
_MOVES |= dict.fromkeys(["movaps", "movapd", "movups", "movupd", "movdqa", "movdqu"], 16)
_ARITHMETIC = re.compile(r"(?:add|sub|mul|div|sqrt|xor)[sp]([sd])|cvtsd2s(s)|cvtss2s(d)")
_OVERWRITES = re.compile(r"mov[a-z]*[^bw]|lea[lq]|cvt\w+|popq?")
_UNSAID_OPERANDS = re.compile(
    r"c[blqw]t[a-z]|i?div[bwlq]?|mul[bwlq]?|rep\w*|(stos|movs)[bwlq]|lock"
)

_INTEGER_ARGUMENTS = frozenset(["di", "si", "dx", "cx", "r8", "r9"])
_ARGUMENTS = _INTEGER_ARGUMENTS | {f"xmm{number}" for number in range(8)}
_KEPT_BY_CALLS = frozenset(["bx", "bp", "r12", "r13", "r14", "r15"])

Place = str | tuple[str, int]  # a register, or a frame's register and an offset from that
Holders = dict[Place, int]  # the places that hold the value, each with its width


class _Line(NamedTuple):
    name: str  # of an instruction, or empty for a label
    operands: list[str]
    function: str
    number: int


class _Steers(Exception):
    """The value may be used in some other way."""


def with_carrying_loads(assembly: bytes) -> bytes:
    """``assembly``, in which each load that only carries has a hook of its own."""
    texts = assembly.decode("latin-1").split("\n")
    code = _Code(texts)
    for at, line in enumerate(code.lines):
        hook = line.name.startswith("call") and _READ_HOOK.match(line.operands[0])
        if hook and code.only_carries(at, int(hook[1])):
            texts[line.number] = _READ_HOOK.sub(r"__tsan_carry\1", texts[line.number])
    return "\n".join(texts).encode("latin-1")


class _Code:
    def __init__(self, texts: list[str]) -> None:
        self.lines: list[_Line] = []
        self._labels: dict[str, int] = {}
        self._calls = collections.defaultdict[str, list[int]](list)
        self._framed: set[str] = set()  # the functions whose rbp points to their frames
        function = ""
        for number, text in enumerate(texts):
            name, _, rest = text.partition("#")[0].strip().replace("\t", " ").partition(" ")
            if name.endswith(":"):
                function = function if name.startswith(".L") else name[:-1]
                self._labels[name[:-1]] = len(self.lines)
            elif name and not name.startswith("."):
                operands = [operand.strip() for operand in _OPERAND.findall(rest)]
                if name.startswith("call"):
                    self._calls[_callee(operands[0])].append(len(self.lines))
                elif operands == ["%rsp", "%rbp"]:
                    self._framed.add(function)
                self.lines.append(_Line(name, operands, function, number))

    def only_carries(self, hook: int, width: int) -> bool:
        """Of the load that follows the hook on this line."""
        try:
            loads = self._loads_after(hook)
            unvisited: list[tuple[int, Holders, bool]] = [(hook + 1, {}, False)]
            seen = set()
            while unvisited:
                at, holders, is_hooked = unvisited.pop()
                state = at, frozenset(holders.items()), is_hooked
                if state not in seen and (holders or hook < at <= max(loads)):
                    seen.add(state)
                    if len(seen) > _MOST_STEPS or at >= len(self.lines):
                        raise _Steers
                    loaded = {loads[at]: width} if at in loads else {}
                    unvisited += self._step(at, holders, is_hooked, loaded)
        except _Steers:
            return False
        return True

    def _loads_after(self, hook: int) -> dict[int, str]:
        """By line, each operand that may be the one which is loaded."""
        found: dict[int, str] = {}
        for at in range(hook + 1, len(self.lines)):
            name, operands, *_ = self.lines[at]
            if name.startswith(("call", "j", "ret")):
                break
            is_move = name.startswith(("mov", "lea"))
            for operand in operands[:-1] if is_move else operands:
                is_other = name.startswith("lea") or _MOVES.get(name, 0) > 4 or ".LC" in operand
                if "(" in operand and not is_other:
                    found[at] = operand
        frames = ("(%rsp)", "(%rbp)") if self.lines[hook].function in self._framed else "(%rsp)"
        if beyond_the_frame := {at: o for at, o in found.items() if not o.endswith(frames)}:
            return beyond_the_frame
        if not found:
            raise _Steers
        return found

    def _step(
        self, at: int, holders: Holders, is_hooked: bool, loaded: dict[str, int]
    ) -> Iterator[tuple[int, Holders, bool]]:
        """What can come next. ``is_hooked`` says that a store here has been announced."""
        name, operands, function, _ = self.lines[at]
        if name.startswith("call"):
            yield from self._call(at, holders)
        elif name.startswith("ret"):
            returned: Holders = {p: holders[p] for p in holders if p in ("ax", "xmm0")}
            if returned and function != "kernel_entry" and not self._calls[function]:
                raise _Steers
            yield from ((call + 1, returned, False) for call in self._calls[function])
        elif name.startswith("j"):
            if operands[0] not in self._labels:
                raise _Steers
            yield self._labels[operands[0]], holders, is_hooked
            if not name.startswith("jmp"):
                yield at + 1, holders, is_hooked
        elif name != "ud2":
            has_frame = function in self._framed
            yield at + 1, _after(self.lines[at], holders, is_hooked, loaded, has_frame), is_hooked

    def _call(self, at: int, holders: Holders) -> Iterator[tuple[int, Holders, bool]]:
        callee = _callee(self.lines[at].operands[0])
        given = {place: width for place, width in holders.items() if place in _ARGUMENTS}
        slots: Holders = {
            place: width for place, width in holders.items() if isinstance(place, tuple)
        }
        kept = slots | {place: holders[place] for place in _KEPT_BY_CALLS & holders.keys()}
        if callee in self._labels:
            yield self._labels[callee], given | _shifted(slots, 8), False
        elif _ADDRESS_HOOK.match(callee):
            _refuse(given.keys() & {"di"})
        elif callee.startswith("_ZN3tmr5widen"):
            _refuse(given.get("di", 2) != 2)
            kept |= {"xmm0": 4} if "di" in given else {}
        elif callee.startswith("_ZN3tmr6narrow"):
            kept |= {"ax": 2} if "xmm0" in given else {}
        elif callee.startswith("_ZN3tmr"):
            _refuse(given.keys() & _INTEGER_ARGUMENTS)
        else:
            _refuse(given or _register(callee) in holders)
        yield at + 1, kept, bool(_WRITE_HOOK.match(callee))


def _after(
    line: _Line, holders: Holders, is_hooked: bool, loaded: dict[str, int], has_frame: bool
) -> Holders:
    """The holders once an instruction that does not jump has run."""
    name, operands, *_ = line
    for operand in operands:
        if "(" in operand:
            _refuse(holders.keys() & map(_register, re.findall(r"%\w+", operand)))
    if _UNSAID_OPERANDS.fullmatch(name) or (name.startswith("imul") and len(operands) == 1):
        _refuse(holders.keys() & {"ax", "dx", "cx", "si", "di"})
    size = _MOVES.get(name, 8 if name.endswith(("q", "sd")) else 16 if "p" in name[-2:] else 4)
    widths = [loaded.get(operand) or _width_in(operand, size, holders) for operand in operands]
    target = _place(operands[-1]) if operands else None
    others = {place: width for place, width in holders.items() if place != target}
    if name.startswith(("xor", "pxor")) and operands[0] == operands[1]:
        return others
    if name in _MOVES and widths[0]:
        _refuse(size < widths[0])
        frames = ("(%rsp)", "(%rbp)") if has_frame else "(%rsp)"
        if "(" in operands[1] and not (target and operands[1].endswith(frames)):
            _refuse(not is_hooked or widths[0] > 4)
            return holders
        return others | {target or "": widths[0]}
    if (arithmetic := _ARITHMETIC.fullmatch(name)) and any(widths):
        if name.startswith(("cvt", "sqrt")) and not widths[0]:
            return others
        _refuse(2 in widths or (name[-2] == "p" and not name.startswith("xor")))
        return others | {target or "": 4 if "s" in arithmetic.groups() else 8}
    if name in _MOVES or _OVERWRITES.fullmatch(name):
        _refuse(any(widths[:-1]))
        holders = others if size >= holders.get(target or "", 0) else holders
    else:
        _refuse(any(widths))
    return _in_new_frame(name, operands, holders)


def _in_new_frame(name: str, operands: list[str], holders: Holders) -> Holders:
    if name.startswith(("push", "pop")):
        return _shifted(holders, 8 if name.startswith("push") else -8)
    if operands == ["%rsp", "%rbp"]:
        slots = (place for place in holders if isinstance(place, tuple) and place[0] == "rsp")
        return holders | {("rbp", slot[1]): holders[slot] for slot in slots}
    if operands[1:] == ["%rsp"] and name in ("subq", "addq") and operands[0].startswith("$"):
        return _shifted(holders, int(operands[0][1:], 0) * (1 if name == "subq" else -1))
    return holders


def _shifted(holders: Holders, by: int) -> Holders:
    return {
        ("rsp", place[1] + by) if isinstance(place, tuple) and place[0] == "rsp" else place: width
        for place, width in holders.items()
    }


def _width_in(operand: str, size: int, holders: Holders) -> int:
    """That of the value, if an operand of so many bytes holds it, and else 0."""
    place = _place(operand)
    for other in holders if isinstance(place, tuple) else ():
        if isinstance(other, tuple) and isinstance(place, tuple) and other != place:
            _refuse(other[0] == place[0] and -size < place[1] - other[1] < holders[other])
    return holders.get(place or "", 0)


def _place(operand: str) -> Place | None:
    if slot := _SLOT.fullmatch(operand):
        return slot[2], int(slot[1] or 0)
    return _register(operand) if operand.startswith("%") and "(" not in operand else None


def _register(name: str) -> str:
    """The same for all parts of one register."""
    name = name.lstrip("*%")
    if parts := re.fullmatch(r"[re]?([abcd])[xlh]|[re]?(si|di|bp|sp)l?|(r\d+)[dwb]?", name):
        return f"{parts[1]}x" if parts[1] else parts[2] or parts[3]
    return name


def _callee(operand: str) -> str:
    return operand.removesuffix("@PLT")


def _refuse(condition: object) -> None:
    if condition:
        raise _Steers
