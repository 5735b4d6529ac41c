"""The changes that fixes ask for, spelt in the API of the line that is to change."""

import bisect
from collections.abc import Sequence
from typing import NamedTuple

from tmr_runtime.base.ids import TaskId
from tmr_runtime.base.sites import CppSite
from tmr_runtime.base.wording import at, at_stack, listed
from tmr_runtime.calls.call import Accessor, Task

_MOST_IDS = 24


class NewTask(NamedTuple):
    """A task that the same fix adds."""

    name: str
    id: TaskId  # of the task that it directly follows, in the same scope


Tasks = Sequence[Task | NewTask]


def add_dep(earlier: Tasks, later: Task) -> str:
    ids, where = _ids(earlier, later), f"{later}{at_stack(later.site)}"
    if isinstance(later.site, CppSite):
        return f"give {ids} to set_dependencies or add_dep for {where}"
    return f"add_dep({ids}) to the arguments of {where}"


def remove_dep(earlier: Task, later: Task | Accessor) -> str:
    where = f"{later}{at(later.site)}"
    if isinstance(later.site, CppSite):
        return f"take {_cpp_id(earlier)} out of the dependencies of {where}"
    return f"take {earlier}{at(earlier.site)} out of the dependencies of {where}"


def declare_dep(earlier: Tasks, later: Accessor) -> str:
    ids, where = _ids(earlier, later), at_stack(later.site)
    if isinstance(later.site, CppSite):
        return f"pass {ids} in the accessor's deps and dep_count{where}"
    return f"pass {ids} in deps={where or f' of {later.name}'}"


def wait_first(earlier: Tasks, later: Task) -> str:
    ids = _ids(earlier, later)
    deps = f"{ids} in its deps" if isinstance(later.site, CppSite) else f"deps=[{ids}]"
    where = f"{later}{at_stack(later.site)}"
    return f"call get_tensor_data with {deps} before {where}, on a tensor that no task writes"


def dummy_before(earlier: Tasks, later: Accessor) -> str:
    """The start of a sentence, which must go on to say what else the dummy takes."""
    ids, where = _ids(earlier, later), f"before {later}{at_stack(later.site)}"
    if isinstance(later.site, CppSite):
        return f"{where}, call rt_submit_dummy_task with {ids} in its dependencies"
    return f"{where}, submit a dummy task with add_dep({ids})"


def initial_value(tensor: str, creator: Task) -> str:
    if isinstance(creator.site, CppSite):
        return f"call set_initial_value on the create-info of {tensor}"
    return f"give {tensor} an initial_value"


def deps_parameter(call: Task | Accessor) -> str:
    return "deps and dep_count" if isinstance(call.site, CppSite) else "deps="


def _ids(tasks: Tasks, user: Task | Accessor) -> str:
    if isinstance(user.site, CppSite):
        return listed([_kept_id(task, user) or _cpp_id(task) for task in tasks], most=_MOST_IDS)
    more = [f"and {len(tasks) - _MOST_IDS:,} more"] * (len(tasks) > _MOST_IDS)
    return ", ".join([task.name for task in tasks[:_MOST_IDS]] + more)


def _kept_id(task: Task | NewTask, user: Task | Accessor) -> str | None:
    """For an id that its own variable does not hold at ``user``, so that it must be kept."""
    if isinstance(task, NewTask) or not isinstance(site := task.site, CppSite):
        return None
    uses = [s for s in (user.site, *user.site.callers) if s.path == site.path] if user.site else []
    if not (uses and site.line and site.task_id and site.id_lasts_to):
        return None
    lines, what = [use.line or 0 for use in uses], f"the id of {task.name}{at(site)}"
    orders, now = site.orders or [], user.order if isinstance(user, Task) else task.order
    newer = bisect.bisect_left(orders, now) - bisect.bisect_right(orders, task.order)
    if newer > 0:
        return f"{what} (keep each pass's in an array of PTO2TaskId, declared before the loop)"
    if any(site.line < line <= site.id_lasts_to for line in lines):
        return None
    if lines[0] <= site.line:
        keep = "keep the previous pass's id in a PTO2TaskId that is declared before the loop"
        return f"{what} ({keep}, and skip it while that is not valid)"
    return f"{what} (keep it in a PTO2TaskId that is declared outside its block)"


def _cpp_id(task: Task | NewTask) -> str:
    if isinstance(task, NewTask):
        return f"the task_id() of {task.name}"
    if isinstance(task.site, CppSite) and task.site.task_id:
        return f"{task.site.task_id} ({task.name})"
    return f"the task_id() of {task}{at(task.site)}"
