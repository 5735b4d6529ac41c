"""Runs a host's launches while its code is still being read, so that it can go on with real values.

Only a script needs that, as it looks at the results of one run before it makes the next, and a
sub-worker's function. What either then writes becomes part of the plan.
"""

import signal

import attrs
import trio

from tmr_actors.emulator import execute
from tmr_orchestrations.targets.device_python.asking import program_of
from tmr_orchestrations.targets.device_python.chip_run import ChipRun, Given
from tmr_orchestrations.targets.device_python.sub_workers import SubFunction
from tmr_orchestrations.targets.options import Options
from tmr_runtime.base.errors import BuildError
from tmr_runtime.findings.finding import explain
from tmr_runtime.findings.report import Result
from tmr_runtime.host.plan import HostPlan, SubWork
from tmr_runtime.record.token import Token


def rehearse(run: ChipRun, given: Given) -> Result | None:
    """In the order of submission. There is no result if that run fails, or lacks some values."""
    if not given.most_compared:
        return None
    limits = {"compare_up_to": given.most_compared, "time_limit": given.time_limit}
    options = Options(None, None, str(Token("order")), assume=given.assumed, **limits)  # type: ignore[arg-type]
    program, config = program_of(attrs.evolve(run, golden=None), "", options)
    if program.is_too_large:
        return None
    seconds_left, _ = signal.setitimer(signal.ITIMER_REAL, 0)  # it has limits of its own
    try:
        result = trio.run(execute, program, options.settings(program, config, check=False))
    except BuildError:  # as the real run will say
        return None
    finally:
        signal.setitimer(signal.ITIMER_REAL, seconds_left)
    return None if result.error or not result.recording.is_computed else result


def has_functions(plan: HostPlan) -> bool:
    return any(isinstance(job.code, SubWork) and job.code.call for job in plan.jobs)


def settle_functions(plan: HostPlan) -> tuple[str | None, list[str]]:
    """Drop the sub-workers' functions, which stay in this process.

    Returns the first assertion that one failed, and a line for each that could not be run.
    """
    failure, limits = None, []
    for launch, job in zip(plan.launches, plan.jobs, strict=True):
        if isinstance(job.code, SubWork) and isinstance(job.code.call, SubFunction):
            error, job.code.call = job.code.call.error, None
            if isinstance(error, AssertionError):
                failure = failure or f"{launch} fails: {explain(error)}"
            elif error:
                limits.append(f"what {launch.name} does, as it cannot run here: {explain(error)}")
    return failure, limits
