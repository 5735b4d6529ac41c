"""What a target holds: a Python file may have several scenarios or scenes, each with cases."""

import importlib.util
from pathlib import Path

from tmr_actors import CppOrchestration
from tmr_orchestrations.examples import EXAMPLES
from tmr_orchestrations.scenario import Scenario
from tmr_orchestrations.targets import pypto, scenarios, scenes
from tmr_orchestrations.targets.loading import Target
from tmr_orchestrations.targets.options import Options
from tmr_runtime.base.sites import definition_site


def may_hold_several(target: str) -> bool:
    return scenarios.claims(target) and not pypto.claims(target)


def cases_by_target(target: str, options: Options) -> dict[str, list[str]]:
    """This runs the file's code. Without any scenario or scene, the answer is empty."""
    held = scenes.contents(target, options) if scenes.claims(target) else scenarios.contents(target)
    if name := scenarios.split(target)[1]:
        return {target: held.get(name, [])}
    return {target if len(held) == 1 else f"{target}:{name}": held[name] for name in held}


def name_of(target: Target) -> str:
    if not isinstance(target, Scenario):
        return str(target)
    if isinstance(code := target.orchestration, CppOrchestration):
        return code.source.stem
    return str(getattr(code, "__name__", "orchestration"))


def file_of(target: Target) -> Path | None:
    """The file that stands for it, where nothing names a line."""
    if isinstance(target, Scenario):
        if isinstance(target.orchestration, CppOrchestration):
            return target.orchestration.source
        site = definition_site(target.orchestration)
        return site.file if site else None
    if module := EXAMPLES.get(str(target)):
        spec = importlib.util.find_spec(f"tmr_orchestrations.examples.{module}")
        return Path(spec.origin) if spec and spec.origin else None
    path = scenarios.split(str(target))[0]
    return next(iter(sorted(path.glob("**/kernel_config.py"))), path)
