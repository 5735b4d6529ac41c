"""A torch mode that stops a host from using a value that nobody knows. It needs torch."""

import importlib
from collections.abc import Callable
from typing import Any

from tmr_orchestrations.targets.device_python.chip_run import NotEmulated
from tmr_orchestrations.targets.device_python.inputs import storage_of

torch: Any = importlib.import_module("torch")
_Mode: Any = torch.overrides.TorchFunctionMode
_TAKE_VALUES_OUT = "item tolist numpy __array__ __bool__ __int__ __index__ __float__".split()  # noqa: SIM905


class KnownReadsOnly(_Mode):  # type: ignore[misc]
    """``why_unknown`` gives words for a tensor whose values are not known, and else ``None``."""

    def __init__(self, why_unknown: Callable[[Any], str | None]) -> None:
        super().__init__()
        self._why_unknown = why_unknown
        self._derived: dict[int, tuple[Any, str]] = {}  # by storage, which the tensor keeps alive

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        given = [*args, *(kwargs or {}).values()]
        given += [item for each in given if isinstance(each, list | tuple) for item in each]
        tensors = list(filter(torch.is_tensor, given))
        why = next(filter(None, map(self._why, tensors)), None)
        if why and getattr(function, "__name__", "") in _TAKE_VALUES_OUT:
            raise NotEmulated(f"the host reads {why}")
        result = function(*args, **kwargs or {})
        if why and torch.is_tensor(result) and storage_of(result) not in map(storage_of, tensors):
            self._derived[storage_of(result)] = result, why
        return result

    def _why(self, tensor: Any) -> str | None:
        return self._derived.get(storage_of(tensor), (None, self._why_unknown(tensor)))[1]
