"""A target that is a manifest: a C++ source, with its arguments written out in TOML."""

from pathlib import Path

import tomli_w

from tmr_actors.cpp.build.kernels import KernelSource
from tmr_actors.cpp.messages import dtype_code
from tmr_actors.cpp.orchestration.description import (
    CONFIG,
    ENTRY,
    SUFFIXES,
    CppOrchestration,
    chip_of,
)
from tmr_actors.cpp.orchestration.program import CppProgram
from tmr_actors.cpp.orchestration.tasks import as_word
from tmr_actors.cpp.source import Source
from tmr_orchestrations.targets.data import Data
from tmr_orchestrations.targets.manifest_hosts import ManifestHost
from tmr_orchestrations.targets.options import Loaded, Options, UsageError, with_options
from tmr_runtime.base.config import PROFILES
from tmr_runtime.formats.manifest import CORES, KernelEntry, blaming, read_manifest
from tmr_runtime.formats.program.reading import config_from

_ONE_KERNEL = Path(__file__).with_name("one_kernel.cpp")


def claims(target: str) -> bool:
    is_source = Path(target).suffix.lower() in SUFFIXES and Path(target).is_file()
    return is_source or target.lower().endswith((".toml", ".toml.gz"))


def load(target: str, options: Options) -> Loaded:
    if Path(target).suffix.lower() in SUFFIXES:
        raise _refusal(Path(target))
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
    with blaming(target, "platform"):
        platform = chip_of(manifest.platform)
    options.require_platform(target, platform)
    if manifest.kernel:
        core = CORES.index(manifest.core.lower())
        manifest.kernels = [KernelEntry(0, source=manifest.kernel)]
        manifest.define += [f"TMR_CORE={core}", f"TMR_BLOCKS={manifest.blocks}"]
    cpp = CppOrchestration(
        folder / manifest.source if manifest.source else _ONE_KERNEL,
        entry=manifest.entry or ENTRY,
        config_entry=manifest.config_entry or CONFIG,
        kernels={k.id: _kernel(k, folder) for k in manifest.kernels if k.name or k.source},
        platform=platform,
        home=(folder / manifest.kernel).resolve().parent if manifest.kernel else None,
        include=[folder / name for name in manifest.include],
        define=manifest.define,
        assume=manifest.assume,
    )
    data = Data(options.data)
    tensors = {name: data.filled(name, spec) for name, spec in tensors.items()}
    cpp = with_options(cpp, options.for_cpp)
    plan = ManifestHost(target, manifest, tensors).plan(cpp) if manifest.launches else None
    program = CppProgram(cpp, plan or tensors | scalars, options.most_compared)
    program.title, program.limits = target, data.unused(tensors, options.is_one_of_many)
    return [(program, options.configure(config))]


def _kernel(entry: KernelEntry, folder: Path) -> KernelSource | str | None:
    if not entry.source:
        return entry.name
    return KernelSource(entry.name or Path(entry.source).stem, (folder / entry.source).resolve())


def _refusal(path: Path) -> UsageError:
    """A bare source does not say what its arguments are, so it is offered a manifest."""
    return UsageError(
        f"{path} does not say what its arguments are. Check its scene test or its PyPTO folder, or "
        f"save this as {path.with_suffix('.toml')}, correct the shapes, dtypes and scalars, and "
        f"check that:\n\n{starter(path, path.name)}"
    )


def starter(path: Path, named: str) -> str:
    """A manifest for the source at ``path``, with as much filled in as its text shows."""
    source = Source(path)
    entry = source.entry_name() or ENTRY
    names, _ = source.argument_names(entry)
    tensors, scalars = source.argument_counts(entry)
    head = {"version": 1, "source": named} | ({} if entry == ENTRY else {"entry": entry})
    lines = [tomli_w.dumps(head) + f"scalars = {[1] * scalars}", "tensors = ["]
    for index in range(tensors or 1):
        name = names.get(index, f"tensor{index}")
        lines.append(f'  {{name = "{name}", shape = [16, 16], dtype = "float32"}},')
    return "\n".join([*lines, "]", '# kernels = [{id = 0, source = "first.cpp"}]'])
