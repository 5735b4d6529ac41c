"""Calls the user's function for a run's inputs, so that weights cost no memory and runs repeat."""

import importlib.util
import itertools
import math
import random
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import attrs
import numpy as np

from tmr_orchestrations.targets.data import Data, dtype_of, from_torch, like
from tmr_orchestrations.targets.device_python.chip_run import Unusable
from tmr_runtime.memory.externals import TensorSpec
from tmr_runtime.tensors.dtypes import DType

T = TypeVar("T")

# Larger tensors keep only their shapes. Integers get more, as tables steer an orchestration.
FLOAT_BYTES, INTEGER_BYTES = 1 << 20, 16 << 20
_SECOND_TRY = 256
_RNG = np.random.default_rng
TOO_LARGE = "the tensor is large, or made from one that is, so only its shape was kept"


class Inputs:
    """Makes the inputs, and then tells which of their values are real."""

    def __init__(self, most_bytes: int = 0) -> None:
        self.is_whole = False  # they total no more than ``most_bytes``, so all have values
        self._most_bytes = most_bytes
        self._mode: Any = None
        self._kept: dict[int, tuple[Any, TensorSpec]] = {}  # by storage

    def keep(self, tensor: T, spec: TensorSpec) -> T:
        """Its views are to be as ``spec`` is: known however large, or unknown for its reason."""
        self._kept[storage_of(tensor)] = tensor, spec
        return tensor

    def from_file(self, data: Data, name: str, tensor: Any) -> Any:
        """The user's own values, in place of this array or torch tensor."""
        array = data.fitted(name, tuple(tensor.shape), dtype_of(tensor))
        return self.keep(like(array, tensor), TensorSpec(array.shape, array.dtype, array))

    def generate_all(
        self, make: Callable[[], T], file: Path, values_in: Callable[[T], Iterable[Any]]
    ) -> T:
        """The same as ``generate``, but with every value if the shapes show that there is room."""
        made = self.generate(make, file)
        tensors = (value for value in values_in(made) if getattr(value, "ndim", 0))
        self.is_whole = sum(tensor.nbytes for tensor in tensors) <= self._most_bytes
        if self.is_whole and self._mode and self._mode.has_dropped_values:
            self._mode = None
            _seed()
            return make()
        return made

    def generate(self, make: Callable[[], T], file: Path) -> T:
        """``file`` is where ``make`` is written."""
        import_torch_and_seed(file)
        if "torch" not in sys.modules:
            return make()
        shapes_only = importlib.import_module(f"{__package__}.torch_modes").ShapesOnly
        try:
            with shapes_only(FLOAT_BYTES, INTEGER_BYTES) as self._mode:
                return make()
        except Exception:
            if not self._mode.has_dropped_values:
                raise
        _seed()  # it may have needed a value that was dropped
        with shapes_only(_SECOND_TRY * FLOAT_BYTES, _SECOND_TRY * FLOAT_BYTES) as self._mode:
            return make()

    def spec(self, name: str, tensor: Any) -> TensorSpec:
        if isinstance(tensor, TensorSpec):
            return tensor
        try:
            dtype = dtype_of(tensor)
        except (AttributeError, ValueError):
            kind = getattr(tensor, "dtype", type(tensor).__name__)
            raise Unusable(
                f"the tensor {name} is of a type that cannot be passed, {kind}"
            ) from None
        shape = tuple(map(int, tensor.shape)) or (1,)
        _, whole = self._kept.get(storage_of(tensor), (None, None))
        if whole and whole.values is None:
            return attrs.evolve(whole, shape=shape, dtype=dtype)
        is_torch = not isinstance(tensor, np.ndarray)
        is_hollow = is_torch and (
            tensor.is_meta or (self._mode and self._mode.lacks_values(tensor))
        )
        if is_hollow or not (whole or self.is_whole or is_small(shape, dtype)):
            return TensorSpec(shape, dtype, None, TOO_LARGE)
        values = from_torch(tensor) if is_torch else np.ascontiguousarray(tensor)
        return TensorSpec(shape, dtype, values.reshape(-1).view(dtype))


def is_small(shape: Sequence[int], dtype: DType) -> bool:
    most = INTEGER_BYTES if dtype.kind in "biu" else FLOAT_BYTES
    return math.prod(shape) * dtype.itemsize <= most


def storage_of(tensor: Any) -> int:
    """The same for all views of one tensor."""
    if hasattr(tensor, "untyped_storage"):
        return id(tensor.untyped_storage())  # torch keeps that one object while the storage lasts
    while isinstance(tensor, np.ndarray) and isinstance(tensor.base, np.ndarray):
        tensor = tensor.base
    return id(tensor)


def import_torch_and_seed(file: Path) -> None:
    """It is imported if ``file`` does so anywhere, perhaps only inside a function."""
    imports_torch = file.exists() and re.search(rb"\b(import|from) torch\b", file.read_bytes())
    if imports_torch and importlib.util.find_spec("torch"):
        importlib.import_module("torch")
    _seed()


def _seed() -> None:
    random.seed(0)
    np.random.seed(0)
    seeds = itertools.count()
    vars(np.random)["default_rng"] = lambda seed=None: _RNG(next(seeds) if seed is None else seed)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(0)
        torch.use_deterministic_algorithms(True, warn_only=True)  # which fills torch.empty too
