"""Runs orchestrations on Trio actors: an orchestrator, a scheduler, and a worker for each core.

The names below are the public ones. Every module is private.
"""

from tmr_actors.analyses.exploration import Exploration
from tmr_actors.entry import emulate, explore, run, run_explore
from tmr_actors.programs.rt import HostOrchestrator, Orchestrator
from tmr_actors.result import Result

__all__ = [
    "Exploration",
    "HostOrchestrator",
    "Orchestrator",
    "Result",
    "emulate",
    "explore",
    "run",
    "run_explore",
]
