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
from tmr_runtime.record.token import Token, Work

Plan = Token | Literal["live"]


def plan_for(
    schedule: int | str | None, check: bool, delays_cpp: bool = False, has_slots: bool = False
) -> Plan:
    """What a user's ``schedule`` argument means. Raises ``FormatError`` for a bad token."""
    if schedule is None or schedule == "timed":
        return Token("timed", (), check, delays_cpp and check, has_slots)
    if schedule == "live":
        return "live"
    if isinstance(schedule, str):
        if not _SEED.fullmatch(schedule):
            return Token.parse(schedule)
        return Token(int(schedule), delays_cpp=delays_cpp, has_slots=has_slots)
    if isinstance(schedule, bool) or not hasattr(schedule, "__index__"):
        raise TypeError(f'a schedule is None, a seed, a token or "live", not {schedule!r}')
    return plan_for(str(operator.index(schedule)), check, delays_cpp, has_slots)


def base_order(plan: Plan, is_watched: bool) -> Schedule[Any]:
    if plan == "live" or plan.base == "timed":
        return Timed(postdates=plan != "live" and not plan.holds, is_watched=is_watched)
    return SubmitOrder() if plan.base == "order" else Seeded(plan.base)


def overlapped_tasks(plan: Plan) -> Callable[[Task], bool]:
    """Tells the tasks whose units may have other work run between their start and their finish."""
    if plan == "live" or plan.base != "order":
        return lambda task: True
    finishes = (hold.work for hold in plan.holds if hold.step == "finish")
    held = {work.task for work in finishes if isinstance(work, Work)}
    return lambda task: task.sync_start or task.id in held


_SEED = re.compile("-?[0-9]{1,80}")
