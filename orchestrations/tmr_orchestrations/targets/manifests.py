"""A target that is a manifest: a C++ source, with its arguments written out in TOML."""

from pathlib import Path

from tmr_actors.native.dtypes import dtype_code
from tmr_actors.native.kernel_building import KernelSource
from tmr_actors.programs.cpp.orchestration import CONFIG, ENTRY, CppOrchestration
from tmr_actors.programs.cpp.program import CppProgram
from tmr_actors.programs.cpp.scalars import as_word
from tmr_orchestrations.targets.data import Data
from tmr_orchestrations.targets.options import Loaded, Options, UsageError, with_options
from tmr_runtime.base.config import PROFILES
from tmr_runtime.formats.manifest import KernelEntry, blaming, read_manifest
from tmr_runtime.formats.program.reading import config_from


def claims(target: str) -> bool:
    return target.lower().endswith((".toml", ".toml.gz"))


def load(target: str, options: Options) -> Loaded:
    if options.case:
        raise UsageError(f"{target} is a manifest, which has no cases")
    manifest, tensors = read_manifest(target)
    with blaming(target, "config"):
        config = config_from(PROFILES["device"] | manifest.config)
    for number, tensor in enumerate(tensors.values()):
        with blaming(target, f"tensors[{number}].dtype"):
            dtype_code(tensor.dtype)
    scalars = {}
    for number, value in enumerate(manifest.scalars):
        with blaming(target, f"scalars[{number}]"):
            scalars[f"scalar({number})"] = as_word(value)
    folder = Path(target).parent
    cpp = CppOrchestration(
        folder / manifest.source,
        entry=manifest.entry or ENTRY,
        config_entry=manifest.config_entry or CONFIG,
        kernels={k.id: _kernel(k, folder) for k in manifest.kernels if k.name or k.source},
        include=[folder / name for name in manifest.include],
        define=manifest.define,
        assume=manifest.assume,
    )
    data = Data(options.data)
    tensors = {name: data.filled(name, spec) for name, spec in tensors.items()}
    program = CppProgram(with_options(cpp, options.for_cpp), tensors | scalars)
    program.title, program.limits = target, data.unused(tensors, options.is_one_of_many)
    return [(program, options.configure(config))]


def _kernel(entry: KernelEntry, folder: Path) -> KernelSource | str | None:
    if not entry.source:
        return entry.name
    return KernelSource(entry.name or Path(entry.source).stem, (folder / entry.source).resolve())
