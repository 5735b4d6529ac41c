"""Words for a NumPy kernel's failure."""

from tmr_actors.kernels.watchdog import Overdue
from tmr_runtime.base.errors import KernelError
from tmr_runtime.base.lines import one_line
from tmr_runtime.base.sites import raised_at
from tmr_runtime.base.wording import at
from tmr_runtime.calls.call import Task

ONLY_THE_BLOCK = "a kernel can await only block.wait, block.barrier, block.push and block.pop"
_HINTS = {  # by words in the error
    "read-only": "INPUT views are read-only: use add_inout",
    "running event loop": ONLY_THE_BLOCK,
    "from async context": f"{ONLY_THE_BLOCK}, and cannot use Trio's nurseries or time-outs",
    "NoneType can't be used in 'await'": "block.notify takes no `await`",
    "'NoneType' object can't be awaited": "block.notify takes no `await`",
}


def blame(task: Task, unit: int, error: BaseException, time_limit: float) -> KernelError:
    block, lane, _ = task.unit(unit)
    who = one_line(f"{task}, submitted{at(task.site)},")
    part = f" in block {block} on {lane}" if task.units > 1 else ""
    if isinstance(error, Overdue):
        return KernelError(
            f"{who} is still running{part}{raised_at(error)} after {time_limit:g} s\n"
            "  why    nothing else runs meanwhile, so a loop that polls can never end\n"
            "  fix    make it an `async def`, and await block.wait; if it is only long, "
            "raise --time-limit"
        )
    hint = "".join(f" ({hint})" for words, hint in _HINTS.items() if words in str(error))
    return KernelError(f"{who} raised {type(error).__name__}{part}: {error}{hint}")
