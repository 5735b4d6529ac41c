"""Stand-ins for simpler's Python packages, with just what describing a run needs.

Any other name in those packages can be imported, and fails only if it is used. The user's own
``simpler_setup.goldens`` stay as they are.
"""

import copy
import enum
import importlib.abc
import importlib.util
import sys
import types
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from tmr_actors.programs.cpp.scalars import as_word

_PACKAGES = "simpler", "simpler_setup", "_task_interface"
_TYPES = "FLOAT32 FLOAT16 INT32 INT16 INT8 UINT8 BFLOAT16 INT64 UINT64 UINT16 UINT32 BOOL"

ArgDirection = enum.IntEnum("ArgDirection", "SCALAR IN OUT INOUT", start=0)
TensorArgType = enum.IntEnum("TensorArgType", "INPUT OUTPUT INOUT OUTPUT_EXISTING NO_DEP", start=0)
DataType = enum.IntEnum("DataType", f"{_TYPES} FP8E4M3FN FP8E8M0 FP4E2M1", start=0)  # type: ignore[misc]


class TensorArg(NamedTuple):
    name: str
    value: Any


class Scalar(NamedTuple):
    name: str
    value: Any


class SceneTestCase:
    CALLABLE: Any = None
    CASES: Any = ()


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
    "scene_test": scene_test,
    "CommBufferSpec": types.SimpleNamespace,
    "scalar_to_uint64": as_word,
    "_rehosted_ref": getattr,
    "_rehosted_ref_for": lambda _, tensor: tensor,
    "_rehosted_buffer_for": lambda _, tensor: tensor,
    "_build_l3_task_args": chip_arguments,
}


class _Absent(type):
    """Any other name is a class of this type, so that it can be subclassed or caught."""

    def __call__(cls, *_: object, **__: object) -> NoReturn:
        raise NotImplementedError(f"{cls.__name__} needs simpler itself, which is not used here")


class _StandIn(types.ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return _OFFERED.get(name) or _Absent(f"{self.__name__}.{name}", (Exception,), {})

    def __setattr__(self, name: str, value: Any) -> None:
        if name != "scene_test":  # importing that submodule must not hide the decorator
            super().__setattr__(name, value)


class _Finder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def __init__(self, goldens: list[str]) -> None:
        self._goldens = goldens

    def find_spec(self, name: str, *_: object, **__: object) -> ModuleSpec | None:
        if name.startswith("simpler_setup.goldens"):
            is_package = name == "simpler_setup.goldens"  # its modules are found as usual
            return PathFinder.find_spec(name, self._goldens) if is_package else None
        if name.partition(".")[0] not in _PACKAGES:
            return None
        return ModuleSpec(name, self, is_package=True)

    def create_module(self, spec: ModuleSpec) -> types.ModuleType:
        return _StandIn(spec.name)

    def exec_module(self, module: types.ModuleType) -> None:
        """A stand-in has no code."""


def install() -> None:
    """Call it once the checkout's root is on the path, as that is where the goldens are found."""
    real = importlib.util.find_spec("simpler_setup")
    sys.meta_path.insert(0, _Finder(list((real and real.submodule_search_locations) or ())))
