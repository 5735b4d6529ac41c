"""A target that is a folder which the PyPTO compiler has built."""

import json
from pathlib import Path

from tmr_orchestrations.examples import EXAMPLES
from tmr_orchestrations.targets.device_python.asking import ask, programs_of
from tmr_orchestrations.targets.options import Loaded, Options, UsageError

_CONFIGS = "kernel_config.py", "next_levels/*/kernel_config.py"


def claims(target: str) -> bool:
    return target not in EXAMPLES and any(any(_folder(target).glob(name)) for name in _CONFIGS)


def load(target: str, options: Options) -> Loaded:
    if options.case:
        raise UsageError(f"{target} is a PyPTO folder, which has no cases")
    assumed = json.dumps(options.for_cpp.get("assume", {}), default=float)
    return programs_of(
        ask("pypto.read", target, options, str(_folder(target)), assumed), target, options
    )


def _folder(target: str) -> Path:
    return Path(target).parent if Path(target).name == _CONFIGS[0] else Path(target)
