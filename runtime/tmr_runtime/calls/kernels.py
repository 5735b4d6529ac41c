"""Kernels: plain functions over NumPy views, and what may be declared about them."""

import functools
import inspect
import numbers
from collections.abc import Callable, Iterable
from typing import Any, TypeVar, cast, overload

import attrs

from tmr_runtime.base.errors import misuse
from tmr_runtime.base.topology import Lane
from tmr_runtime.base.wording import kind_of
from tmr_runtime.tensors.tensor import whole_numbers

Function = Callable[..., Any]
F = TypeVar("F", bound=Function)

_DECLARED = "__tmr_kernel__"


@attrs.frozen
class Block:
    """What a kernel with a keyword-only parameter ``block`` is told about its place."""

    index: int
    count: int
    lane: Lane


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

    def call(self, arguments: Iterable[object], index: int, count: int, lane: Lane) -> Any:
        if self.takes_block:
            return self.function(*arguments, block=Block(index, count, lane))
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
        setattr(declared, _DECLARED, Kernel(name or plain.name, None, duration, touches, indexes))
        return cast(F, declared)

    return declare if function is None else declare(function)


def as_kernel(function: Function) -> Kernel:
    if not callable(function):
        raise misuse(f"a kernel is a function, not {kind_of(function)}")
    inner = function.func if isinstance(function, functools.partial) else function
    name = str(getattr(inner, "__name__", type(inner).__name__))
    lazy = inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction
    if any(test(inner) for test in lazy):
        raise misuse(f"the kernel {name} must be a plain function, not async or a generator")
    declared: Kernel = getattr(inner, _DECLARED, None) or Kernel(name)
    return attrs.evolve(declared, body=Callback.of(function))


def as_cost(value: Any) -> int:
    if not isinstance(value, numbers.Real) or not 0 <= float(value) < 2**63:
        raise ValueError(f"a cost is a number of nanoseconds, 0 or more, not {value!r}")
    return round(float(value))
