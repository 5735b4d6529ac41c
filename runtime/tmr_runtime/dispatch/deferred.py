"""The limits of deferred completion.

A kernel may return with *conditions*, which frees its core. Its task completes once all have held.
"""

from tmr_runtime.base.errors import ErrorCode, FatalError
from tmr_runtime.base.sites import Site
from tmr_runtime.base.wording import at
from tmr_runtime.calls.call import Task

MOST_CONDITIONS = 64  # of one kernel's call, and of one task
MOST_DEFERRED = 64  # tasks of one chip

_FEWER = "\n  fix      let the senders add to one counter, and wait for their sum"


def refused_condition(task: Task, code: int, cause: str, line: Site | None) -> FatalError:
    """A kernel has registered a condition that the runtime does not take."""
    known = ErrorCode(code) if code in list(ErrorCode) else ErrorCode.ASYNC_COMPLETION_INVALID
    fix = _FEWER if known is ErrorCode.ASYNC_WAIT_OVERFLOW else ""
    return FatalError(known, f"{task}, submitted{at(task.site)}, {cause}{fix}", line or task.site)


def too_many_conditions(task: Task, count: int) -> FatalError:
    problem = f"the blocks and lanes of {task} have {count} conditions, and the most is "
    code = ErrorCode.ASYNC_REGISTRATION_FAILED
    return FatalError(code, f"{problem}{MOST_CONDITIONS}{_FEWER}", task.site)


def too_many_deferred(task: Task) -> FatalError:
    problem = f"{task} defers its completion while {MOST_DEFERRED} other tasks of its chip do, "
    problem += "and that is the most\n  fix      make it depend on one of those"
    return FatalError(ErrorCode.ASYNC_WAIT_OVERFLOW, problem, task.site)
