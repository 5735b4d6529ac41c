"""Makes the compiler's assembly show every access to a tensor, or else stop at it.

ThreadSanitizer's pass puts a hook before loads and stores, and tells which are volatile or atomic.
But it skips some: g++ those of a struct that is passed or returned by value, and clang++ those of
unusual widths. AddressSanitizer's pass skips none, so both passes run, and its hook is kept only
where the other has none.

No pass reaches into a library function or inline assembly. The way into such code is led through a
*gate*, at which the host hides all tensors, so that touching one faults (``child/gates.h``).
"""

import mmap
import re
from collections.abc import Iterator

from tmr_actors.cpp.build.compiler import Compiler

# Neither driver allows both sanitizers at once, so the second pass is asked for by another way.
_GCC = "-fsanitize=kernel-address", "--param=asan-instrumentation-with-call-threshold=0"
_CLANG = "-fsanitize=thread", "-Xclang", "-fsanitize=kernel-address"
_LLVM = (
    "tsan-instrument-read-before-write",  # or else `x[0] += 1` shows no read
    *("asan-instrumentation-with-call-threshold=0", "asan-opt=0", "asan-stack=0", "asan-globals=0"),
)

WRAPPED = "memcpy", "memmove", "memset", "memcmp"  # the linker sends these to hooks

_CALL = re.compile(rb"(?m)^\t(?:callq?|blr?)\t([\w.$]*).*\n")
_HOOK = re.compile(rb"__(?:asan_(load|store)|tsan_\w*?(read|write|atomic))(?:\d|N|_range)")
_LABEL = re.compile(rb"(?m)^(?:\t?\.set\s+)?([\w.$]+)[:,]")
_INLINE_ASSEMBLY = re.compile(rb"(?m)^\t?(?:#|//)APP\n(?=(?:(?!.*NO_APP).*\n)*?\s*[a-z])")
# These take no pointer, and the compiler may call some between a hook and its access.
_ARITHMETIC = re.compile(
    rb"__[a-z]+[sdtxhb][ifc]\d?|__gnu_\w+_ieee|__tls_get_addr|l*abs"
    rb"|(a?(sin|cos|tan)h?|atan2|exp(2|10|m1)?|log(2|10|1p)?|pow|sqrt|cbrt|hypot|erfc?"
    rb"|floor|ceil|trunc|l*round|l*rint|nearbyint|f(abs|min|max|mod|ma)|copysign|ldexp)[fl]?"
)


def hook_flags(compiler: Compiler, level: int) -> list[str]:
    """The flags that run both passes, at this level of optimisation."""
    flags = [f"-O{level}", "-fplt", "-U__SANITIZE_THREAD__", "-U__SANITIZE_ADDRESS__"]
    if compiler.is_clang:
        return [*flags, *_CLANG, *(word for option in _LLVM for word in ("-mllvm", f"-{option}"))]
    return [*flags, *_GCC, f"-fenable-tree-tsan{level}"]


def with_one_hook_each(assembly: bytes, compiler: Compiler) -> bytes:
    spare = {call.start() for call in _spare_hooks(assembly, compiler.is_clang)}
    return _CALL.sub(lambda call: b"" if call.start() in spare else call[0], assembly)


def with_gates(assembly: bytes, compiler: Compiler, trusted: tuple[bytes, ...]) -> bytes:
    """Functions whose names start with one of ``trusted`` report what they touch, and get none."""
    followed = {*_LABEL.findall(assembly), *map(str.encode, WRAPPED)}
    jump = b"b" if compiler.target.startswith(("aarch64", "arm64")) else b"jmp"
    gates: list[bytes] = []

    def through_gate(line: re.Match[bytes]) -> bytes:
        gates.append(b".Ltmr_gate%d:\n\t%s .Ltmr_past%d\n" % (number := len(gates), jump, number))
        return b"\t%s .Ltmr_gate%d\n.Ltmr_past%d:\n%s" % (jump, number, number, line[0])

    def rewritten(call: re.Match[bytes]) -> bytes:
        name = call[1]  # a register or nothing, if the call is through a pointer
        is_seen = name in followed or name.startswith((b"__tsan_", b"__asan_", *trusted))
        return call[0] if is_seen or _ARITHMETIC.fullmatch(name) else through_gate(call)

    assembly = _INLINE_ASSEMBLY.sub(through_gate, _CALL.sub(rewritten, assembly))
    return assembly + _on_pages_of_their_own(gates)


def _spare_hooks(assembly: bytes, is_clang: bool) -> Iterator[re.Match[bytes]]:
    """The calls of AddressSanitizer's hooks that have ThreadSanitizer's beside them.

    g++ puts that one second, and clang++ first. A copy has its store's and its load's in a row.
    """
    leaders: list[tuple[bytes, re.Match[bytes]]] = []
    for call in _CALL.finditer(assembly):
        if not (hook := _HOOK.match(call[1])):
            leaders = []
            continue
        is_address = bool(hook[1])
        access = {b"load": b"read", b"store": b"write"}[hook[1]] if is_address else hook[2]
        if is_address != is_clang:
            leaders = [*leaders[-1:], (access, call)]
        elif twins := [leader for leader in leaders if access in (leader[0], b"atomic")]:
            leaders.remove(twins[-1])
            yield call if is_address else twins[-1][1]


def _on_pages_of_their_own(gates: list[bytes]) -> bytes:
    if not gates:
        return b""
    start, end = (
        b"\t.balign %d\n\t.globl %s\n%s:\n" % (mmap.PAGESIZE, name, name)
        for name in (b"tmr_gates_start", b"tmr_gates_end")
    )
    return b"".join([b'\t.section .tmr_gates,"ax"\n', start, *gates, end])
