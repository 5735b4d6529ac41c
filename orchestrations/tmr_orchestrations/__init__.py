"""What people run: the ``tmr`` command and its Python form, scenarios, and the pytest plugin.

The names below are the public ones. Every module is private.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tmr_actors import CppOrchestration
    from tmr_orchestrations.commands.advise import AdviceResult, advise
    from tmr_orchestrations.commands.check import ExploreResult, check, explore
    from tmr_orchestrations.commands.ci.checked import Checked
    from tmr_orchestrations.commands.compare import CompareResult, Figures, compare
    from tmr_orchestrations.commands.defaults import project_defaults
    from tmr_orchestrations.commands.run import CheckResult, RunResult, run
    from tmr_orchestrations.commands.size import SizeResult, size
    from tmr_orchestrations.commands.suite import SuiteResult, check_all
    from tmr_orchestrations.commands.why import Link, WhyResult, why
    from tmr_orchestrations.scenario import Scenario
    from tmr_orchestrations.targets.options import UsageError
    from tmr_orchestrations.targets.scenarios import list_examples
    from tmr_orchestrations.targets.searching import find_targets

__all__ = ["Scenario", "UsageError", "check", "explore", "list_examples", "run", "size", "why"]
__all__ += ["CheckResult", "ExploreResult", "Link", "RunResult", "SizeResult", "WhyResult"]
__all__ += ["Checked", "SuiteResult", "check_all", "find_targets", "project_defaults"]
__all__ += ["AdviceResult", "CompareResult", "Figures", "advise", "compare"]
__all__ += ["CppOrchestration"]  # as in tmr_actors, for scenarios

_HOMES = "scenario targets.scenarios commands.run commands.check commands.size commands.why"
_HOMES += " commands.defaults commands.suite commands.advise commands.compare"


def __getattr__(name: str) -> object:
    # Lazily, because every pytest run imports this package for its plugin.
    for home in _HOMES.split() if name in __all__ else ():
        if name in (names := vars(importlib.import_module(f"{__name__}.{home}"))):
            return names[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
