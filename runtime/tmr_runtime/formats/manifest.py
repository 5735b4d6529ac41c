"""Manifests: TOML that says how to run a C++ source, for someone who has no scene test."""

import bisect
import contextlib
import re
import tokenize
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np

from tmr_runtime.base.errors import FormatError
from tmr_runtime.formats.files import TOO_DEEP, PathLike, read_text
from tmr_runtime.memory.externals import TensorSpec
from tmr_runtime.tensors.dtypes import Array, DType, as_dtype, exactly
from tmr_runtime.tensors.tensor import check_shape

VERSION = 1
MAX_SIZE = 1 << 20
CORES = "aiv", "aic", "mix"
_FOR_SOURCES, _FOR_KERNELS = ("source", "kernels", "entry", "config_entry"), ("core", "blocks")

Name = Annotated[str, msgspec.Meta(min_length=1, pattern=r"\A[^\x00]*\Z")]
_DEEP_KEY = re.compile(r"""(?:\.[ \t]*+[\w"'-]++[ \t]*+){64}""")  # the parser is quadratic in it
# NumPy gives these 64 bits, and C++ 32.
_WIDTH_UNSAID = {"int": "int32", "uint": "uint32", "float": "float32"}


class _Table(msgspec.Struct, forbid_unknown_fields=True): ...


class TensorEntry(_Table):
    name: Name
    shape: tuple[int, ...] | None = None
    dtype: str | None = None
    values: bool | int | float | str | list[Any] | None = None
    file: Name | None = None


class KernelEntry(_Table):
    id: Annotated[int, msgspec.Meta(ge=0, lt=1 << 31)]
    name: Name | None = None
    source: Name | None = None


class WindowEntry(_Table):
    name: Name
    shape: tuple[int, ...]
    dtype: str


class LaunchEntry(_Table):
    args: list[dict[str, Name]]
    entry: Name | None = None
    chips: list[int] | None = None
    group: bool = False
    scalars: list[bool | int | float | str] = []


class Manifest(_Table):
    version: int
    tensors: list[TensorEntry]
    source: Name | None = None
    kernel: Name | None = None  # with the next two, in place of ``source`` and ``kernels``
    core: Name = "aiv"
    blocks: Annotated[int, msgspec.Meta(ge=1, lt=1 << 15)] = 1
    entry: Name | None = None
    config_entry: Name | None = None
    platform: Name = "a2a3"
    include: list[Name] = []
    define: list[Name] = []
    scalars: list[bool | int | float] = []
    kernels: list[KernelEntry] = []
    assume: dict[str, bool | int | float] = {}
    config: dict[str, Any] = {}
    chips: int | None = None
    windows: list[WindowEntry] = []
    launches: list[LaunchEntry] = []


def read_manifest(path: PathLike) -> tuple[Manifest, dict[str, TensorSpec]]:
    """The manifest, and its tensors by name. Raises ``FormatError``, with the key and the cause."""
    text, folder = read_text(path, MAX_SIZE), Path(path).parent
    with blaming(path, None):
        fields = parse_toml(text)
        if type(version := fields.get("version")) is int and version != VERSION:
            advice = ": upgrade tmr-emulator" if version > VERSION else ""
            raise ValueError(
                f"the file has version {version}; this release reads {VERSION}{advice}"
            )
        if "suppress" in fields:
            raise ValueError("this is a suppression file, not a manifest: give it to --suppress")
        if unknown := [key for key in fields if key not in Manifest.__struct_fields__]:
            known = ", ".join(Manifest.__struct_fields__)
            raise ValueError(f"unknown field `{unknown[0]}`; a manifest has {known}")
        manifest = msgspec.convert(fields, Manifest)
        if not (main := manifest.kernel or manifest.source):
            raise ValueError("it needs a `source`, or else one `kernel` to check alone")
        own, others = ("kernel", _FOR_SOURCES) if manifest.kernel else ("source", _FOR_KERNELS)
        if stray := [key for key in others if key in fields]:
            raise ValueError(f"a manifest that has a `{own}` has no `{stray[0]}`")
        if ("chips" in fields) != bool(manifest.launches) or (
            manifest.windows and not manifest.launches
        ):
            raise ValueError("`chips` and `launches` need each other, and `windows` needs both")
        if manifest.launches and manifest.scalars:
            raise ValueError(
                "in a manifest that has `launches`, each of those has its own `scalars`"
            )
    with blaming(path, own):
        if not (folder / main).is_file():
            raise ValueError(f"there is no file {folder / main}")
    with blaming(path, "core"):
        if manifest.core.lower() not in CORES:
            raise ValueError(f"a core is one of {', '.join(CORES)}, not {manifest.core!r}")
    for number, name in enumerate(manifest.include):
        with blaming(path, f"include[{number}]"):
            if not (folder / name).is_dir():
                raise ValueError(f"there is no folder {folder / name}")
    ids: set[int] = set()
    for number, kernel in enumerate(manifest.kernels):
        with blaming(path, f"kernels[{number}]"):
            if kernel.id in ids:
                raise ValueError(f"there is already a kernel with the id {kernel.id}")
            if kernel.source and not (folder / kernel.source).is_file():
                raise ValueError(f"its source, {folder / kernel.source}, is no file")
            ids.add(kernel.id)
    tensors = {}
    for number, entry in enumerate(manifest.tensors):
        with blaming(path, f"tensors[{number}]"):
            if entry.name in tensors:
                raise ValueError(f"there is already a tensor named {entry.name!r}")
            if entry.dtype:
                dtype_named(entry.dtype)
            tensors[entry.name] = _from_file(entry, folder) if entry.file else _from_values(entry)
    return manifest, tensors


def dtype_named(name: str) -> DType:
    if example := _WIDTH_UNSAID.get(name.lower()):
        raise ValueError(f"the dtype {name!r} needs a width, as in {example!r}")
    return as_dtype(name)


def parse_toml(text: str) -> dict[str, Any]:
    if _DEEP_KEY.search(text):
        raise ValueError("a key has more than 64 parts")
    return tomllib.loads(text)


@contextlib.contextmanager
def blaming(path: PathLike, key: str | None, line: int | None = None) -> Iterator[None]:
    """Turn a ``ValueError`` into a ``FormatError`` that names the file and the key."""
    try:
        yield
    except RecursionError:
        raise FormatError.at(path, None, TOO_DEEP) from None
    except ValueError as error:
        raise FormatError.at(path, line, f"{error} - at `$.{key}`" if key else error) from None


def lines_of(text: str, key: str) -> list[int]:
    """Where each item of one of a manifest's own lists of tables begins, or else where the key is.

    This matches text, as the parser tells no places.
    """
    code = re.sub(r""""(?:\\.|[^"\\\n])*"|'[^'\n]*'|#.*""", "", text)
    starts = [found.start() for found in re.finditer(rf"\[\[\s*{key}\s*\]\]", code)]
    if not starts and (found := re.search(rf"(?m)^[ \t]*{key}[ \t]*=[ \t]*", code)):
        depths = 0
        for mark in re.finditer(
            r"[][{}]", code[found.end() :] if code[found.end() :][:1] == "[" else ""
        ):
            starts += [found.end() + mark.start()] if mark[0] == "{" and depths == 1 else []
            if not (depths := depths + (1 if mark[0] in "[{" else -1)):
                break
        starts = starts or [found.end()]
    newlines = [found.start() for found in re.finditer("\n", code)]
    return [1 + bisect.bisect_left(newlines, start) for start in starts]


def _from_values(entry: TensorEntry) -> TensorSpec:
    if entry.shape is None or entry.dtype is None:
        raise ValueError(f"{entry.name} needs a shape and a dtype, or else a file")
    check_shape(entry.shape)
    shape, dtype, values = entry.shape, as_dtype(entry.dtype), entry.values
    if isinstance(values, str):
        if values.lower() != "unknown":
            raise ValueError(f'values are a number, a list or "unknown", not {values!r}')
        return TensorSpec(shape, dtype, None, "the manifest says that its values are unknown")
    given = exactly(0 if values is None else values, dtype)
    if given.ndim and given.shape not in (shape, (np.prod(shape, dtype=object),)):
        raise ValueError(f"its values have the shape {list(given.shape)}, not {list(shape)}")
    return TensorSpec(shape, dtype, given, is_default=values is None)


def read_npy(path: Path) -> Array:
    """Only what is read of it costs memory. Raises ``ValueError``, with the path and the cause."""
    try:
        array: Array = np.lib.format.open_memmap(path, "r")
    except (OSError, EOFError, ValueError, SyntaxError, tokenize.TokenError) as error:
        cause = getattr(error, "strerror", None) or f"it is not a NumPy .npy file ({error})"
        raise ValueError(f"{path} cannot be read: {cause}") from None
    return array


def _from_file(entry: TensorEntry, folder: Path) -> TensorSpec:
    path = folder / str(entry.file)
    if entry.values is not None:
        raise ValueError(f"{entry.name} takes values or a file, not both")
    array = read_npy(path)
    if array.dtype.kind == "V" and not entry.dtype:  # which is how NumPy saves bfloat16 and FP8
        raise ValueError(f"{path} does not name its type: give {entry.name} a dtype")
    dtype = as_dtype(entry.dtype or array.dtype)
    is_raw = array.dtype.kind == "V" and array.itemsize == dtype.itemsize
    if not (is_raw or array.dtype == dtype) or entry.shape not in (None, array.shape):
        raise ValueError(f"{path} holds {array.dtype} {list(array.shape)}, unlike the entry")
    check_shape(array.shape)
    return TensorSpec(array.shape, dtype, np.ascontiguousarray(array).view(dtype))
