"""A NumPy model of tiles, and a way to run any instruction on such tiles."""

import re

import attrs
import ml_dtypes
import numpy as np

from tests.cpp.support import SAMPLES
from tmr_actors import CppOrchestration, run

KERNEL = SAMPLES / "any_instruction.cpp"
CALLS = {
    found[1]: number
    for number, line in enumerate(KERNEL.read_text().split("\n"), 1)
    if (found := re.fullmatch(r" *CALL\((.*)\)", line))
}
TILES, SLOT = 6, 8192

F32, F16, BF16 = np.dtype("f4"), np.dtype("f2"), np.dtype(ml_dtypes.bfloat16)
E4M3, E5M2 = np.dtype(ml_dtypes.float8_e4m3fn), np.dtype(ml_dtypes.float8_e5m2)
E8M0 = np.dtype(ml_dtypes.float8_e8m0fnu)
I8, I16, I32, I64, U8, U16, U32 = map(np.dtype, ["i1", "i2", "i4", "i8", "u1", "u2", "u4"])
_TYPES = [F32, F16, BF16, E4M3, E5M2, E8M0, "e2m1", "e1m2", I8, I16, I32, I64, U8, U16, U32]
_TYPE_CODES = {dtype: code for code, dtype in enumerate(_TYPES)}
_SPACES = "Vec Mat Left Right Acc Bias Scaling ScaleLeft ScaleRight".split()  # noqa: SIM905
_ORDERS = {"ND": (0, 0), "DN": (1, 0), "NZ": (1, 1), "ZN": (0, 2), "ZZ": (0, 1)}
PADS = "Null", "Zero", "Max", "Min"


def is_float(dtype):
    return dtype.kind not in "iu"


def offsets(layout, rows, columns, inner):
    """Of each element, in elements."""
    r, c = np.indices((rows, columns))
    return {
        "ND": r * columns + c,
        "DN": c * rows + r,
        "NZ": c // inner * rows * inner + r * inner + c % inner,
        "ZN": r // inner * columns * inner + c * inner + r % inner,
        "ZZ": r // 16 * 16 * columns + c // inner * 16 * inner + r % 16 * inner + c % inner,
    }[layout]


@attrs.define(eq=False)
class Tile:
    """``all`` has every element, whether it is valid or not."""

    all: np.ndarray
    rows: int
    columns: int
    layout: str = "ND"
    space: str = "Vec"
    pad: str = "Null"

    @property
    def dtype(self):
        return self.all.dtype

    @property
    def valid(self):
        return self.all[: self.rows, : self.columns]

    def wide(self, rows=None, columns=None):
        """So much of it, by default its valid region, in a type that loses nothing."""
        part = self.all[: rows or self.rows, : columns or self.columns]
        return part.astype(float if is_float(self.dtype) else np.int64)

    def put(self, values, row=0, column=0):
        height, length = values.shape
        with np.errstate(all="ignore"):
            self.all[row : row + height, column : column + length] = values.astype(self.dtype)

    def places(self):
        inner = 16 if self.space == "Acc" else 32 // self.dtype.itemsize
        return offsets(self.layout, *self.all.shape, inner)

    def flat(self):
        elements = np.empty(self.all.size, self.dtype)
        elements[self.places()] = self.all
        return elements

    def fields(self, slot):
        form = _SPACES.index(self.space), _TYPE_CODES[self.dtype], *self.all.shape
        layout = *_ORDERS[self.layout], 1024 if self.space == "Acc" else 512, PADS.index(self.pad)
        return *form, *layout, self.rows, self.columns, slot


@attrs.define
class Case:
    """A call, its tiles before it, and those that it must leave. Scratch is left out of those."""

    call: str
    before: list[Tile]
    after: dict[int, Tile]
    x: int = 0
    y: int = 0
    real: float = 0
    mode: int = 0
    saturates: bool = False
    ulps: int = 0  # by which a result may differ
    scale: float = 0  # of its terms, where a sum may cancel
    slots: tuple[int, ...] = tuple(range(TILES))  # each tile's place, which several may share

    def words(self):
        tiles = [*self.before, *[self.before[0]] * (TILES - len(self.before))]
        real = np.float64(self.real).view(np.int64)
        head = CALLS[self.call], self.x, self.y, self.mode, self.saturates, real
        return [
            *head,
            *(f for pair in zip(tiles, self.slots, strict=True) for f in Tile.fields(*pair)),
        ]

    def check(self, memory):
        for number, wanted in self.after.items():
            got = memory[self.slots[number]].view(wanted.dtype)[wanted.places()]
            precision = float(ml_dtypes.finfo(wanted.dtype).eps) if is_float(wanted.dtype) else 0
            tiny = float(ml_dtypes.finfo(wanted.dtype).smallest_subnormal) if precision else 0
            np.testing.assert_allclose(
                got.astype(float),
                wanted.all.astype(float),
                rtol=self.ulps * precision,
                atol=self.ulps * (precision * self.scale + tiny),
                err_msg=f"{self.call}, with {[t.fields(0) for t in self.before]}, mode {self.mode}",
            )


def check_all(cases, platform="a2a3"):
    memory = np.zeros((len(cases), TILES, SLOT), np.uint8)
    for case, slots in zip(cases, memory, strict=True):
        for tile, slot in zip(case.before, case.slots, strict=False):
            slots[slot, : tile.all.nbytes] = tile.flat().view(np.uint8)
    program = CppOrchestration(SAMPLES / "each_case.cpp", kernels=[KERNEL], platform=platform)
    result = run(program, np.array([case.words() for case in cases], np.int64), memory)
    assert not result.incomplete, result.verdict
    for case, slots in zip(cases, memory, strict=True):
        case.check(slots)
