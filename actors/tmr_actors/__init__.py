"""Runs orchestrations on Trio actors: an orchestrator, a scheduler, and a worker for each core.

The names below are the public ones. Every module is private.
"""

from tmr_actors.analyses.entry import emulate, explore, run, run_explore
from tmr_actors.analyses.exploration import Exploration, Failure, Outcome
from tmr_actors.cpp.orchestration.description import CppOrchestration
from tmr_actors.programs.python import HostOrchestrator, Orchestrator, Submitted
from tmr_actors.programs.system import Host, System
from tmr_runtime.findings.report import Result

__all__ = ["CppOrchestration", "emulate", "explore", "run", "run_explore"]
__all__ += ["HostOrchestrator", "Orchestrator", "Submitted"]  # rt, and what a submit returns
__all__ += ["Host", "System"]
__all__ += ["Exploration", "Failure", "Outcome", "Result"]
