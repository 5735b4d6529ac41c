"""``CppOrchestration``: how a user names a C++ source, and what goes with it."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import attrs
import numpy as np
from attrs.validators import deep_iterable, deep_mapping, gt, instance_of

from tmr_actors.cpp.build.kernels import KernelSource
from tmr_runtime.formats.files import PathLike

ENTRY = "aicpu_orchestration_entry"
CONFIG = "aicpu_orchestration_config"
MAX_CALLS = 500_000
TIME_LIMIT = 10.0
MOST_COMPARED = 256 << 20  # bytes of arguments, unless they are given as arrays
SUFFIXES = ".cpp", ".cc", ".cxx", ".cce"


def _absolute(path: PathLike) -> Path:
    return Path(path).resolve()


def _folders(paths: Iterable[PathLike] | PathLike) -> tuple[Path, ...]:
    return tuple(map(_absolute, [paths] if isinstance(paths, str | os.PathLike) else paths))


def _macros(macros: Iterable[str] | Mapping[str, object] | str) -> tuple[str, ...]:
    if isinstance(macros, Mapping):
        return tuple(f"{name}={value}" for name, value in macros.items())
    return (macros,) if isinstance(macros, str) else tuple(macros)


def chip_of(platform: str) -> str:
    if (chip := str(platform).strip().lower().removesuffix("sim")) not in ("a2a3", "a5"):
        raise ValueError(f'the platform is "a2a3" or "a5", not {platform!r}')
    return chip


def _by_id(kernels: Mapping[int, Any] | Iterable[Any]) -> dict[int, Any]:
    given = dict(kernels if isinstance(kernels, Mapping) else enumerate(kernels))
    return {number: _as_source(kernel) or kernel for number, kernel in given.items()}


def _as_source(kernel: Any) -> KernelSource | None:
    if isinstance(kernel, os.PathLike) or (isinstance(kernel, str) and kernel.endswith(SUFFIXES)):
        return KernelSource(Path(kernel).stem, _absolute(kernel))
    return None


def _check_kernel(_: object, __: object, kernel: object) -> None:
    if not (callable(kernel) or isinstance(kernel, str | KernelSource)):
        raise TypeError(f"a kernel is a function, a path or a name, not {kernel!r}")


@attrs.frozen(eq=False)
class CppOrchestration:
    """A C++ source, for use wherever a Python orchestration can be.

    It is compiled when it is first run, and again whenever it or a file that it includes has
    changed. Its arrays become ``args.tensor(0)`` onwards, and its numbers ``args.scalar(0)``
    onwards; a float becomes its float32 bits.

    Args:
        entry: its ``extern "C"`` entry function.
        config_entry: the function that says how many arguments it expects, if it has one.
        kernels: for each kernel id, the path of its C++ source, a NumPy function, or just a
            name. One with only a name is not run, so what it would write is unknown.
        platform: the chip, ``"a2a3"`` or ``"a5"``, on which some tile instructions depend.
        declared: do not run the C++ kernels, and go by their tasks' declared regions.
        include: folders to search for its includes, and its kernels'.
        define: macros, each as ``"NAME"`` or ``"NAME=VALUE"``.
        assume: by tensor name, what it and its C++ kernels read where a value is unknown.
        max_calls: how many calls it may make before it is taken to be endless.
        time_limit: the same for how many seconds it may go without making one, and for how
            long a unit of a C++ kernel may run.
    """

    source: Path = attrs.field(converter=_absolute)
    entry: str = attrs.field(default=ENTRY, kw_only=True, validator=instance_of(str))
    config_entry: str = attrs.field(default=CONFIG, kw_only=True, validator=instance_of(str))
    kernels: dict[int, Any] = attrs.field(
        factory=dict,
        kw_only=True,
        converter=_by_id,
        validator=deep_mapping(instance_of((int, np.integer)), _check_kernel),
    )
    platform: str = attrs.field(default="a2a3", kw_only=True, converter=chip_of)
    lists_every_kernel: bool = attrs.field(default=False, kw_only=True, repr=False)  # as scenes do
    # Where the paths in findings start, if the source is not the user's own.
    home: Path | None = attrs.field(default=None, kw_only=True, repr=False)
    declared: bool = attrs.field(default=False, kw_only=True)
    include: tuple[Path, ...] = attrs.field(default=(), kw_only=True, converter=_folders)
    define: tuple[str, ...] = attrs.field(
        default=(), kw_only=True, converter=_macros, validator=deep_iterable(instance_of(str))
    )
    assume: Mapping[str, float] = attrs.field(factory=dict, kw_only=True)
    max_calls: int = attrs.field(default=MAX_CALLS, kw_only=True, validator=gt(0))
    time_limit: float = attrs.field(default=TIME_LIMIT, kw_only=True, validator=gt(0))
