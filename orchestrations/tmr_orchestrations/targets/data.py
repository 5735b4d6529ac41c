"""A folder of ``.pt`` and ``.npy`` files, each named after the argument whose values it has.

Only tensors are loaded. A file that holds pickled code is refused, and that code never runs.
"""

import difflib
import importlib
import math
import re
import zipfile
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from tmr_orchestrations.targets.options import UsageError
from tmr_runtime.base.wording import kind_of, listed
from tmr_runtime.formats.files import PathLike
from tmr_runtime.formats.manifest import read_npy
from tmr_runtime.memory.externals import TensorSpec
from tmr_runtime.tensors.dtypes import Array, DType, as_dtype


def plain_name(name: str) -> str:
    """Without the suffix that PyPTO gives some of its names."""
    return re.sub(r"__ssa_v\d+$", "", name)


def dtype_of(tensor: Any) -> DType:
    """Of an array or a torch tensor."""
    return as_dtype(str(tensor.dtype).removeprefix("torch.").removesuffix("_x2"))


def from_torch(tensor: Any) -> Array:
    """By its bytes, as NumPy lacks some of torch's types."""
    flat = tensor.detach().contiguous().reshape(-1).view(importlib.import_module("torch").uint8)
    array: Array = flat.numpy().view(dtype_of(tensor)).reshape(tuple(tensor.shape))
    return array


def as_array(tensor: Any) -> Array:
    """Of an array or a torch tensor."""
    return np.atleast_1d(tensor if isinstance(tensor, np.ndarray) else from_torch(tensor))


def like(array: Array, tensor: Any) -> Any:
    """A copy of ``array``, of the same kind as this array or torch tensor."""
    array = array.reshape(tuple(tensor.shape))
    return array.copy() if isinstance(tensor, np.ndarray) else to_torch(array, tensor.dtype)


def to_torch(array: Array, dtype: Any) -> Any:
    flat = importlib.import_module("torch").from_numpy(array.reshape(-1).view(np.uint8).copy())
    return flat.view(dtype).reshape(array.shape)


class Data:
    """Its methods raise ``UsageError``, with the file and the cause."""

    def __init__(self, folder: PathLike | None) -> None:
        self._folder, self.files = folder, dict[str, Path]()
        for path in sorted(Path(folder).glob("[!.]*")) if folder else ():
            if path.suffix.lower() not in (".pt", ".npy"):
                continue
            if (other := self.files.setdefault(plain_name(path.stem), path)) != path:
                raise UsageError(f"{other} and {path.name} are for one argument: remove one")

    def __contains__(self, name: str) -> bool:
        return plain_name(name) in self.files

    def array(self, name: str) -> Array:
        path = self.files[plain_name(name)]
        try:
            return _read_pt(path) if path.suffix.lower() == ".pt" else read_npy(path)
        except ValueError as error:
            raise UsageError(str(error)) from None

    def fitted(self, name: str, shape: Sequence[int], dtype: DType) -> Array:
        """It may have been saved flat, or in another type, if no integer changes by that."""
        array, path = self.array(name), self.files[plain_name(name)]
        if array.shape != tuple(shape) and (array.ndim > 1 or array.size != math.prod(shape)):
            raise UsageError(
                f"{path} has the shape {list(array.shape)}, and {name} has {list(shape)}"
            )
        if (
            array.dtype.type is np.void and array.itemsize == dtype.itemsize
        ):  # a saved bfloat16 or FP8
            array = array.view(dtype)
        if array.dtype != dtype:
            is_number = array.dtype.kind in "biuf" or array.dtype.name.startswith(
                ("bfloat", "float")
            )
            with np.errstate(all="ignore"):
                converted = array.astype(dtype) if is_number else None
            if converted is None or (dtype.kind in "biu" and (converted != array).any()):
                raise UsageError(
                    f"{path} holds {array.dtype} values that do not fit {name}, which is {dtype}"
                )
            array = converted
        return np.ascontiguousarray(array).reshape(shape)

    def filled(self, name: str, spec: TensorSpec) -> TensorSpec:
        if name not in self:
            return spec
        return attrs.evolve(
            spec, values=self.fitted(name, spec.shape, spec.dtype), is_default=False
        )

    def unused(self, arguments: Collection[str], is_one_of_many: bool) -> list[str]:
        """A line on the files that are for none of these. It refuses what looks like a slip."""
        names = list(map(plain_name, arguments))
        strays = {name: path for name, path in self.files.items() if name not in names}
        if is_one_of_many or not self._folder:
            return []
        if len(strays) == len(self.files):
            some = listed(names, most=12)
            raise UsageError(
                f"{self._folder} has no .pt or .npy named after an argument: those are {some}"
            )
        for name, path in strays.items():
            if like := difflib.get_close_matches(name, set(names) - set(self.files), 1, 0.85):
                raise UsageError(f"{path} is named after no argument: is it meant for {like[0]}?")
        files = listed([path.name for path in strays.values()])
        return [f"the data in {files}, as no argument has such a name"] if strays else []


def _read_pt(path: Path) -> Array:
    try:
        torch = importlib.import_module("torch")
    except ModuleNotFoundError:
        raise ValueError(f"{path} needs torch: install that, or save it as a .npy") from None
    try:
        saved = torch.load(path, "cpu", mmap=zipfile.is_zipfile(path), weights_only=True)
    except Exception as error:  # torch has no one class for a damaged file
        cause = getattr(error, "strerror", None) or "it is damaged, or holds more than a tensor"
        raise ValueError(f"{path} cannot be read: {cause}") from None
    if isinstance(saved, int | float):
        return np.array(saved)
    if not torch.is_tensor(saved):
        raise ValueError(f"{path} holds {kind_of(saved)}, and not one tensor")
    try:
        return from_torch(saved)
    except (ValueError, RuntimeError, TypeError):
        raise ValueError(f"{path} holds no plain tensor of numbers") from None
