"""The changes that fixes ask for, spelt in the API of the line that is to change."""

from tmr_runtime.base.sites import CppSite
from tmr_runtime.base.wording import at
from tmr_runtime.calls.call import Accessor, Task


def add_dep(earlier: Task, later: Task) -> str:
    if isinstance(later.site, CppSite):
        return f"give {_id_of(earlier)} to set_dependencies or add_dep for {later}{at(later.site)}"
    return f"add_dep({earlier.name}) to the arguments of {later}{at(later.site)}"


def declare_dep(earlier: Task, later: Accessor) -> str:
    if isinstance(later.site, CppSite):
        return f"pass {_id_of(earlier)} in the accessor's deps and dep_count{at(later.site)}"
    return f"pass {earlier.name} in deps={at(later.site) or f' of {later.name}'}"


def wait_first(earlier: Task, later: Task) -> str:
    in_cpp = isinstance(later.site, CppSite)
    deps = f"{_id_of(earlier)} in its deps" if in_cpp else f"deps=[{earlier.name}]"
    return f"call get_tensor_data with {deps} before {later}{at(later.site)}"


def initial_value(tensor: str, creator: Task) -> str:
    if isinstance(creator.site, CppSite):
        return f"call set_initial_value on the create-info of {tensor}{at(creator.site)}"
    return f"give {tensor} an initial_value{at(creator.site)}"


def deps_parameter(call: Task | Accessor) -> str:
    return "deps and dep_count" if isinstance(call.site, CppSite) else "deps="


def _id_of(task: Task) -> str:
    if isinstance(task.site, CppSite) and task.site.task_id:
        return f"{task.site.task_id} ({task.name})"
    return f"the task_id() of {task}{at(task.site)}"
