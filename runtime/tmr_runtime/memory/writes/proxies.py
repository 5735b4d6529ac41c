"""What a kernel gets in place of a lent array. It acts as the array, and tells the loan of writes.

It is not a subclass of ``ndarray``, because NumPy and other libraries write to those without
notice. Nothing can reach this one's memory but through one of its methods. If compiled code
needs a real array, an error is raised, and the kernel must be called again with one.
"""

import functools
import opcode
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tmr_runtime.memory.writes.loans import Loan
from tmr_runtime.tensors.dtypes import Array

_REFUSALS = TypeError, AttributeError, ValueError, NotImplementedError, RecursionError

# Attributes, methods and NumPy functions that write nothing, and give away no address.
_HARMLESS = frozenset(
    "shape dtype ndim size strides itemsize nbytes flags T mT real imag "  # noqa: SIM905
    "reshape ravel transpose swapaxes moveaxis squeeze expand_dims view".split()
)
_ARITHMETIC = "add sub mul matmul truediv floordiv mod pow lshift rshift and or xor"
_READING = (
    "lt le eq ne gt ge neg pos abs invert divmod rdivmod bool int float complex index "
    "len contains str repr format copy deepcopy"
)


class Proxy:
    # numpy.random reads an array's flags from its ``out`` unchecked. The unused slots give zeros.
    __slots__ = ("_array", "_loan", *(f"_unused{number}" for number in range(12)))
    _array: Array
    _loan: Loan
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, array: Array, loan: Loan) -> None:
        object.__setattr__(self, "_array", array)
        object.__setattr__(self, "_loan", loan)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return np.ndarray

    def __getattr__(self, name: str) -> Any:
        if name in ("__array_struct__", "__array_interface__"):  # so that NumPy calls __array__
            raise AttributeError(name)
        value = getattr(self._array, name)
        if callable(value) and not name.startswith("_"):
            return functools.partial(_call, getattr(np.ndarray, name), self)
        if name not in _HARMLESS:
            self._loan.call_in()
        return _wrapped(value, [self])

    def __setattr__(self, name: str, value: Any) -> None:
        self._loan.call_in()
        setattr(self._array, name, _plain(value, []))

    def __getitem__(self, index: Any) -> Any:
        _refuse_compiled_code(self._loan)
        return _wrapped(self._array[_plain(index, [])], [self])

    def __setitem__(self, index: Any, value: Any) -> None:
        _refuse_compiled_code(self._loan)
        index, value = _plain((index, value), [])
        self._loan.keep(self._array, index)
        self._array[index] = value

    def __iter__(self) -> Iterator[Any]:
        return (_wrapped(item, [self]) for item in self._array)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self._array.copy().__reduce_ex__(protocol)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        array = np.array(self._array, dtype, copy=copy)
        is_only_read = _instruction(1) in ("STORE_SUBSCR", "STORE_SLICE")  # ``other[...] = self``
        if np.may_share_memory(array, self._array) and not is_only_read:
            self._loan.call_in()
        return array

    def __array_function__(self, function: Any, _: Any, args: Any, options: Any) -> Any:
        return _call(function, *args, **options)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        given: list[Proxy] = []
        plain_args, plain_options = _plain((args, options), given)
        for out in options.get("out", ()):
            if type(out) is Proxy:
                out._loan.keep(out._array)
        if method == "at" and type(args[0]) is Proxy:
            args[0]._loan.keep(*plain_args[:2])
        return _wrapped(getattr(ufunc, method)(*plain_args, **plain_options), given)


def may_be_refusal(error: BaseException | None) -> bool:
    """Whether it, or an error that it wraps, is of a kind that code raises for want of an array."""
    while error and not isinstance(error, _REFUSALS):
        error = error.__context__
    return error is not None


def _instruction(depth: int) -> str:
    """What the Python code so many calls above the caller is doing."""
    frame = sys._getframe(depth + 1)
    return opcode.opname[frame.f_code.co_code[frame.f_lasti]]


def _refuse_compiled_code(loan: Loan) -> None:
    """It would treat a proxy as a list, whose items are no views."""
    if "CALL" in _instruction(2):
        loan.is_refused = True  # the kernel may catch the error
        raise TypeError("a proxy for an array was taken for a sequence")


def _call(function: Any, /, *args: Any, **options: Any) -> Any:
    """Any array that it is given may be written, but no memory beside that."""
    given: list[Proxy] = []
    args, options = _plain((args, options), given)
    for proxy in () if function.__name__ in _HARMLESS else given:
        proxy._loan.keep(proxy._array)
    return _wrapped(function(*args, **options), given)


def _operator(name: str, *, writes: bool) -> Callable[..., Any]:
    def operate(self: Proxy, *args: Any) -> Any:
        if writes:
            self._loan.keep(self._array)
        return _wrapped(getattr(self._array, name)(*_plain(args, [])), [self])

    return operate


def _plain(value: Any, found: list[Proxy]) -> Any:
    """``value`` with an array for each proxy in it. Those are added to ``found``."""
    if type(value) is Proxy:
        found.append(value)
        return value._array
    if type(value) in (tuple, list):
        return type(value)([_plain(item, found) for item in value])
    if type(value) is dict:
        return {key: _plain(item, found) for key, item in value.items()}
    return value


def _wrapped(result: Any, given: list[Proxy]) -> Any:
    """``result`` with a proxy for each view that it has of the ``given`` ones' memory."""
    if type(result) in (tuple, list):
        return type(result)([_wrapped(item, given) for item in result])
    for proxy in given if issubclass(type(result), np.ndarray) else ():
        if result is proxy._array:
            return proxy
        if np.may_share_memory(result, proxy._array):
            if type(result) is np.ndarray and result.dtype == proxy._array.dtype:
                return Proxy(result, proxy._loan)
            proxy._loan.call_in()
    return result


for _name in _ARITHMETIC.split():
    setattr(Proxy, f"__i{_name}__", _operator(f"__i{_name}__", writes=True))
for _name in [*_READING.split(), *(r + name for name in _ARITHMETIC.split() for r in ("", "r"))]:
    setattr(Proxy, f"__{_name}__", _operator(f"__{_name}__", writes=False))
