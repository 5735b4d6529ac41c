"""Reads a PyPTO folder's files, and what its generated C++ says of its run."""

import contextlib
import functools
import re
import runpy
from collections.abc import Iterator, Mapping
from pathlib import Path

import attrs

from tmr_actors.cpp.build.kernels import KernelSource
from tmr_actors.cpp.orchestration.description import ENTRY
from tmr_actors.cpp.source import Source
from tmr_orchestrations.targets.device_python.chip_run import (
    ChipRun,
    NotEmulated,
    Unusable,
    chip_run,
)
from tmr_orchestrations.targets.options import UsageError
from tmr_runtime.base.errors import FormatError, Gap
from tmr_runtime.base.sites import raising_site
from tmr_runtime.base.wording import listed
from tmr_runtime.tensors.dtypes import DType, as_dtype


def short_name(path: Path) -> str:
    """Its path from the top of its folder."""
    depth = 2 if path.parent.name in ("orchestration", "debug", "passes_dump") else 1
    is_nested = path.parts[-depth - 2 : -depth - 1] == ("next_levels",)
    return "/".join(path.parts[-(depth + 2 if is_nested else depth) :])


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (Unusable, UsageError):
        raise
    except FormatError as error:
        raise Unusable(str(error).replace(str(path), short_name(path))) from None
    except Exception as error:
        site = raising_site(error)
        line = error.lineno if isinstance(error, SyntaxError) else None
        line = site.line if site and site.file == path else line
        raise Unusable(
            f"{short_name(path)}{f':{line}' if line else ''}: {_cause(error, path)}"
        ) from None


def _cause(error: Exception, path: Path) -> str:
    match error:
        case SyntaxError():
            return f"it is damaged or cut short ({error.msg})"
        case KeyError():
            return f"{error} is missing"
        case ModuleNotFoundError():
            return f"it needs {error.name}, which is not installed"
        case OSError(strerror=str(cause), filename=file):
            return f"{file}: {cause}" if file and Path(file) != path else cause
        case ValueError() | NotEmulated() | TimeoutError():
            return str(error)
    return f"{type(error).__name__}: {error}"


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


CONFIG = "kernel_config.py"
_AGAIN = "compile it again into an empty folder"
_NOT_ASSEMBLED = Gap(
    cause="not_assembled",
    what="what its kernels really touch, so their tasks were checked as declared",
    why="it was built with skip_ptoas, which leaves the kernels as .pto text and not as C++",
    fix="install the assembler, ptoas, and compile it again; or pass --declared",
)


def sources_of(folder: Path, top: Path, title: str) -> ChipRun:
    """A run that has no arguments yet. ``top`` is the whole build folder."""
    run = _listed(folder, title) if (folder / CONFIG).exists() else _unlisted(folder, title)
    graphs = (home / "dfx_outputs/deps.json" for home in (folder, top))
    run.device_graph = next(filter(Path.exists, graphs), None)
    return run


def _listed(folder: Path, title: str) -> ChipRun:
    with reading(config := folder / CONFIG):
        tables = runpy.run_path(str(config))
        runtime = tables.get("RUNTIME_CONFIG", {}).get("runtime")
        parts = tables["ORCHESTRATION"], tables["KERNELS"]
        run = chip_run(title, folder, *parts, arguments={}, runtime=runtime, platform="")
    # Its paths may be absolute, and the folder may have been moved or copied since.
    is_own = run.source.parent.name == "orchestration" and (folder / "orchestration").is_dir()
    moved = functools.partial(_moved, run.source.resolve().parents[1] if is_own else folder, folder)
    run.source = moved(run.source.resolve())
    if not run.source.is_file():
        raise Unusable(
            f"{short_name(config)} names {short_name(run.source)}, which is missing: {_AGAIN}"
        )
    for number, kernel in run.kernels.items():
        assert isinstance(kernel, KernelSource)
        text = (path := moved(kernel.path)).with_suffix(".pto")
        if text.is_file() and (path == text or not path.exists()):
            run.kernels[number], run.gaps = kernel.name, [_NOT_ASSEMBLED]
        else:
            run.kernels[number] = attrs.evolve(kernel, path=path)
    return run


def _unlisted(folder: Path, title: str) -> ChipRun:
    sources = sorted(folder.glob("orchestration/*.cpp"))
    if not any(folder.glob("kernels/*/*.pto")):
        raise Unusable(
            f"{short_name(folder / CONFIG)} is missing, so the build did not finish: {_AGAIN}"
        )
    if len(sources) != 1:
        held = listed([path.name for path in sources]) or "no .cpp"
        raise Unusable(f"it has no {CONFIG} and its orchestration/ holds {held}: {_AGAIN}")
    kernels = Generated(sources[0], ENTRY).kernel_names()
    run = ChipRun(title, sources[0], None, None, kernels, {}, None, "", lists_every_kernel=False)
    run.gaps.append(_NOT_ASSEMBLED)
    return run


def _moved(old: Path, new: Path, path: Path) -> Path:
    return new / path.relative_to(old) if path.is_relative_to(old) else path
