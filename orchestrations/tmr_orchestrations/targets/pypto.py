"""A target that is a folder which the PyPTO compiler has built."""

from pathlib import Path

from tmr_orchestrations.examples import EXAMPLES
from tmr_orchestrations.targets.device_python.asking import ask, given, programs_of
from tmr_orchestrations.targets.options import Loaded, Options, UsageError

_CONFIG = "kernel_config.py"
# Any one is enough, so that a folder which has lost the others gets a message of its own.
_MARKS = (
    *("compiled_meta.json", "distributed_meta.json", "orchestration/host_orch.py"),
    *("kernels/ai[cv]/*.pto", "next_levels/*/kernels/ai[cv]/*.pto"),
)
_GENERATED = b"// Orchestration Function:"


def claims(target: str) -> bool:
    if target in EXAMPLES or not (folder := _folder(target)).is_dir():
        return False
    if any(folder.glob(_CONFIG)) or any(folder.glob(f"next_levels/*/{_CONFIG}")):
        return True
    sources = (path for path in folder.glob("orchestration/*.cpp") if path.is_file())
    is_marked = any(any(folder.glob(mark)) for mark in _MARKS)
    # A scene test may keep generated code too, but that lies in its own kernels/.
    has_more = any(folder.glob("kernels/ai[cv]")) or (folder / "debug/run.py").exists()
    is_built = is_marked or (has_more and any(_GENERATED in path.read_bytes() for path in sources))
    return is_built and not any(any(folder.glob(other)) for other in ("*.toml", "test_*.py"))


def load(target: str, options: Options) -> Loaded:
    if options.case:
        raise UsageError(f"{target} is a PyPTO folder, which has no cases")
    runs = ask("pypto.folder.read", target, options, str(_folder(target)), given(options))
    return programs_of(runs, target, options)


def _folder(target: str) -> Path:
    return Path(target).parent if Path(target).name in (_CONFIG, "next_levels") else Path(target)
