"""What the text of a generated orchestration says of its arguments and its kernels."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from tmr_actors.native.kernel_building import KernelSource
from tmr_actors.native.source import Source
from tmr_runtime.tensors.dtypes import DType, as_dtype

_SUBMIT = r"rt_submit_\w*task\w*\(\s*(\w+),\s*(\w+)\s*\)"
_NAMED_SUBMIT = re.compile(
    rf"// (?:Task|Spmd) \w+: (\w+)\s(?:(?!// (?:Task|Spmd|Group) ).)*?{_SUBMIT}", re.DOTALL
)
_STEP = re.compile(
    r"Tensor[\s&]+(?!ext_)(?P<view>\w+)\s*=\s*(?P<base>\w+)\s*[.;]"
    r"|(?P<list>\w+)\.add_(?:input|output|inout|no_dep)\((?P<tensor>\w+)\)"
    r"|MixedKernels (?P<group>\w+)[\s=]*\{(?P<ids>[^}]*)\}"
    r"|rt_submit_\w*task\w*\(\s*(?P<kernels>\w+),\s*(?P<submitted>\w+)"
)
_SMALL_POINTER = re.compile(
    r"(\w+)\s*=[^;]*\bargs\[(\d+)\][^;]*;[^;]*\b(float[48]_e\dm\d)\w*\s*\*[^;]*\b\1->buffer"
)
_SMALL_FLOATS = {"float8_e5m2": "fp8e5m2", "float8_e8m0": "fp8e8m0", "float8_e4m3": "fp8e4m3fn"}


class Generated:
    """Its ``tensors`` and ``scalars`` are names, by index."""

    def __init__(self, path: Path, entry: str) -> None:
        self._path, source = path, Source(path)
        self._code = source.code
        tensors, scalars = source.argument_names(entry)
        self.tensors = {n: name[4:] for n, name in tensors.items() if name.startswith("ext_")}
        self.scalars = scalars if self.tensors else {}  # or else a person chose the names

    def uses(self, scalar: int) -> bool:
        """The JIT folds a scalar's value into the code, and may still declare it."""
        indexes = re.findall(r"\.\s*scalar\s*\(\s*(\w*)", self._code)
        if not self.tensors or not all(map(str.isdecimal, indexes)):
            return True
        reads = indexes.count(str(scalar))
        if name := self.scalars.get(scalar):  # whose declaration is a read and a mention
            reads += re.findall(rf"(\(void\)\s*)?\b{name}\b", self._code).count("") - 2
        return reads > 0

    def type_of(self, scalar: int) -> DType | None:
        """The type as which its bits are taken."""
        types = r"u?int\d+(?=_t)|bool|float|double"
        found = re.search(rf"from_u64<({types})(?:_t)?>\(\s*\w+\.scalar\({scalar}\)", self._code)
        return as_dtype({"float": "float32"}.get(found[1], found[1])) if found else None

    def kernel_names(self) -> dict[int, KernelSource | str]:
        """By id, from the comment before each submit of a single kernel."""
        found = _NAMED_SUBMIT.findall(self._path.read_text(encoding="utf-8", errors="replace"))
        return {int(number): name for name, number, _ in found if number.isdecimal()}

    def small_floats(self, kernels: Mapping[int, KernelSource | str]) -> dict[str, DType]:
        """The tensors that some kernel takes as floats of 8 or 4 bits."""
        types = {
            (number, int(index)): as_dtype(_SMALL_FLOATS.get(kind, "fp4e2m1"))
            for number, kernel in kernels.items()
            if isinstance(kernel, KernelSource)
            for _, index, kind in _SMALL_POINTER.findall(Source(kernel.path).code)
        }
        passed = self._passed() if types else ()
        return {name.removeprefix("ext_"): types[place] for place, name in passed if place in types}

    def _passed(self) -> Iterator[tuple[tuple[int, int], str]]:
        """Each kernel id and argument index, with the tensor that it gets a view of."""
        bases, lists, groups = dict[str, str](), dict[str, list[str]](), dict[str, str]()
        for step in _STEP.finditer(self._code):
            if step["view"]:
                bases[step["view"]] = bases.get(step["base"], step["base"])
            elif step["list"]:
                lists.setdefault(step["list"], []).append(bases.get(step["tensor"], step["tensor"]))
            elif step["group"]:
                groups[step["group"]] = step["ids"]
            else:
                ids = re.findall(r"\b\d+\b", groups.get(step["kernels"], step["kernels"]))
                for index, name in enumerate(lists.pop(step["submitted"], [])):
                    yield from (((int(number), index), name) for number in ids)
