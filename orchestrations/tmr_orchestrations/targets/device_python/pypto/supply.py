"""Finds the values and dynamic sizes of parameters. It invents none, and notes what is lacking."""

import importlib.util
import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from tmr_orchestrations.targets.data import Data, plain_name
from tmr_orchestrations.targets.device_python.chip_run import Given, Unusable
from tmr_orchestrations.targets.device_python.inputs import TOO_LARGE, is_small
from tmr_orchestrations.targets.device_python.pypto.parameters import Parameter
from tmr_runtime.base.wording import listed
from tmr_runtime.memory.externals import TensorSpec
from tmr_runtime.tensors.dtypes import Array, DType, as_dtype, exactly
from tmr_runtime.tensors.tensor import check_shape


class Supply:
    """The user's options come first, then the folder's ``golden.py``, and then its ``data/in``."""

    def __init__(self, given: Given) -> None:
        self.given = given
        self.assumed: dict[str, float] = {}  # those that were for scalars and sizes
        self.names: list[str] = []  # of all the parameters so far
        self._lacking: dict[str, str] = {}  # words for each, by the name that --assume takes
        self._tables: list[str] = []

    def open(
        self, homes: list[Path], parameters: Iterable[Parameter], golden: dict[str, Any]
    ) -> None:
        """Go on to one program's parameters. Its saved data is in the first home that has any."""
        folder = next((home for home in homes if (home / "data").is_dir()), homes[0])
        self._golden, self._sizes = golden, dict[str, int]()
        self._saved, self._results = (Data(folder / "data" / way) for way in ("in", "out"))
        self._why = "the folder holds no values for it"
        if not importlib.util.find_spec("torch"):
            for data in self._saved, self._results:
                data.files = {n: path for n, path in data.files.items() if path.suffix != ".pt"}
            self._why += ", or none that can be read without torch"
        for parameter in parameters:
            self.names.append(parameter.name)
            self._learn_sizes(parameter)

    def tensors(self, parameters: Sequence[Parameter]) -> dict[str, TensorSpec]:
        """All of one program's. Large saved ones are read only if there is room for them all."""
        specs = {plain_name(each.name): self.tensor(each) for each in parameters}
        if sum(spec.nbytes for spec in specs.values()) > self.given.most_compared:
            return specs
        large = (name for name, spec in specs.items() if spec.why_unknown == TOO_LARGE)
        return specs | {name: self._saved.filled(name, specs[name]) for name in large}

    def tensor(self, parameter: Parameter) -> TensorSpec:
        assert parameter.dtype is not None
        name, shape, dtype = plain_name(parameter.name), self._shape(parameter), parameter.dtype
        spec = TensorSpec(shape, dtype, None, self._why, is_input=not parameter.is_output)
        if 0 in shape and self._lacking:
            return spec
        if name in self.given.data:
            return self.given.data.filled(name, spec)
        if name in self.given.assumed and name in self._golden:  # so that results can be compared
            return TensorSpec(shape, dtype, exactly(self.given.assumed[name], dtype))
        if name in self.given.assumed:  # which stands for what is unknown
            return spec
        if isinstance(own := self._golden.get(name), TensorSpec):
            return own
        if name in self._saved:
            large = TensorSpec(shape, dtype, None, TOO_LARGE)
            return self._saved.filled(name, spec) if is_small(shape, dtype) else large
        if dtype.kind in "biu" and spec.is_input:
            self._tables.append(name)
        return spec

    def scalar(self, name: str, dtype: DType | None, is_used: bool) -> Array | int:
        """One element, or else the word that the folder's golden gives."""
        name = plain_name(name)
        if name in self.given.assumed:
            value = self.assumed[name] = self.given.assumed[name]
        elif name in self._golden and name not in self.given.data:
            return int(self._golden[name])
        elif data := next((data for data in (self.given.data, self._saved) if name in data), None):
            value = data.fitted(name, (), dtype or data.array(name).dtype).item()
        else:
            self._lacking |= {name: f"the scalar {name}"} if is_used else {}
            value = 0  # which is never used
        dtype = dtype or as_dtype("float32" if isinstance(value, float) else "int64")
        try:
            return exactly(value, dtype)
        except ValueError:
            raise Unusable(f"{name} is {dtype}, so it cannot be assumed to be {value}") from None

    def size(self, words: str, names: list[str], recorded: int | None) -> int:
        """The first of ``names`` is the one to ask for, if the folder has not ``recorded`` it."""
        for name in filter(self.given.assumed.__contains__, names):
            if type(size := self.given.assumed[name]) is not int or size < 1:
                raise Unusable(f"{words} must be a whole number above 0, not {size}")
            self.assumed[name] = size
            return size
        if not recorded:
            self._lacking.setdefault(names[0], words)
        return recorded or 0

    def refuse_if_lacking(self) -> None:
        if not self._lacking:
            return
        options = " ".join(f"--assume {shlex.quote(f'{name}=VALUE')}" for name in self._lacking)
        text = f"nothing gives {listed(list(self._lacking.values()), most=100)}: pass {options}"
        if list(self._lacking) != ["world_size"]:
            text += "; or save arguments as NAME.pt or NAME.npy, and pass --data FOLDER"
        if tables := ", ".join(dict.fromkeys(self._tables)):
            text += f". These integer inputs have no values either, and may matter: {tables}"
        raise Unusable(text)

    def _learn_sizes(self, parameter: Parameter) -> None:
        """A pure output's file gives its shape, and no more."""
        name, shape = plain_name(parameter.name), parameter.shape or ()
        files = (data for data in (self.given.data, self._saved, self._results) if name in data)
        if any(isinstance(size, str) for size in shape) and (data := next(files, None)):
            if len(saved := data.array(name).shape) < min(2, len(shape)):  # it was saved flat
                return
            if len(saved) != len(shape) or any(
                a != b for a, b in zip(shape, saved, strict=True) if isinstance(a, int)
            ):
                described = ", ".join(str(size or "?") for size in shape)
                raise Unusable(
                    f"{data.files[name]} has the shape {list(saved)}, and {name} has [{described}]"
                )
            for axis, size in enumerate(shape):
                self._sizes[f"{name}.{axis}"] = saved[axis]
                if size and isinstance(size, str):
                    self._sizes.setdefault(size, saved[axis])

    def _shape(self, parameter: Parameter) -> tuple[int, ...]:
        name, sizes = plain_name(parameter.name), []
        for axis, size in enumerate(parameter.shape or (1,)):
            if isinstance(size, str):
                own, words = f"{name}.{axis}", f"the dynamic size of axis {axis} of {name}"
                known = self._sizes.get(own) or self._sizes.get(size)
                size = self.size(words, [size, own] if size else [own], known)
            sizes.append(size)
        try:
            check_shape(tuple(size or 1 for size in sizes))
        except ValueError as error:
            raise Unusable(f"{parameter.file}: {name}: {error}") from None
        return tuple(sizes)
