"""Stand-ins for the Python packages of simpler and PyPTO, with just what describing a run needs.

Any other name in those packages can be imported, and fails only if it is used. The user's own
``simpler_setup.goldens`` stay as they are.
"""

import copy
import enum
import importlib.abc
import importlib.util
import os
import sys
import types
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import attrs
import numpy as np

from tmr_actors.cpp.orchestration.tasks import as_word
from tmr_actors.programs.protocol import Tolerance
from tmr_orchestrations.targets.data import as_array
from tmr_orchestrations.targets.device_python.chip_run import NotEmulated
from tmr_orchestrations.verification import compare_arrays
from tmr_runtime.tensors.dtypes import DType, as_dtype

_PACKAGES = "simpler", "simpler_setup", "_task_interface"
_TYPES = "FLOAT32 FLOAT16 INT32 INT16 INT8 UINT8 BFLOAT16 INT64 UINT64 UINT16 UINT32 BOOL"

ArgDirection = enum.IntEnum("ArgDirection", "SCALAR IN OUT INOUT", start=0)
TensorArgType = enum.IntEnum("TensorArgType", "INPUT OUTPUT INOUT OUTPUT_EXISTING NO_DEP", start=0)
SceneTestLevel = enum.IntEnum("SceneTestLevel", "CHIP NODE NETWORK1", start=2)
DataType = enum.IntEnum("DataType", f"{_TYPES} FP8E4M3FN FP8E8M0 FP4E2M1 FP8E5M2", start=0)  # type: ignore[misc]


class TensorArg(NamedTuple):
    name: str
    value: Any


class Scalar(NamedTuple):
    name: str
    value: Any


class AtAddress(NamedTuple):
    """A tensor in a chip's lasting memory."""

    address: int
    shape: tuple[int, ...]
    dtype: DType

    @classmethod
    def make(cls, data: int, shapes: Sequence[int], dtype: Any, **_: object) -> "AtAddress":
        return cls(data, tuple(shapes), dtype_from(dtype))


class Typed(NamedTuple):
    """The bytes of one of the host's tensors, as another."""

    live: Any
    shape: tuple[int, ...]
    dtype: DType


def dtype_from(code: Any) -> DType:
    return as_dtype(DataType(getattr(code, "value", code)).name)


class CallConfig(types.SimpleNamespace):
    """Only its ring sizes matter here."""

    def __init__(self, **fields: Any) -> None:
        super().__init__(**{"runtime_env": types.SimpleNamespace()} | fields)

    def __getattr__(self, name: str) -> int:
        if name.startswith("_"):
            raise AttributeError(name)
        return 0


class _Binary(bytes):
    """Stands for compiled code, and has the table that a scene would give for its source."""

    table: dict[str, Any]

    @classmethod
    def of(cls, source: Any, **table: Any) -> "_Binary":
        binary = cls(b"\0")
        binary.table = {"source": str(Path(source).resolve()), **table}
        return binary


class KernelCompiler:
    project_root = Path(os.devnull)  # so that none of the runtime's own headers is ever found

    def __init__(self, *_: object, **__: object) -> None: ...

    def get_orchestration_include_dirs(self, *_: object) -> list[str]:
        return []

    def compile_incore(self, source_path: Any, core_type: str = "aiv", **more: Any) -> _Binary:
        folders = [str(f) for f in more.get("extra_include_dirs") or () if Path(f).is_dir()]
        return _Binary.of(source_path, core_type=core_type, extra_include_dirs=folders)

    def compile_orchestration(self, runtime_name: str, source_path: Any, **_: object) -> _Binary:
        return _Binary.of(source_path)


@attrs.frozen(eq=False)
class ChipCallable:
    orchestration: dict[str, Any]
    incores: list[dict[str, Any]]

    @classmethod
    def build(
        cls,
        signature: Sequence[Any],
        func_name: str,
        binary: _Binary,
        children: Sequence[tuple[int, _Binary]] = (),
        config_name: str = "",
    ) -> "ChipCallable":
        own = {"signature": signature, "function_name": func_name, "config_name": config_name}
        kernels = [kernel.table | {"func_id": number} for number, kernel in children]
        return cls(binary.table | own, kernels)


def scalar_word(value: Any) -> int:
    """simpler takes any NumPy scalar for an integer, unless it is a Python float as well."""
    is_truncated = isinstance(value, np.floating) and not isinstance(value, float)
    return as_word(int(value) if is_truncated else value)


class SceneTestCase:
    CALLABLE: Any = None
    CASES: Any = ()
    RTOL = ATOL = 1e-5
    SKIP_GOLDEN = False

    def compare_outputs(self, got: Any, wanted: Any, names: Sequence[str], params: Any) -> None:
        ours, theirs = (
            {name: as_array(getattr(args, name)) for name in names} for args in (got, wanted)
        )
        compare_arrays(theirs, Tolerance(self.RTOL, self.ATOL), True, ours)


def scene_test(level: int = 2, runtime: str | None = None, **_: object) -> Callable[[Any], Any]:
    def mark(scene: Any) -> Any:
        scene.tmr_level, scene.tmr_runtime = level, runtime
        table = getattr(scene, "CALLABLE", None) or {}
        for chip in table.get("callables", [table]):
            for part in chip.get("orchestration"), *(chip.get("incores") or ()):
                if isinstance(part, dict) and "source" in part:
                    # In place, since another scene may copy the table and rely on these paths.
                    part["source"] = str(_find(scene, part["source"]))
        return scene

    return mark


def _find(scene: type, source: str) -> Path:
    """Paths are relative to the file of the class, or of the class that it has them from."""
    files = [getattr(sys.modules[kind.__module__], "__file__", None) for kind in scene.__mro__]
    paths = [Path(file).parent / source for file in files if file]
    return next(filter(Path.exists, paths), paths[0])


class TaskArgsBuilder:
    """A scene's arguments, each of which is also an attribute."""

    def __init__(self, *specs: TensorArg | Scalar) -> None:
        self.specs: list[TensorArg | Scalar] = list(specs)

    def add_tensor(self, name: str, value: Any) -> None:
        self.specs.append(TensorArg(name, value))

    def add_scalar(self, name: str, value: Any) -> None:
        self.specs.append(Scalar(name, value))

    def tensor_names(self) -> list[str]:
        return [spec.name for spec in self.specs if isinstance(spec, TensorArg)]

    def clone(self) -> "TaskArgsBuilder":
        return TaskArgsBuilder(*copy.deepcopy(self.specs))

    def __getattr__(self, name: str) -> Any:
        for spec in vars(self).get("specs", ()):
            if spec.name == name:
                return spec.value
        raise AttributeError(f"the scene has no argument named {name!r}")


class TaskArgs:
    """The arguments of one chip's run."""

    def __init__(self) -> None:
        self.tensors: list[tuple[Any, Any]] = []  # each with how the run uses it
        self.scalars: list[Any] = []

    def add_tensor(self, tensor: Any, tag: Any = TensorArgType.INPUT) -> None:
        self.tensors.append((tensor, tag))

    def add_scalar(self, value: Any) -> None:
        self.scalars.append(value)

    def tensor_count(self) -> int:
        return len(self.tensors)

    def scalar_count(self) -> int:
        return len(self.scalars)

    def tensor(self, index: int) -> Any:
        given = self.tensors[index][0]
        return given.live if isinstance(given, Typed) else given

    def scalar(self, index: int) -> Any:
        return self.scalars[index]


def chip_arguments(given: TaskArgsBuilder, signature: Sequence[Any]) -> tuple[TaskArgs, list[str]]:
    """A scene's arguments as one chip's, and the names of those that it writes."""
    args, written = TaskArgs(), []
    directions = (way for way in signature if way != ArgDirection.SCALAR)
    for spec in given.specs:
        if isinstance(spec, Scalar):
            args.add_scalar(spec.value)
        elif next(directions, ArgDirection.INOUT) == ArgDirection.IN:
            args.add_tensor(spec.value)
        else:
            args.add_tensor(spec.value, TensorArgType.INOUT)
            written.append(spec.name)
    return args, written


_OFFERED: dict[str, Any] = {
    **{kind.__name__: kind for kind in (ArgDirection, TensorArgType, DataType, TensorArg, Scalar)},
    **{kind.__name__: kind for kind in (SceneTestCase, TaskArgsBuilder, TaskArgs)},
    **{kind.__name__: kind for kind in (CallConfig, KernelCompiler, ChipCallable)},
    "CoreCallable": types.SimpleNamespace(build=lambda signature, binary, **_: binary),
    "extract_text_section": lambda binary: binary,
    "ensure_pto_isa_root": lambda *_, **__: "",
    "scene_test": scene_test,
    "SceneTestLevel": SceneTestLevel,
    "scene_level": lambda _: lambda test: test,
    "ContinuousTensor": AtAddress,
    "make_tensor_arg": lambda *given: given[-1],
    "_submit_chip": lambda host, chip, args, config, rank=None: host.submit_next_level(
        chip, args, config, rank
    ),
    "CommBufferSpec": types.SimpleNamespace,
    "scalar_to_uint64": scalar_word,
    "_rehosted_ref": getattr,
    "_rehosted_ref_for": lambda _, tensor: tensor,
    "_rehosted_buffer_for": lambda _, tensor: tensor,
    "_build_l3_task_args": chip_arguments,
}


class _Absent(type):
    """Any other name is a class of this type, so that it can be subclassed or caught.

    What is worked out from it is absent too. Only a use that needs its value fails.
    """

    def _refuse(cls, *_: object, **__: object) -> NoReturn:
        raise NotEmulated(
            f"{cls.__name__} has no stand-in here, so this cannot be run without a device"
        )

    def _derived(cls, *_: object) -> "_Absent":
        return cls

    def __getattr__(cls, name: str) -> "_Absent":
        if name.startswith("_"):
            raise AttributeError(name)
        return _absent(f"{cls.__name__}.{name}")

    __call__ = __index__ = __float__ = __iter__ = _refuse
    __lt__ = __le__ = __gt__ = __ge__ = _refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __neg__ = _derived
    __floordiv__ = __rfloordiv__ = __truediv__ = __rtruediv__ = __mod__ = __rmod__ = _derived
    __lshift__ = __rlshift__ = __rshift__ = __rrshift__ = __and__ = __rand__ = __getitem__ = (
        _derived
    )


def _absent(name: str) -> _Absent:
    return _Absent(name, (Exception,), {})


class _StandIn(types.ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name == "__all__":
            return [name for name in _OFFERED if not name.startswith("_")]
        if name.startswith("__"):
            raise AttributeError(name)
        if name == "Tensor":  # the older name of each
            return TensorArg if self.__name__.startswith("simpler_setup") else AtAddress
        return _OFFERED.get(name) or _absent(f"{self.__name__}.{name}")

    def __setattr__(self, name: str, value: Any) -> None:
        if name != "scene_test":  # importing that submodule must not hide the decorator
            super().__setattr__(name, value)


class _Finder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def __init__(self, packages: Sequence[str], goldens: list[str]) -> None:
        self._packages, self._goldens = packages, goldens

    def find_spec(self, name: str, *_: object, **__: object) -> ModuleSpec | None:
        if name.startswith("simpler_setup.goldens"):
            is_package = name == "simpler_setup.goldens"  # its modules are found as usual
            return PathFinder.find_spec(name, self._goldens) if is_package else None
        if name.partition(".")[0] not in self._packages:
            return None
        return ModuleSpec(name, self, is_package=True)

    def create_module(self, spec: ModuleSpec) -> types.ModuleType:
        return _StandIn(spec.name)

    def exec_module(self, module: types.ModuleType) -> None:
        """A stand-in has no code."""


def install(*more_packages: str, **more_names: Any) -> None:
    """Call it once the checkout's root is on the path, as that is where the goldens are found."""
    _OFFERED.update(more_names)
    real = importlib.util.find_spec("simpler_setup")
    goldens = list((real and real.submodule_search_locations) or ())
    sys.meta_path.insert(0, _Finder((*_PACKAGES, *more_packages), goldens))
