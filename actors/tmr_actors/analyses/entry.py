"""The package's entry points: one run or many, from inside Trio or outside it."""

import functools
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Executor
from typing import Any, ParamSpec, TypeVar

import trio

from tmr_actors.analyses.exploration import Exploration
from tmr_actors.analyses.explorer import explore_program
from tmr_actors.cpp.orchestration.description import CppOrchestration
from tmr_actors.cpp.orchestration.program import CppProgram
from tmr_actors.emulator import Settings, execute
from tmr_actors.kernels.numpy.failures import NUMPY_TIME_LIMIT
from tmr_actors.programs.protocol import FunctionProgram
from tmr_actors.programs.python import PythonProgram
from tmr_actors.programs.system import System, SystemProgram
from tmr_actors.schedules import plan_for
from tmr_runtime.base.config import Config
from tmr_runtime.findings.report import Result
from tmr_runtime.formats.files import PathLike
from tmr_runtime.formats.suppressions import read_suppressions
from tmr_runtime.memory.externals import Snapshot
from tmr_runtime.memory.unknowns import unmatched_error

Orchestration = Callable[..., Any] | CppOrchestration | System


def program_of(orchestration: Orchestration, args: Snapshot | Sequence[Any]) -> FunctionProgram:
    if isinstance(orchestration, CppOrchestration):
        return CppProgram(orchestration, args)
    if isinstance(orchestration, System):
        return SystemProgram(orchestration, args)
    return PythonProgram(orchestration, args)


P = ParamSpec("P")
T = TypeVar("T")

_DEFAULT = Config()


async def emulate(
    orchestration: Orchestration,
    *args: Any,
    config: Config = _DEFAULT,
    schedule: int | str | None = None,
    check: bool = True,
    suppress: PathLike | None = None,
    log: Any = None,
    time_limit: float = NUMPY_TIME_LIMIT,
) -> Result:
    """Run ``orchestration(rt, *args)`` once. NumPy arrays arrive as tensors, and change in place.

    Cancelling this stops every actor and ends the log. The arrays are then left half done.

    Args:
        schedule: ``None`` for the cost model, a seed, a token, or ``"live"``.
        check: look for races. Without it a run keeps nothing for each retired task.
        suppress: a suppression file.
        log: a structlog logger, a ``logging.Logger``, or a path for JSON Lines.
        time_limit: for how many seconds one call of a NumPy kernel may run.

    Raises:
        FatalError: a deadlock, or a misuse of the API.
        KernelError: a kernel raised. An exception in the orchestration comes out as itself.
        CrashError, IncompleteError: a C++ orchestration crashed, or could not be followed.
        FormatError: a bad token or suppression file; as a ``BuildError``, C++ that does not build.
        TypeError: ``log`` cannot take a run's events. Nothing has run.
        RuntimeError: it was awaited outside Trio.
    """
    __tracebackhide__ = True
    _require_trio("emulate", "run")
    program = program_of(orchestration, args)
    settings = _settings(program, config, schedule, bool(check), suppress, log, time_limit)
    result = await execute(program, settings)
    if result.recording.unmatched_assumptions:
        raise unmatched_error(result.recording.unmatched_assumptions)
    if (error := result.error) and (result.failure or error.gap in result.incomplete):
        if schedule is not None:
            error.add_note(f"this run's schedule was {result.schedule!r}")
        raise error
    return result


async def explore(
    orchestration: Orchestration,
    *args: Any,
    config: Config = _DEFAULT,
    runs: int = 100,
    seed: int = 0,
    verify: Callable[..., object] | None = None,
    suppress: PathLike | None = None,
    executor: Executor | None = None,
    time_limit: float = NUMPY_TIME_LIMIT,
) -> Exploration:
    """Check once, run a witness for each finding, then try ``runs`` seeded schedules.

    Every run gets its own copy of the arrays. A run that fails is reported, not raised. Cancelling
    this withdraws the runs that the executor has not begun.

    Args:
        verify: called on each run's arguments; it fails by raising.
        executor: where the runs go. The result does not depend on it.

    Raises:
        TypeError: the orchestration cannot be sent to the executor's processes.
        FormatError: a bad suppression file.
        RuntimeError: it was awaited outside Trio.
    """
    _require_trio("explore", "run_explore")
    program = program_of(orchestration, Snapshot(args))
    if verify:
        program.add_verify(verify)
    settings = _settings(program, config, None, True, suppress, None, time_limit)
    done = await explore_program(program, settings, runs, seed, executor)
    if done.first.recording.unmatched_assumptions:
        raise unmatched_error(done.first.recording.unmatched_assumptions)
    return done


def _outside_trio(function: Callable[P, Awaitable[T]], name: str) -> Callable[P, T]:
    @functools.wraps(function)
    def blocking(*args: P.args, **kwargs: P.kwargs) -> T:
        __tracebackhide__ = True
        if trio.lowlevel.in_trio_run():
            raise RuntimeError(f"{name}() starts Trio itself: here, await {function.__name__}()")
        return trio.run(functools.partial(function, *args, **kwargs))

    blocking.__name__ = blocking.__qualname__ = name
    return blocking


run = _outside_trio(emulate, "run")
run_explore = _outside_trio(explore, "run_explore")


def _require_trio(name: str, plain: str) -> None:
    if not trio.lowlevel.in_trio_task():
        advice = f"under asyncio, as in a notebook, use {plain}() instead, with no await"
        raise RuntimeError(f"{name}() can be awaited only under Trio: {advice}")


def _settings(
    program: FunctionProgram,
    config: Config,
    schedule: int | str | None,
    check: bool,
    suppress: PathLike | None,
    log: Any,
    time_limit: float,
) -> Settings:
    if not isinstance(config, Config):
        raise TypeError(f"config takes a Config, such as Config.profile(...), not {config!r}")
    plan = plan_for(schedule, check, bool(program.compiled_kernels), config.has_slots)
    suppressions = () if suppress is None else read_suppressions(suppress)
    return Settings(config, plan, check, suppressions, log, time_limit=time_limit)
