"""Ways to write small orchestrations and manifests."""

from pathlib import Path

import tomli_w

SAMPLES = Path(__file__).parent / "samples"
TENSORS = [
    {"name": "x", "shape": [8], "dtype": "int32", "values": list(range(1, 9))},
    {"name": "y", "shape": [8], "dtype": "int32", "values": 0},
]
ONE_TASK = "CoreTaskArgs none; rt_submit_dummy_task(none);"  # without any, a check is incomplete
# The head of a kernel, on one line, that drains its pipes and its cache before it returns.
ENTRY = (
    'static void body(int64_t *); extern "C" void kernel_entry(int64_t *words) '
    "{ body(words); pipe_barrier(PIPE_ALL); dcci(words, ENTIRE_DATA_CACHE); } "
    "static void body(int64_t *words)"
)
KERNELS = [{"id": 0, "name": "first"}, {"id": 1, "name": "second"}]


def orchestration(folder, body, before="", name="orch.cpp"):
    """A source whose entry has ``x``, ``y`` and ``at``. ``body`` starts on line 4."""
    opening = (
        'extern "C" void aicpu_orchestration_entry(const ChipTaskArgs &args) { '
        "const ChipTensor &x = args.tensor(0).ref(); const ChipTensor &y = args.tensor(1).ref(); "
        "uint32_t at[1] = {0};"
    )
    (folder / name).write_text(
        f'#include "pto_orchestration_api.h"\n{before}\n{opening}\n{body}\n}}'
    )
    return folder / name


def manifest(folder, source, name="m.toml", **keys):
    usual = {"version": 1, "source": str(source), "tensors": TENSORS, "kernels": KERNELS}
    (folder / name).write_text(tomli_w.dumps(usual | keys))
    return folder / name


def line_of(source, marker):
    """The site of the one line that ends in the comment ``// marker``."""
    lines = Path(source).read_text().splitlines()
    (number,) = (n for n, line in enumerate(lines, 1) if line.endswith(f"// {marker}"))
    return f"{Path(source).name}:{number}"


def cases_of(source):
    """The members of the source's ``enum Case``, by which scalar 0 picks what it does."""
    text = Path(source).read_text()
    names = text.partition("enum Case {")[2].partition("}")[0].replace(",", " ").split()
    return {name.lower(): number for number, name in enumerate(names)}


def sample(folder, name, case, **keys):
    """A manifest for one case of a file in ``samples``."""
    source = SAMPLES / name
    return manifest(folder, source, scalars=[cases_of(source)[case]], **keys)
