"""Makes the right kind of program for what a user gives as an orchestration."""

from collections.abc import Callable, Sequence
from typing import Any

from tmr_actors.programs.cpp.orchestration import CppOrchestration
from tmr_actors.programs.cpp.program import CppProgram
from tmr_actors.programs.function import FunctionProgram
from tmr_actors.programs.python import PythonProgram
from tmr_runtime.memory.externals import Snapshot

Orchestration = Callable[..., Any] | CppOrchestration


def program_of(orchestration: Orchestration, args: Snapshot | Sequence[Any]) -> FunctionProgram:
    if isinstance(orchestration, CppOrchestration):
        return CppProgram(orchestration, args)
    return PythonProgram(orchestration, args)
