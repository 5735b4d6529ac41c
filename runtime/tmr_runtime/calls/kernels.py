"""Kernels: plain functions over NumPy views, and what may be declared about them."""

import functools
import inspect
import numbers
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Any, Literal, Protocol, TypeVar, cast, overload

import attrs

from tmr_runtime.base.config import Lane
from tmr_runtime.base.errors import misuse
from tmr_runtime.base.wording import kind_of
from tmr_runtime.tensors.dtypes import Array
from tmr_runtime.tensors.tensor import whole_numbers

Function = Callable[..., Any]
Index = int | Sequence[int]
Registration = Literal["aic", "aiv", "nothing"]  # the kind of core that a kernel id is built for
F = TypeVar("F", bound=Function)

_DECLARED = "__tmr_kernel__"


class Handing(Protocol):
    """What does the work of a ``Block``'s methods."""

    def barrier(self) -> Awaitable[None]: ...
    def notify(self, array: Array, index: Index, amount: int) -> None: ...
    def wait(self, array: Array, index: Index, at_least: int) -> Awaitable[None]: ...
    def push(self, lane: Lane, tile: object, slots: int) -> Awaitable[None]: ...
    def pop(self, lane: Lane) -> Awaitable[Any]: ...


@attrs.frozen
class Block:
    """What a kernel with a keyword-only parameter ``block`` is told about its place.

    An ``async def`` kernel also hands over through it. Its writes so far land at each such call.
    """

    index: int
    count: int
    lane: Lane
    _unit: Handing | None = attrs.field(default=None, eq=False, repr=False, alias="_unit")

    def barrier(self) -> Awaitable[None]:
        """Wait until every block and lane of this task has come here as often."""
        return self._handing().barrier()

    def notify(self, array: Array, index: Index, amount: int = 1) -> None:
        """Add ``amount`` atomically to an element of a writable integer argument."""
        self._handing().notify(array, index, amount)

    def wait(self, array: Array, index: Index, at_least: int = 1) -> Awaitable[None]:
        """Wait, keeping the core, until an element of an integer argument is ``at_least`` this."""
        return self._handing().wait(array, index, at_least)

    def push(self, lane: Lane, tile: object, slots: int = 2) -> Awaitable[None]:
        """Send a copy of ``tile`` to another lane of this block. Waits while ``slots`` are full."""
        return self._handing().push(lane, tile, slots)

    def pop(self, lane: Lane) -> Awaitable[Any]:
        """Wait for the next tile that ``lane`` pushes to this lane, and return it."""
        return self._handing().pop(lane)

    def _handing(self) -> Handing:
        if self._unit is None:
            raise TypeError("only a kernel that is an `async def` can wait, notify or use a pipe")
        return self._unit


@attrs.frozen
class MixedKernels:
    """One kernel for each lane that a task uses."""

    aic: Function | None = None
    aiv0: Function | None = None
    aiv1: Function | None = None


@attrs.frozen
class Callback:
    """A user's function, which is given ``block`` only if it asks for it."""

    function: Function
    takes_block: bool

    @classmethod
    def of(cls, function: Function) -> "Callback":
        try:
            block = inspect.signature(function).parameters.get("block")
        except (TypeError, ValueError):  # some built-ins have no signature
            block = None
        return cls(function, block is not None and block.kind is block.KEYWORD_ONLY)

    def call(
        self,
        arguments: Iterable[object],
        index: int,
        count: int,
        lane: Lane,
        unit: Handing | None = None,
    ) -> Any:
        if self.takes_block:
            return self.function(*arguments, block=Block(index, count, lane, unit))
        return self.function(*arguments)


@attrs.frozen
class Kernel:
    """A kernel as the runtime sees it. One from a program file has only a name."""

    name: str
    body: Callback | None = None
    cost: int | Callback | None = None
    footprint: Callback | None = None
    atomic: tuple[int, ...] = ()
    number: int | None = None  # its id, in a C++ orchestration
    is_async: bool = False
    registered_for: Registration | None = None  # where its target lists every kernel
    source: Any = None  # what the runner of C++ kernels knows it by

    def misfits(self, lane: Lane) -> bool:
        """Whether the device would have no code for it on this lane."""
        return self.registered_for is not None and not lane.startswith(self.registered_for)


@overload
def kernel(function: F, /) -> F: ...
@overload
def kernel(
    *,
    name: str | None = None,
    cost: float | Function | None = None,
    footprint: Function | None = None,
    atomic: Iterable[int] = (),
) -> Callable[[F], F]: ...
def kernel(
    function: F | None = None,
    /,
    *,
    name: str | None = None,
    cost: float | Function | None = None,
    footprint: Function | None = None,
    atomic: Iterable[int] = (),
) -> F | Callable[[F], F]:
    """Declare more about a kernel than a plain function says.

    Args:
        name: what logs and reports call it.
        cost: its duration in virtual ns, or a function that returns one.
        footprint: returns ``{argument index: a view or a list of views}``, the parts that the
            kernel really touches. Arguments that it leaves out count whole.
        atomic: the indexes of the arguments that it updates atomically.

    ``cost`` and ``footprint`` are called like the kernel, with ``Tensor``s in place of arrays.
    """
    if footprint is not None and not callable(footprint):
        raise misuse(f"footprint must be a function, not {kind_of(footprint)}")
    try:
        duration = Callback.of(cost) if callable(cost) else None if cost is None else as_cost(cost)
    except ValueError as error:
        raise misuse(str(error)) from None
    indexes = whole_numbers(atomic, "atomic")

    def declare(function: F) -> F:
        # A wrapper, so that one function can be declared twice in different ways.
        @functools.wraps(function)
        def declared(*args: object, **kwargs: object) -> object:
            return function(*args, **kwargs)

        plain = as_kernel(function)
        touches = Callback.of(footprint) if footprint else None
        setattr(
            declared,
            _DECLARED,
            attrs.evolve(
                plain,
                name=name or plain.name,
                body=None,
                cost=duration,
                footprint=touches,
                atomic=indexes,
            ),
        )
        return cast(F, declared)

    return declare if function is None else declare(function)


def as_kernel(function: Function) -> Kernel:
    if not callable(function):
        raise misuse(f"a kernel is a function, not {kind_of(function)}")
    inner = function.func if isinstance(function, functools.partial) else function
    name = str(getattr(inner, "__name__", type(inner).__name__))
    if inspect.isgeneratorfunction(inner) or inspect.isasyncgenfunction(inner):
        raise misuse(f"the kernel {name} must be a plain function or an async one, not a generator")
    is_async = any(map(inspect.iscoroutinefunction, (inner, type(inner).__call__)))
    declared: Kernel = getattr(inner, _DECLARED, None) or Kernel(name, is_async=is_async)
    return attrs.evolve(declared, body=Callback.of(function))


def as_cost(value: Any) -> int:
    if not isinstance(value, numbers.Real) or not 0 <= float(value) < 2**63:
        raise ValueError(f"a cost is a number of nanoseconds, 0 or more, not {value!r}")
    return round(float(value))
