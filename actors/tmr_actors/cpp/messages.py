"""What the child processes say. ``child/channel.h`` and its callers write these same forms."""

import enum
import functools

from msgspec import Struct

from tmr_runtime.record.accesses import Mode, Use
from tmr_runtime.tensors.dtypes import DType, as_dtype, name_of

Line = tuple[bytes, int]  # a file, as the compiler named it, and a line
Stack = tuple[int, ...]  # offsets into the user's library, the innermost frame first


class _Part(Struct, array_like=True, frozen=True, gc=False): ...


class View(_Part, frozen=True):
    """A ``ChipTensor``."""

    address: int
    bytes: int
    owner: int
    offset: int
    dtype: int
    manual_dep: bool
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class Argument(_Part, frozen=True):
    use: int
    view: View
    declared_at: Line | None = None  # of a new output's create-info
    initial_bits: int | None = None


class Predicate(_Part, frozen=True):
    view: View
    index: tuple[int, ...]
    op: int
    target: int


class Submit(_Part, frozen=True, tag=0):
    line: Line
    stack: Stack
    op: int
    kernels: tuple[int, int, int]
    arguments: list[Argument]
    scalars: list[tuple[int, int]]  # the bits of each, and its type
    deps: list[int]
    wait_deps: list[int]
    block_num: int
    sync_start: bool
    early_resolve: bool
    predicate: Predicate | None


class Access(_Part, frozen=True, tag=1):
    """A set, or with no ``bits`` a get, whose answer is the element's bytes."""

    line: Line
    stack: Stack
    view: View
    index: tuple[int, ...]
    deps: list[int]
    bits: int | None


class Pointer(_Part, frozen=True, tag=2):
    """A store, or with no ``data`` a load, whose answer is any one word and then the bytes."""

    stack: Stack
    address: int
    size: int
    data: bytes | None


class ScopeBegin(_Part, frozen=True, tag=3):
    line: Line
    manual: bool


class ScopeEnd(_Part, frozen=True, tag=4):
    line: Line


class GraphBegin(_Part, frozen=True, tag=5):
    line: Line
    boundary: list[Argument]


class Log(_Part, frozen=True, tag=6):
    line: Line
    level: bytes
    text: bytes


class Fatal(_Part, frozen=True, tag=7):
    line: Line
    code: int
    text: bytes


class Ending(enum.IntEnum):
    RETURN = 0
    CRASH = 1
    STOPPED = 2  # by us, as it had made no call for too long
    UNLOADABLE = 3
    UNSEEN = 4  # code without hooks touched a tensor


class End(_Part, frozen=True, tag=8):
    how: Ending
    cause: bytes = b""
    stack: Stack = ()


class Data(_Part, frozen=True, tag=9):
    """From the kernels' process, as is the rest."""

    data: bytes


class Touch(_Part, frozen=True):
    address: int  # of the buffer
    offset: int
    form: tuple[int, int, int, int, int]  # copies and their step, rows and their pitch, a length
    mode: Mode
    place: int
    use: Use
    # The fields of an ``Access`` that follow its use.
    marks: tuple[bool, bool, bool, int | None, int, bool, bool, bool]
    cached_in: int  # the earlier part of the unit's run, from 1, that cached its line; or else 0


class Overrun(_Part, frozen=True):
    address: int
    first_byte: int
    last_byte: int
    mode: Mode
    place: int


Bytes = tuple[int, int, int, int]  # a start and a length, rows and their pitch


class Step(_Part, frozen=True):
    name: bytes
    place: int
    pipe: int
    flag_from: int
    flag_to: int
    event: int
    number: int


class Deed(_Part, frozen=True):
    step: Step
    memory: int  # a TileType, or the address of a buffer
    bytes: Bytes
    writes: bool


class Fault(_Part, frozen=True):
    cause: int
    first: Deed
    second: Deed
    shared: Bytes
    free_event: int
    steps: tuple[Step, ...]


class Why(enum.IntEnum):
    UNKNOWN_TENSOR = 1
    UNKNOWN_TILE = 2
    OTHER_CHIP = 3
    FAR_OUTSIDE = 4
    UNSUPPORTED = 5
    NO_ARGUMENT = 6
    UNSEEN_ACCESS = 7
    UNSEEN_CHANGE = 8
    UNKNOWN_COPY = 9


class Stop(_Part, frozen=True):
    why: Why
    place: int
    instruction: bytes
    address: int  # or the number of a word
    stack: Stack  # in place of ``place``, for what no hook saw


class StandInUse(_Part, frozen=True):
    flag: int
    place: int
    cell: int  # the address of a volatile load, or of the tensor that a trace is stored in, or 0


class PauseKind(enum.IntEnum):
    ADD = 0
    SET = 1
    AWAIT = 2
    POLL = 3  # a volatile load, which may be a wait
    STORE = 4  # a volatile store or an atomic comes next
    SEND = 5
    RECEIVE = 6
    RETURN = 7  # with so many conditions
    CONDITION = 8  # one of those, which is on a counter
    REFUSED = 9  # one that the runtime does not take, with its error code


class Pause(_Part, frozen=True):
    kind: PauseKind
    place: int
    address: int  # of the cell's buffer
    offset: int  # or a channel
    size: int  # or whether its pipe is unsplit
    value: int
    comparison: int


class Stored(_Part, frozen=True):
    """What came of the last ``STORE``."""

    cell: Pause
    is_set: bool
    before: bytes
    after: bytes


class Ran(_Part, frozen=True, tag=10):
    new_places: list[Line | int]  # numbered on from the earlier ones; a number is an address
    touches: list[Touch]
    overruns: list[Overrun]
    left_dirty: list[Touch]
    faults: list[Fault]
    stop: Stop | None
    pause: Pause | None
    stored: Stored | None
    stand_ins: list[StandInUse]
    has_read_arguments: bool
    writes: int  # the number of those that have yet to land, or 0


Answer = Data | Ran | End
Message = Submit | Access | Pointer | ScopeBegin | ScopeEnd | GraphBegin | Log | Fatal | End


# In the order of DataType, in include/orchestration/tmr/values.h.
_DTYPES = (
    *("float32", "float16", "int32", "int16", "int8", "uint8", "bfloat16", "int64"),
    *("uint64", "uint16", "uint32", "bool"),
    *("float8_e4m3fn", "float8_e8m0fnu", "float4_e2m1fn", "float8_e5m2"),
)


@functools.cache
def dtype_of(code: int) -> DType:
    if code >= len(_DTYPES):
        raise ValueError(f"a tensor's dtype is {code}, which is no DataType")
    return as_dtype(_DTYPES[code])


@functools.cache
def dtype_code(dtype: DType) -> int:
    if name_of(dtype) not in _DTYPES:
        raise ValueError(f"the device has no {dtype}")
    return _DTYPES.index(name_of(dtype))
