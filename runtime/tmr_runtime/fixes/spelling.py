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
        return f"give {ids} to set_dependencies or add_dep for {where}{_keeping(earlier, later)}"
    return f"add_dep({ids}) to the arguments of {where}"


def remove_dep(earlier: Task, later: Task | Accessor) -> str:
    where = f"{later}{at(later.site)}"
    if isinstance(later.site, CppSite):
        return f"take {_cpp_id(earlier)} out of the dependencies of {where}"
    return f"take {earlier}{at(earlier.site)} out of the dependencies of {where}"


def declare_dep(earlier: Tasks, later: Accessor) -> str:
    ids, where = _ids(earlier, later), at_stack(later.site)
    if isinstance(later.site, CppSite):
        return f"pass {ids} in the accessor's deps and dep_count{where}{_keeping(earlier, later)}"
    return f"pass {ids} in deps={where or f' of {later.name}'}"


def wait_first(earlier: Tasks, later: Task) -> str:
    ids = _ids(earlier, later)
    deps = f"{ids} in its deps" if isinstance(later.site, CppSite) else f"deps=[{ids}]"
    where = f"{later}{at_stack(later.site)}"
    tensor = f"on a tensor that no task writes{_keeping(earlier, later)}"
    return f"call get_tensor_data with {deps} before {where}, {tensor}"


def dummy_before(earlier: Tasks, later: Accessor) -> str:
    """The start of a sentence, which must go on to say what else the dummy takes."""
    ids, where = _ids(earlier, later), f"before {later}{at_stack(later.site)}"
    if isinstance(later.site, CppSite):
        ids += _keeping(earlier, later)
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
        ids = [f"the id of {t.name}" if _how_to_keep(t, user) else _cpp_id(t) for t in tasks]
        return listed(ids, most=_MOST_IDS)
    more = [f"and {len(tasks) - _MOST_IDS:,} more"] if len(tasks) > _MOST_IDS else []
    return ", ".join([task.name for task in tasks[:_MOST_IDS]] + more)


def _keeping(tasks: Tasks, user: Task | Accessor) -> str:
    ways = dict.fromkeys(filter(None, (_how_to_keep(task, user) for task in tasks[:_MOST_IDS])))
    return f" ({'; '.join(ways)})" if ways else ""


def _how_to_keep(task: Task | NewTask, user: Task | Accessor) -> str | None:
    """For an id that its own variable does not hold when ``user`` is reached."""
    if isinstance(task, NewTask) or not isinstance(site := task.site, CppSite):
        return None
    stack = (user.site, *user.site.callers) if user.site else ()
    uses = [use.line or 0 for use in stack if use.path == site.path]
    if not (uses and site.line and site.task_id and site.id_lasts_to):
        return None
    orders, now = site.orders or [], user.order if isinstance(user, Task) else task.order
    if bisect.bisect_left(orders, now) > bisect.bisect_right(orders, task.order):
        return f"keep the ids of {site} in an array, declared before the loop"
    if any(site.line < use <= site.id_lasts_to for use in uses):
        return None
    if uses[0] > site.line:
        return f"keep the id of {site} in a variable, declared outside its block"
    variable = "in a variable, declared before the loop"
    return f"keep the previous pass's id {variable}, and leave it out in the first pass"


def _cpp_id(task: Task | NewTask) -> str:
    if isinstance(task, NewTask):
        return f"the task_id() of {task.name}"
    if isinstance(task.site, CppSite) and task.site.task_id:
        return f"{task.site.task_id} ({task.name})"
    return f"the task_id() of {task}{at(task.site)}"
