"""How to make one call wait for others, in a way that the run's rules accept."""

from tmr_runtime.base.config import Config
from tmr_runtime.base.wording import at_stack, listed
from tmr_runtime.calls.call import Accessor, Task
from tmr_runtime.calls.scopes import may_depend
from tmr_runtime.findings import spelling
from tmr_runtime.findings.spelling import Tasks


def ordering_fix(
    earlier: Tasks, later: Task | Accessor, config: Config, for_device: bool = False
) -> str:
    """With ``for_device``, it uses only what today's device has, whatever the profile."""
    if isinstance(later, Accessor):
        if not config.variant.concurrent:
            return f"move {later}{at_stack(later.site)} into a kernel, or out of the run"
        if config.profile_name == "device" or (for_device and config.manual_scope == "bypass"):
            return dummy_fix(earlier, later)
        return spelling.declare_dep(earlier, later)
    if all(may_depend(later, task.id, config) for task in earlier):
        return spelling.add_dep(earlier, later)
    if not config.variant.concurrent:
        names = [task.name for task in earlier]
        return f"put {listed([*names, later.name])} in one manual scope, and " + spelling.add_dep(
            earlier, later
        )
    return spelling.wait_first(earlier, later)


def dummy_fix(earlier: Tasks, later: Accessor) -> str:
    """The device's accessors take no dependencies, so they must come across a task that does."""
    start, tensor = spelling.dummy_before(earlier, later), later.tensor
    if later.scope.manual or tensor.buffer.read_only:  # the dummy could leave no entry
        return f"{start} and a new output of one element, and call set_tensor_data on that output"
    # An INOUT would remove the writers' entries, and with them the consumers that a set awaits.
    unmarked = ", as a view without manual_dep" * bool(tensor.manual_dep)
    return f"{start} and add_output of {tensor}{unmarked}"
