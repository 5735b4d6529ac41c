"""A bare C++ source cannot be a target, as it does not say its arguments. It gets a manifest."""

from pathlib import Path

import tomli_w

from tmr_actors.native.source import Source
from tmr_actors.programs.cpp.orchestration import ENTRY, SUFFIXES
from tmr_orchestrations.targets.options import Loaded, Options, UsageError


def claims(target: str) -> bool:
    return Path(target).suffix.lower() in SUFFIXES and Path(target).is_file()


def load(target: str, options: Options) -> Loaded:
    path = Path(target)
    raise UsageError(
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
