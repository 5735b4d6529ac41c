"""Which message goes next: one strategy a file, behind the ``Schedule`` protocol."""

import operator
import re
from collections.abc import Callable
from typing import Any, Literal

from tmr_actors.schedules.protocol import Schedule
from tmr_actors.schedules.seeded import Seeded
from tmr_actors.schedules.submit_order import SubmitOrder
from tmr_actors.schedules.timed import Timed
from tmr_runtime.calls.call import Task
from tmr_runtime.record.token import Token

Plan = Token | Literal["live"]


def plan_for(schedule: int | str | None, check: bool, delays_cpp: bool = False) -> Plan:
    """What a user's ``schedule`` argument means. Raises ``FormatError`` for a bad token."""
    if schedule is None or schedule == "timed":
        return Token("timed", lands_at_finish=check, delays_cpp=delays_cpp and check)
    if schedule == "live":
        return "live"
    if isinstance(schedule, str):
        is_seed = _SEED.fullmatch(schedule)
        return Token(int(schedule), delays_cpp=delays_cpp) if is_seed else Token.parse(schedule)
    if isinstance(schedule, bool) or not hasattr(schedule, "__index__"):
        raise TypeError(f'a schedule is None, a seed, a token or "live", not {schedule!r}')
    return plan_for(str(operator.index(schedule)), check, delays_cpp)


def base_order(plan: Plan, is_watched: bool) -> Schedule[Any]:
    if plan == "live" or plan.base == "timed":
        return Timed(postdates=plan != "live" and not plan.holds, is_watched=is_watched)
    return SubmitOrder() if plan.base == "order" else Seeded(plan.base)


def overlapped_tasks(plan: Plan) -> Callable[[Task], bool]:
    """Tells the tasks whose units may have other work run between their start and their finish."""
    if plan == "live" or plan.base != "order":
        return lambda task: True
    held = {hold.work.task for hold in plan.holds if hold.step == "finish"}
    return lambda task: task.sync_start or task.id in held


_SEED = re.compile("-?[0-9]{1,80}")
