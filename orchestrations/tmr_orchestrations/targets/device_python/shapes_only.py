"""A torch mode under which a large result is only a shape. Import it only once torch is loaded."""

import contextlib
import importlib
from collections.abc import Iterator
from typing import Any

torch: Any = importlib.import_module("torch")
_trees: Any = importlib.import_module("torch.utils._pytree")
_Mode: Any = importlib.import_module("torch.utils._python_dispatch").TorchDispatchMode
_FunctionMode: Any = torch.overrides.TorchFunctionMode
_TAKE_VALUES_OUT = "numpy", "tolist", "__array__", "__dlpack__"


@contextlib.contextmanager
def shapes_only(float_bytes: int, integer_bytes: int) -> Iterator["ShapesOnly"]:
    with ShapesOnly(float_bytes, integer_bytes) as mode, _KeepsHollowsIn(mode):
        yield mode


class _KeepsHollowsIn(_FunctionMode):  # type: ignore[misc]
    """Some methods read a tensor's memory without an operation, and would find stale bytes."""

    def __init__(self, mode: "ShapesOnly") -> None:
        super().__init__()
        self._mode = mode

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(function, "__name__", "")
        if name in _TAKE_VALUES_OUT and self._mode.lacks_values(args[0]):
            raise ValueError(f"{name} needs the values of a tensor that is too large to compute")
        return function(*args, **kwargs or {})


class ShapesOnly(_Mode):  # type: ignore[misc]
    """Tries each operation on the ``meta`` device first, and really runs it only if it is small."""

    def __init__(self, float_bytes: int, integer_bytes: int) -> None:
        super().__init__()
        self.has_dropped_values = False
        self._float_bytes, self._integer_bytes = float_bytes, integer_bytes
        # Real storage that a shape was written into. Keeping it stops its address being reused.
        self._spoilt: dict[int, Any] = {}

    def lacks_values(self, tensor: Any) -> bool:
        return bool(tensor.is_meta or tensor.untyped_storage().data_ptr() in self._spoilt)

    def __torch_dispatch__(self, operation: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if operation.is_view:
            return operation(*args, **kwargs)
        is_hollow = any(map(self.lacks_values, _tensors((args, kwargs))))
        try:
            shapes = self._on_meta(operation, args, kwargs)
        except Exception:  # its result's shape depends on values, or it has no meta form
            if is_hollow:
                raise
            return operation(*args, **kwargs)
        changed = _changed_by(operation, args, kwargs)
        if not is_hollow and (changed or not any(map(self._is_large, _tensors(shapes)))):
            return operation(*args, **kwargs)
        self.has_dropped_values = True
        for storage in (tensor.untyped_storage() for tensor in changed if not tensor.is_meta):
            self._spoilt[storage.data_ptr()] = storage
        return changed[0] if len(changed) == 1 and torch.is_tensor(shapes) else shapes

    def _on_meta(self, operation: Any, args: Any, kwargs: Any) -> Any:
        args, kwargs = _trees.tree_map_only(torch.Tensor, lambda t: t.to("meta"), (args, kwargs))
        if any(parameter.name == "device" for parameter in operation._schema.arguments):
            kwargs = kwargs | {"device": torch.device("meta")}
        return operation(*args, **kwargs | ({"generator": None} if "generator" in kwargs else {}))

    def _is_large(self, tensor: Any) -> bool:
        most = self._float_bytes if tensor.is_floating_point() else self._integer_bytes
        return bool(tensor.numel() * tensor.element_size() > most)


def _tensors(tree: Any) -> list[Any]:
    return [leaf for leaf in _trees.tree_leaves(tree) if torch.is_tensor(leaf)]


def _changed_by(operation: Any, args: Any, kwargs: Any) -> list[Any]:
    """The tensors that an operation writes in place."""
    parameters = operation._schema.arguments
    given = dict(zip((parameter.name for parameter in parameters), args, strict=False)) | kwargs
    written = [p.name for p in parameters if p.alias_info and p.alias_info.is_write]
    return _tensors([given.get(name) for name in written])
