"""Each instruction that is computed, against NumPy, over types, layouts and valid extents."""

import copy
import re

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tests.cpp.tiles import (
    BF16,
    CALLS,
    E4M3,
    E5M2,
    E8M0,
    F16,
    F32,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    Case,
    Tile,
    check_all,
    is_float,
)
from tmr_actors.cpp.build.libraries import KERNEL_INCLUDE

FLOATS, INTEGERS = [F32, F16, BF16], [I8, I16, I32, U8, U16, U32]
NUMBERS, LAYOUTS = FLOATS + INTEGERS, ["ND", "DN", "NZ", "ZN", "ZZ"]
MODELS = {}  # by call: a function that makes a case of it


class Draw:
    """Tiles of one type, with valid extents that are alike unless they are given."""

    def __init__(self, random, call, types):
        self.random, self.call, self.dtype = random, call, self.one_of(random, types)
        self.rows = self.one_of(random, [1, 32, *random.integers(1, 32, 2)])
        self.columns = self.one_of(random, [1, 64, *random.integers(1, 64, 3)])

    @staticmethod
    def one_of(random, choices):
        return choices[random.integers(len(choices))]

    def numbers(self, dtype, shape, low=None, high=None):
        if is_float(dtype):
            return self.random.uniform(low or -4, high or 4, shape).astype(dtype)
        limits = np.iinfo(dtype)
        low, high = limits.min if low is None else max(low, limits.min), high or limits.max
        return self.random.integers(int(np.ceil(low)), int(high), shape, dtype, endpoint=True)

    def tile(self, rows=None, columns=None, dtype=None, low=None, high=None, **form):
        dtype = self.dtype if dtype is None else dtype
        form.setdefault("layout", self.one_of(self.random, LAYOUTS))
        values = self.numbers(dtype, (32, 32 if dtype == I64 else 64), low, high)
        return Tile(values, rows or self.rows, columns or self.columns, **form)

    def case(self, tiles, results, **more):
        """``results`` has, by a tile's number, what goes in its corner."""
        after = {n: copy.deepcopy(tiles[n]) for n in results}
        for number, values in results.items():
            after[number].put(values)
        return Case(self.call, tiles, after, **more)


def model(*calls, types=NUMBERS, **keywords):
    def register(function):
        for call in calls:
            MODELS[call] = lambda random, call=call: function(Draw(random, call, types), **keywords)
        return function

    return register


def relu(x):
    return np.maximum(x, 0)


def divide(a, b):
    return a / b if a.dtype == float else np.trunc(a / b).astype(np.int64)


def elementwise(draw, formula, low=None, high=None, ulps=1):
    """The call's letters say what ``formula`` takes. A tile may be the result as well."""
    letters = re.search(r"\((.*)\)", draw.call)[1].split(", ")
    count = formula.__code__.co_argcount if hasattr(formula, "__code__") else formula.nin
    tiles = {name: draw.tile(low=low, high=high) for name in letters if name in "abcdef"}
    scalar = draw.numbers(draw.dtype, (1, 1), low, high)
    if not is_float(draw.dtype):
        scalar //= 256 if draw.dtype.itemsize == 4 and not high else 1  # so that a float holds it
    inputs = letters if "a" in getattr(formula, "reads", "") else letters[1:]
    wide = float if is_float(draw.dtype) else np.int64
    values = [tiles[n].wide() if n in tiles else scalar.astype(wide) for n in inputs[:count]]
    result = np.broadcast_to(formula(*values), (draw.rows, draw.columns))
    listed, more = list(tiles.values()), {"real": float(scalar[0, 0]), "ulps": ulps}
    if count > 2 or ulps > 1:
        more["scale"] = 16 if count > 2 else 0.1
    if "b" in inputs[:count] and inputs[0] != "a" and draw.random.random() < 0.25:
        listed[0] = listed[1]
        more["slots"] = 1, 1, 2, 3, 4, 5
    return draw.case(listed, {0: result}, **more)


def updating(formula):
    formula.reads = "a"
    return formula


def each(formula, *calls, **keywords):
    model(*calls, formula=formula, **keywords)(elementwise)


OPERATIONS = {
    "ADD": np.add,
    "SUB": np.subtract,
    "MUL": np.multiply,
    "MAX": np.maximum,
    "MIN": np.minimum,
    "DIV": divide,
    "EXPDIF": lambda a, b: np.exp(a - b),
}
for name in "ADD", "SUB", "MUL", "MAX", "MIN":
    each(OPERATIONS[name], f"T{name}(a, b, c)", f"T{name}S(a, b, s)", ulps=0)
each(divide, "TDIV(a, b, c)", "TDIVS(a, b, s)", "TDIVS(a, s, b)", low=0.5, high=100)
each(np.fmod, "TFMOD(a, b, c)", "TFMODS(a, b, s)", types=FLOATS, ulps=0)
each(np.mod, "TREM(a, b, c, d)", "TREMS(a, b, s, c)", types=[*FLOATS, I32])
each(np.power, "TPOW(a, b, c, d)", "TPOWS(a, b, s, c)", low=0.5, high=4, ulps=2)
each(lambda a, b: np.where(a > 0, a, a * b), "TPRELU(a, b, c, d)", "TLRELU(a, b, s)")
each(np.bitwise_and, "TAND(a, b, c)", "TANDS(a, b, s)", types=INTEGERS)
each(np.bitwise_or, "TOR(a, b, c)", "TORS(a, b, s)", types=INTEGERS)
each(np.bitwise_xor, "TXOR(a, b, c, d)", "TXORS(a, b, s, c)", types=INTEGERS)
each(np.left_shift, "TSHL(a, b, c)", "TSHLS(a, b, s)", types=INTEGERS, low=0, high=7)
each(np.right_shift, "TSHR(a, b, c)", "TSHRS(a, b, s)", types=INTEGERS, low=-9, high=7)
each(np.invert, "TNOT(a, b)", types=INTEGERS)
each(np.negative, "TNEG(a, b)")
each(np.abs, "TABS(a, b)")
each(relu, "TRELU(a, b)")
each(np.exp, "TEXP(a, b)", types=FLOATS, low=-110, high=95, ulps=2)
each(np.log, "TLOG(a, b)", types=FLOATS, low=-1, high=9, ulps=3)
each(np.sqrt, "TSQRT(a, b)", types=FLOATS)
each(lambda a: a**-0.5, "TRSQRT(a, b)", "TRSQRT(a, b, c)", types=FLOATS, ulps=2)
each(np.reciprocal, "TRECIP(a, b)", types=FLOATS)
each(lambda a, b, c: a + b + c, "TADDC(a, b, c, d)", "TADDSC(a, b, s, c)")
each(lambda a, b, c: a - b + c, "TSUBC(a, b, c, d)", "TSUBSC(a, b, s, c)")
each(updating(lambda d, a, b: d + a * b), "TAXPY(a, b, s)", "TMULADDDST(a, b, c)")
each(updating(lambda d, a, b: a * d + b), "TFUSEDMULADD(a, b, c)", types=FLOATS)
each(updating(lambda d, a, b: relu(a * d + b)), "TFUSEDMULADDRELU(a, b, c)", types=FLOATS)
each(lambda a, b: relu(a - b), "TSUBRELU(a, b, c)", types=FLOATS)
each(lambda x: x, "TEXPANDS(a, s)")
each(lambda x: x, "TMOV(a, b)")


@model("TADDRELUCONV(a, b, c)", "TSUBRELUCONV(a, b, c)", types=[F32])
def narrowing(draw):
    tiles = [draw.tile(dtype=F16), draw.tile(), draw.tile()]
    result = relu(OPERATIONS[draw.call[1:4]](tiles[1].wide(), tiles[2].wide()))
    return draw.case(tiles, {0: result}, ulps=1)


@model("TADDDEQRELU(a, b, c, s, d)", types=[I32])
def dequantising_sum(draw):
    tiles = [draw.tile(dtype=F16), *(draw.tile(low=-999, high=999) for _ in range(3))]
    result = relu((tiles[1].wide() + tiles[2].wide()) * 0.375)
    return draw.case(tiles, {0: result}, real=0.375)


@model("TDEQUANT(a, b, c, d)", types=[I8, I16])
def dequantising(draw):
    tiles = [draw.tile(dtype=F32), draw.tile(), draw.tile(dtype=F32), draw.tile(dtype=F32)]
    result = (tiles[1].wide() - tiles[3].wide(columns=1)) * tiles[2].wide(columns=1)
    return draw.case(tiles, {0: result}, ulps=2)


@model(
    *(f"T{way}EXPAND{name}(a, b, c)" for way in ("ROW", "COL") for name in OPERATIONS), types=FLOATS
)
def expanding(draw):
    tiles = [draw.tile(), draw.tile(), draw.tile(layout=draw.one_of(draw.random, ["ND", "DN"]))]
    others = tiles[2].wide(rows=1)
    if "ROW" in draw.call:
        each = 1 if tiles[2].layout == "DN" else 32 // draw.dtype.itemsize
        others = tiles[2].wide(columns=64)[:, np.arange(draw.columns) % each]
    operation = OPERATIONS[draw.call[10:].partition("(")[0]]
    return draw.case(tiles, {0: operation(tiles[1].wide(), others)}, ulps=8)


@model("TROWEXPAND(a, b)", "TCOLEXPAND(a, b)")
def repeating(draw):
    tiles = [draw.tile(), draw.tile()]
    line = tiles[1].wide(columns=1) if "ROW" in draw.call else tiles[1].wide(rows=1)
    return draw.case(tiles, {0: np.broadcast_to(line, (draw.rows, draw.columns))})


REDUCTIONS = {"SUM": np.sum, "PROD": np.prod, "MAX": np.max, "MIN": np.min}


@model(
    *(f"TROW{name}(a, b, c)" for name in REDUCTIONS), *(f"TCOL{name}(a, b)" for name in REDUCTIONS)
)
def reducing(draw):
    limits = {"low": 0.8, "high": 1.2} if "PROD" in draw.call and is_float(draw.dtype) else {}
    tiles = [draw.tile(32, 64), draw.tile(**limits), draw.tile()]
    reduce = REDUCTIONS[draw.call[4:].partition("(")[0]]
    result = reduce(tiles[1].wide(), axis=int("ROW" in draw.call), keepdims=True)
    slack = {"ulps": 16 if draw.dtype == F32 else 1, "scale": 4 * (draw.dtype == F32)}
    return draw.case(tiles, {0: result}, **(slack if reduce in (np.sum, np.prod) else {}))


ARG_NAMES = [f"T{way}ARG{which}" for way in ("ROW", "COL") for which in ("MAX", "MIN")]


@model(*(f"{name}({tiles})" for name in ARG_NAMES for tiles in ("a, b, c", "a, b, c, d")))
def finding_extremes(draw):
    tiles = [draw.tile(), draw.tile(dtype=I32), draw.tile(low=0.5, high=9), draw.tile()]
    axis, values = int("ROW" in draw.call), tiles[2].wide()
    places = (np.argmax if "MAX" in draw.call else np.argmin)(values, axis, keepdims=True)
    if "d" not in draw.call:
        return draw.case(tiles[1:], {0: places})
    return draw.case(tiles, {0: np.take_along_axis(values, places, axis), 1: places})


def two_parts(draw):
    """Two tiles, of which one is valid in only a part of the other, and that part."""
    rows, columns = (draw.random.integers(1, n + 1) for n in (draw.rows, draw.columns))
    tiles = [draw.tile(low=0.5, high=9), draw.tile(rows, columns, low=0.5, high=9)]
    return tiles[:: draw.one_of(draw.random, [1, -1])], tiles[0], np.s_[:rows, :columns]


@model(*(f"TPART{name}(a, b, c)" for name in ("ADD", "MUL", "MAX", "MIN")))
def in_part(draw):
    (a, b), larger, both = two_parts(draw)
    result = larger.wide()
    result[both] = OPERATIONS[draw.call[5:8]](a.wide()[both], b.wide()[both])
    return draw.case([draw.tile(), a, b], {0: result})


@model("TPARTARGMAX(a, b, c, d, e, f)", "TPARTARGMIN(a, b, c, d, e, f)")
def winners_in_part(draw):
    (a, b), larger, both = two_parts(draw)
    indices = [draw.tile(dtype=I32) for _ in range(3)]
    b_wins = np.full((draw.rows, draw.columns), larger is b)
    b_wins[both] = (np.greater if "MAX" in draw.call else np.less)(b.wide()[both], a.wide()[both])
    size = draw.rows, draw.columns
    values = np.where(b_wins, b.wide(*size), a.wide(*size))
    places = np.where(b_wins, indices[2].wide(), indices[1].wide())
    return draw.case([draw.tile(), a, b, *indices], {0: values, 3: places})


@model("TPAIRREDUCESUM(a, b)", types=FLOATS)
def summing_pairs(draw):
    draw.columns += draw.columns % 2
    tiles = [draw.tile(), draw.tile()]
    sums = tiles[1].wide()[:, ::2] + tiles[1].wide()[:, 1::2]
    poison = np.full(draw.dtype.itemsize, 0xA5, U8).view(draw.dtype).astype(float)
    return draw.case(tiles, {0: np.hstack([sums, np.full_like(sums, poison[0])])})


def rounded(values, step, mode):
    x = values / step
    toward_zero = np.trunc(x)
    odd = np.where(
        (toward_zero == x) | (toward_zero % 2 == 1), toward_zero, toward_zero + np.sign(x)
    )
    away = np.sign(x) * np.floor(abs(x) + 0.5)
    return [np.rint(x), np.rint(x), away, np.floor(x), np.ceil(x), toward_zero, odd][mode] * step


WRAPPING = [(F16, I8), (F16, U8), (F16, I16), (F32, I16), (I32, I16), (I64, I32)]
PRECISIONS = {F32: (23, -126), F16: (10, -14), BF16: (7, -126), E4M3: (3, -6), E5M2: (2, -14)}


@model(
    "TCVT(a, b, rounding, saturation)",
    "TCVT(a, b, c, rounding, saturation)",
    types=[F32, F32, F16, BF16, E4M3, I32, I64, I16, U8],
)
def converting(draw):
    draw.columns, mode, saturates = min(draw.columns, 32), *draw.random.integers([7, 2])
    to = draw.one_of(
        draw.random, [t for t in [*PRECISIONS, I8, U8, I16, I32] if t != draw.dtype or t == F32]
    )
    most = 400 if E4M3 in (to, draw.dtype) else 50_000
    tiles = [
        draw.tile(dtype=to),
        draw.tile(low=-most, high=min(most, 32_000)) if draw.dtype != U8 else draw.tile(),
        draw.tile(),
    ]
    if is_float(draw.dtype):  # ties, and numbers that are subnormal in the narrower types
        tiles[1].all[::3] = (np.rint(tiles[1].wide(32, 64)[::3] / 8) / 2).astype(draw.dtype)
        tiles[1].all[1::3] = (tiles[1].wide(32, 64)[1::3] * 2.0**-30).astype(draw.dtype)
    values = tiles[1].wide().astype(float)
    if is_float(to) and not (to == F32 == draw.dtype):
        bits, least = PRECISIONS[to]
        result = rounded(values, 2.0 ** (np.maximum(np.frexp(values)[1] - 1, least) - bits), mode)
    else:
        result = rounded(values, 1, mode or (1 if to == F32 else 5)).astype(np.int64)
        if to != F32 and (saturates or (draw.dtype, to) not in WRAPPING):
            result = result.clip(np.iinfo(to).min, np.iinfo(to).max)
    return draw.case(tiles, {0: result}, mode=mode, saturates=saturates)


def corner(draw):
    return int(draw.random.integers(33 - draw.rows)), int(draw.random.integers(65 - draw.columns))


@model("TEXTRACT(a, b, x, y)")
def extracting(draw):
    tiles, (x, y) = [draw.tile(), draw.tile(32, 64)], corner(draw)
    return draw.case(tiles, {0: tiles[1].wide()[x : x + draw.rows, y : y + draw.columns]}, x=x, y=y)


@model("TINSERT(a, b, x, y)")
def inserting(draw):
    tiles, (x, y) = [draw.tile(32, 64), draw.tile()], corner(draw)
    result = tiles[0].wide()
    result[x : x + draw.rows, y : y + draw.columns] = tiles[1].wide()
    return draw.case(tiles, {0: result}, x=x, y=y)


@model("TTRANS(a, b, c)")
def transposing(draw):
    draw.columns = min(draw.columns, 32)
    tiles = [draw.tile(), draw.tile(), draw.tile()]
    return draw.case(tiles, {0: tiles[1].wide().T})


@model("TCONCAT(a, b, c)")
def concatenating(draw):
    tiles = [draw.tile(None, 64), *(draw.tile(None, n) for n in draw.random.integers(1, 33, 2))]
    return draw.case(tiles, {0: np.hstack([tiles[1].wide(), tiles[2].wide()])})


@model("TCONCAT(a, b, c, d, e, f)")
def concatenating_by_lengths(draw):
    lengths = [draw.tile(dtype=I32, low=0, high=32 * 4) for _ in range(3)]
    tiles = [draw.tile(None, 64), draw.tile(None, 32), draw.tile(None, 32), *lengths]
    result, (left, right) = tiles[0].wide(), (tile.wide(columns=1) // 4 for tile in lengths[1:])
    for row, a, b, m, n in zip(
        result, tiles[1].wide(), tiles[2].wide(), left[:, 0], right[:, 0], strict=True
    ):
        row[: m + n] = [*a[:m], *b[:n]]
    return draw.case(tiles, {0: result, 3: (left + right) * 4})


@model("TFILLPAD(a, b)", "TFILLPAD_INPLACE(a, b)", "TFILLPAD_EXPAND(a, b)")
def padding(draw):
    pad = draw.one_of(draw.random, ["Zero", "Min", "Max"])
    tiles = [draw.tile(draw.random.integers(draw.rows, 33), pad=pad), draw.tile()]
    limits = None if is_float(draw.dtype) else np.iinfo(draw.dtype)
    ends = (limits.min, limits.max) if limits else (-np.inf, np.inf)
    result = np.full((tiles[0].rows, 64), {"Zero": 0.0, "Min": ends[0], "Max": ends[1]}[pad])
    result[: draw.rows, : draw.columns] = tiles[1].wide()
    return draw.case(tiles, {0: result})


@model("TINTERLEAVE(a, b, c, d)", "TDEINTERLEAVE(a, b, c, d)")
def interleaving(draw):
    tiles = [draw.tile() for _ in range(4)]
    b, a = tiles[2].wide(), tiles[3].wide()
    if "DE" in draw.call:
        return draw.case(tiles, {1: np.hstack([a, b])[:, ::2], 0: np.hstack([a, b])[:, 1::2]})
    first, second = np.hsplit(np.dstack([a, b]).reshape(draw.rows, -1), 2)
    return draw.case(tiles, {1: first, 0: second})


@model("TCI<Any, int, 0>(a, x)", "TCI<Any, Any, int, 1>(a, x, b)", types=[I16, I32, U16])
def counting(draw):
    steps = np.arange(draw.columns)[None] * (-1 if "1>" in draw.call else 1)
    return draw.case([draw.tile(), draw.tile()], {0: 9 + steps}, x=9)


@model("TTRI<Any, 0>(a, x)", "TTRI<Any, 1>(a, x)")
def triangles(draw):
    cut, x = np.triu if "1>" in draw.call else np.tril, int(draw.random.integers(-9, 9))
    return draw.case([draw.tile()], {0: cut(np.ones((draw.rows, draw.columns)), x)}, x=x)


@model(
    "TMATMUL(a, b, c)",
    "TMATMUL_ACC(a, d, b, c)",
    "TMATMUL_BIAS(a, b, c, d)",
    "TGEMV(a, b, c)",
    "TGEMV_ACC(a, d, b, c)",
    "TGEMV_BIAS(a, b, c, d)",
    types=[*FLOATS, I8],
)
def multiplying(draw):
    depth, wide = draw.random.integers(1, 33), F32 if is_float(draw.dtype) else I32
    draw.rows = 1 if "GEMV" in draw.call else draw.rows
    left, right = draw.tile(None, depth, space="Left"), draw.tile(depth, space="Right")
    more = draw.tile(dtype=wide, space="Acc", layout="NZ")
    if "BIAS" in draw.call:
        more = draw.tile(1, dtype=wide, space="Bias", layout="ND")
    result = left.wide() @ right.wide() + (more.wide() if "d" in draw.call else 0)
    tiles = [draw.tile(dtype=wide, space="Acc", layout="NZ"), left, right, more]
    return draw.case(tiles, {0: result}, ulps=8, scale=16)


@model("TMATMUL_MX(a, b, c, d, e)", "TGEMV_MX(a, b, c, d, e)", types=[E4M3, E5M2])
def multiplying_with_scales(draw):
    draw.rows, draw.columns = 1 if "GEMV" in draw.call else draw.rows, min(draw.columns, 32)
    left = draw.tile(None, 64, space="Left", layout="ZZ")
    right = Tile(draw.numbers(draw.dtype, (64, 32)), 64, draw.columns, "ZN", "Right")
    of_left, of_right = (
        Tile(draw.numbers(U8, (32, 64), 124, 130).view(E8M0), *valid, "ND", space)
        for valid, space in [((draw.rows, 2), "ScaleLeft"), ((2, draw.columns), "ScaleRight")]
    )
    a, b = left.wide() * of_left.wide().repeat(32, 1), right.wide() * of_right.wide().repeat(32, 0)
    tiles = [draw.tile(dtype=F32, space="Acc", layout="NZ"), left, of_left, right, of_right]
    return draw.case(tiles, {0: a @ b}, ulps=8, scale=1024)


@model("TCMP(a, b, c, test)", "TCMPS(a, b, s, test)", "TCMPS(a, b, c, test)")
def comparing(draw):
    tiles = [draw.tile(dtype=U8, layout="ND"), *(draw.tile(dtype=U8, high=4) for _ in range(2))]
    tiles[1].all, tiles[2].all = (tile.all.astype(draw.dtype) for tile in tiles[1:])
    mode = draw.random.integers(6)
    test = [np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal][mode]
    other = (
        2 if " s," in draw.call else tiles[2].wide(1, 1) if "CMPS" in draw.call else tiles[2].wide()
    )
    mask = np.packbits(test(tiles[1].wide(), other), 1, bitorder="little")
    return draw.case(tiles, {0: mask}, mode=mode, real=2)


@model("TSEL(a, b, c, d, e)", "TSELS(a, b, c, d, s)")
def choosing(draw):
    tiles = [draw.tile(), draw.tile(dtype=U8, layout="ND"), draw.tile(), draw.tile(), draw.tile()]
    bits = np.unpackbits(tiles[1].all[: draw.rows], 1, draw.columns, "little")
    other = 3 if "SELS" in draw.call else tiles[3].wide()
    return draw.case(tiles, {0: np.where(bits, tiles[2].wide(), other)}, real=3)


@model("TGATHER(a, b, c, d)")
def gathering(draw):
    tiles = [draw.tile(), draw.tile(), draw.tile(dtype=I32, low=0, high=32 * 64 - 1), draw.tile()]
    return draw.case(tiles, {0: tiles[1].flat()[tiles[2].wide()]})


@model("TGATHERB(a, b, c)")
def gathering_bytes(draw):
    tiles = [draw.tile(), draw.tile(), draw.tile(dtype=U32, high=63)]
    tiles[2].all *= 32
    starts = tiles[2].wide(columns=8)[..., None] + np.arange(32)
    picked = tiles[1].flat().view(U8)[starts].reshape(draw.rows, -1).view(draw.dtype)
    return draw.case(tiles, {0: picked[:, : draw.columns]})


PATTERNS = {
    "0101": (0, 2),
    "1010": (1, 2),
    "0001": (0, 4),
    "0010": (1, 4),
    "0100": (2, 4),
    "1000": (3, 4),
    "1111": (0, 1),
}


@model(*(f"TGATHER<Any, Any, MaskPattern::P{bits}>(a, b)" for bits in PATTERNS))
def gathering_by_pattern(draw):
    tiles, (first, step) = [draw.tile(), draw.tile()], PATTERNS[re.search(r"\d+", draw.call)[0]]
    return draw.case(tiles, {0: tiles[1].wide()[:, first::step]})


@model("TGATHER<Any, Any, Any, Any, Any, CmpMode::GT>(a, b, c, d, e, x)", types=[F32])
def gathering_matches(draw):
    tiles = [
        draw.tile(None, 64, I32),
        draw.tile(layout="ND"),
        draw.tile(layout="ND"),
        draw.tile(dtype=I32, layout="ND"),
        draw.tile(),
    ]
    places, matches = tiles[0].wide(), tiles[1].wide() > tiles[2].all[0, : draw.rows, None]
    for row, line in enumerate(matches):
        places[row, : line.sum()] = 5 + row * 64 + np.flatnonzero(line)
    return draw.case(tiles, {0: places, 3: matches.sum(1)[None]}, x=5)


@model("TSCATTER(a, b, c)")
def scattering(draw):
    tiles = [draw.tile(layout="ND"), draw.tile(), draw.tile(dtype=I32)]
    tiles[2].all[...] = draw.random.permutation(32 * 64).reshape(32, 64)
    result = np.zeros(32 * 64)
    result[tiles[2].wide()] = tiles[1].wide()
    return draw.case(tiles, {0: result.reshape(32, 64)})


@model(
    "TSCATTER<MaskPattern::P0010>(a, b)",
    "TSCATTER<MaskPattern::P0010, ScatterAxis::SCATTER_COL>(a, b)",
)
def scattering_by_pattern(draw):
    tiles, result = [draw.tile(), draw.tile()], np.zeros((draw.rows, draw.columns))
    part = result[1::4] if "COL" in draw.call else result[:, 1::4]
    part[...] = tiles[1].wide()[: part.shape[0], : part.shape[1]]
    return draw.case(tiles, {0: result})


def as_records(values, indices):
    """As words, two for each."""
    bits = values.view(f"u{values.itemsize}").astype(U32)
    return np.stack([bits, indices.astype(U32)], -1).reshape(len(values), -1)


def expect_words(draw, tiles, words, **more):
    case = draw.case(tiles, {}, **more)
    case.after[0] = Tile(tiles[0].all.view(U32).copy(), 1, 1)
    case.after[0].put(words)
    return case


@model("TSORT32(a, b, c)", "TSORT32(a, b, c, d)", types=[F32, F16])
def sorting(draw):
    draw.rows, draw.columns = min(draw.rows, 16), min(draw.columns, 32)
    result = Tile(np.zeros((16, 64), U32).view(draw.dtype), draw.rows, 64)
    tiles = [result, draw.tile(), draw.tile(dtype=U32), draw.tile()]
    tiles[1].all[...] = np.rint(tiles[1].all) + 0.0  # so that there are ties
    values, indices = tiles[1].valid, tiles[2].valid
    order = np.lexsort((indices, -values))
    return expect_words(
        draw, tiles, as_records(*(np.take_along_axis(x, order, 1) for x in (values, indices)))
    )


def sorted_list(draw, count):
    values = -np.sort(-draw.random.integers(1, 9, (1, count))).astype(draw.dtype)
    return values, draw.numbers(U32, (1, count))


def merge(lists):
    values, indices = (np.hstack(parts) for parts in zip(*lists, strict=True))
    order = np.argsort(-values[0], kind="stable")
    return as_records(values[:, order], indices[:, order])


def tile_of(draw, words):
    elements = np.ascontiguousarray(words).view(draw.dtype)
    return Tile(elements, 1, elements.shape[1])


@model("TMRGSORT(a, b, x)", types=[F32, F16])
def merging_runs(draw):
    count = draw.random.integers(1, 33)
    lists = [sorted_list(draw, count) for _ in range(8)]
    source = tile_of(draw, np.hstack([as_records(*each) for each in lists]))
    words = np.hstack([merge(lists[:4]), merge(lists[4:])])
    tiles = [tile_of(draw, np.zeros_like(words)), source]
    return expect_words(draw, tiles, words, x=count * 8 // draw.dtype.itemsize)


@model(
    "TMRGSORT<Any, Any, Any, Any, false>(a, counts, b, c, d)",
    "TMRGSORT<Any, Any, Any, Any, Any, Any, false>(a, counts, b, c, d, e, f)",
    types=[F32, F16],
)
def merging_lists(draw):
    lists = [
        sorted_list(draw, draw.random.integers(1, 33)) for _ in range(4 if "f)" in draw.call else 2)
    ]
    words = merge(lists)[:, : 2 * draw.random.integers(1, 99)]
    sources = [tile_of(draw, as_records(*each)) for each in lists]
    return expect_words(draw, [tile_of(draw, np.zeros_like(words)), draw.tile(), *sources], words)


@settings(max_examples=4, phases=[Phase.generate])
@given(st.integers(0, 2**32))
def test_each_instruction_gives_what_numpy_does(seed):
    random = np.random.default_rng(seed)
    with np.errstate(all="ignore"):
        calls = [*MODELS] * 3 + [call for call in MODELS if "TCVT" in call] * 40
        check_all([MODELS[call](random) for call in calls])


def test_every_instruction_that_is_computed_has_a_model():
    rows = re.findall(
        r'TMR_INSTRUCTION\((\w+), \w+, "(\S+)", (\w+)', (KERNEL_INCLUDE / "tmr/table.h").read_text()
    )
    computed = {
        name
        for name, roles, how in rows
        if how != "give_unknown" and "g" not in roles.lower() and not name.endswith("_FP")
    }
    assert computed == {re.match(r"\w+", call)[0] for call in MODELS}
    assert MODELS.keys() == CALLS.keys()


def test_a_wrong_model_is_noticed():
    case = MODELS["TADD(a, b, c)"](np.random.default_rng(0))
    case.call = "TSUB(a, b, c)"
    with pytest.raises(AssertionError, match="TSUB"):
        check_all([case])
