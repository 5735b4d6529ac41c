"""Calls the user's function for a run's inputs, so that weights cost no memory and runs repeat."""

import importlib.util
import itertools
import random
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from tmr_orchestrations.targets.device_python.chip_run import Unusable
from tmr_runtime.memory.sparse import TensorSpec
from tmr_runtime.tensors.dtypes import as_dtype

T = TypeVar("T")

# Larger tensors keep only their shapes. Integers get more, as tables steer an orchestration.
FLOAT_BYTES, INTEGER_BYTES = 1 << 20, 16 << 20
_SECOND_TRY = 256
_RNG = np.random.default_rng
_TOO_LARGE = "the tensor is large, or made from one that is, so only its shape was kept"


class Inputs:
    """Makes the inputs, and then tells which of their values are real."""

    def __init__(self) -> None:
        self._mode: Any = None

    def generate(self, make: Callable[[], T], file: Path) -> T:
        """``file`` is where ``make`` is written."""
        imports_torch = file.exists() and re.search(rb"\b(import|from) torch\b", file.read_bytes())
        if imports_torch and importlib.util.find_spec("torch"):  # perhaps only inside ``make``
            importlib.import_module("torch")
        _seed()
        if "torch" not in sys.modules:
            return make()
        shapes_only = importlib.import_module(f"{__package__}.shapes_only").shapes_only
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
            dtype = as_dtype(str(tensor.dtype).removeprefix("torch.").removesuffix("_x2"))
        except (AttributeError, ValueError):
            kind = getattr(tensor, "dtype", type(tensor).__name__)
            raise Unusable(
                f"the tensor {name} is of a type that cannot be passed, {kind}"
            ) from None
        shape = tuple(map(int, tensor.shape)) or (1,)
        size = int(np.prod(shape, dtype=object)) * dtype.itemsize
        is_torch = not isinstance(tensor, np.ndarray)
        is_hollow = is_torch and (
            tensor.is_meta or (self._mode and self._mode.lacks_values(tensor))
        )
        if is_hollow or size > (INTEGER_BYTES if dtype.kind in "biu" else FLOAT_BYTES):
            return TensorSpec(shape, dtype, None, _TOO_LARGE)
        if is_torch:  # by its bytes, as NumPy lacks some of torch's types
            flat = tensor.detach().contiguous().reshape(-1)
            tensor = flat.view(sys.modules["torch"].uint8).numpy()
        return TensorSpec(shape, dtype, np.ascontiguousarray(tensor).reshape(-1).view(dtype))


def _seed() -> None:
    random.seed(0)
    np.random.seed(0)
    seeds = itertools.count()
    vars(np.random)["default_rng"] = lambda seed=None: _RNG(next(seeds) if seed is None else seed)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(0)
        torch.use_deterministic_algorithms(True, warn_only=True)  # which fills torch.empty too
