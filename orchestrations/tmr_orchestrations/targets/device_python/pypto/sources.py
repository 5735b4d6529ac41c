"""Finds one program's orchestration and kernels, with or without a ``kernel_config.py``."""

import functools
import runpy
from pathlib import Path

import attrs

from tmr_actors.native.kernel_building import KernelSource
from tmr_actors.programs.cpp.orchestration import ENTRY
from tmr_orchestrations.targets.device_python.chip_run import ChipRun, Unusable, chip_run
from tmr_orchestrations.targets.device_python.pypto.files import reading, short_name
from tmr_orchestrations.targets.device_python.pypto.generated import Generated
from tmr_runtime.base.gaps import Gap
from tmr_runtime.base.wording import listed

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
