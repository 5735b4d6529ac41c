"""Torch modes that keep large tensors as shapes, and unknown values from a host."""

import importlib
import re
from collections.abc import Callable, Iterator
from typing import Any

from tmr_orchestrations.targets.device_python.chip_run import NotEmulated
from tmr_orchestrations.targets.device_python.inputs import storage_of

torch: Any = importlib.import_module("torch")
_Mode: Any = torch.overrides.TorchFunctionMode
_IN_PLACE = re.compile(r"[a-z]\w*_|__i(add|sub|mul|(true|floor)?div|mod|pow|and|x?or|.shift)__")
_ONLY_MOVE = "cpu", "share_memory_", "pin_memory"


class ShapesOnly(_Mode):  # type: ignore[misc]
    """Tries each call on the ``meta`` device first, and really makes it only if it is small."""

    def __init__(self, float_bytes: int, integer_bytes: int) -> None:
        super().__init__()
        self.has_dropped_values = False
        self._float_bytes, self._integer_bytes = float_bytes, integer_bytes
        self._spoilt: dict[int, Any] = {}  # real storage that a shape was written into, by its id

    def lacks_values(self, tensor: Any) -> bool:
        return bool(tensor.is_meta or id(tensor.untyped_storage()) in self._spoilt)

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name = kwargs or {}, getattr(function, "__name__", "")
        is_hollow = any(map(self.lacks_values, _tensors([args, kwargs])))
        if name in _ONLY_MOVE and is_hollow:
            return args[0]
        changed = list(_tensors(kwargs.get("out")))
        if name == "__setitem__" or _IN_PLACE.fullmatch(name):
            changed = list(_tensors(args[:1] or kwargs.get("tensor")))
        if changed and not is_hollow:
            return function(*args, **kwargs)
        shapes_in = _mapped(_on_meta, [args, kwargs])
        try:
            with torch.device("meta"):
                shapes = function(*shapes_in[0], **shapes_in[1])
        except Exception:  # its result depends on values, or it has no meta form
            if is_hollow:
                raise
            return function(*args, **kwargs)
        given = [tensor.untyped_storage() for tensor in _tensors(shapes_in)]
        new = [t for t in _tensors(shapes) if not any(t.untyped_storage() is s for s in given)]
        if not (changed or (new and is_hollow) or any(map(self._is_large, new))):
            return function(*_mapped(_unmoved, args) if is_hollow else args, **kwargs)
        self.has_dropped_values = True
        for storage in (tensor.untyped_storage() for tensor in changed if not tensor.is_meta):
            self._spoilt[id(storage)] = storage
        return changed[0] if len(changed) == 1 and torch.is_tensor(shapes) else shapes

    def _is_large(self, tensor: Any) -> bool:
        most = self._float_bytes if tensor.is_floating_point() else self._integer_bytes
        return bool(tensor.numel() * tensor.element_size() > most)


def _is_device(value: Any) -> bool:
    return isinstance(value, torch.device) or (isinstance(value, str) and value == "cpu")


def _on_meta(value: Any) -> Any:
    if torch.is_tensor(value):
        return torch.empty_strided(value.shape, value.stride(), dtype=value.dtype, device="meta")
    if isinstance(value, torch.Generator):
        return None
    return torch.device("meta") if _is_device(value) else value


def _unmoved(value: Any) -> Any:
    return torch.device("meta") if _is_device(value) else value


def _mapped(change: Callable[[Any], Any], tree: Any) -> Any:
    if type(tree) in (list, tuple):
        return type(tree)(_mapped(change, item) for item in tree)
    if isinstance(tree, dict):
        return {key: _mapped(change, item) for key, item in tree.items()}
    return change(tree)


def _tensors(tree: Any) -> Iterator[Any]:
    if isinstance(tree, list | tuple | dict):
        for item in tree.values() if isinstance(tree, dict) else tree:
            yield from _tensors(item)
    elif torch.is_tensor(tree):
        yield tree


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
