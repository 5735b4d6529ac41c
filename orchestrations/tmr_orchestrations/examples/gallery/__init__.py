"""A gallery of bugs, each beside its fix."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tmr_orchestrations import Scenario
from tmr_runtime import Config


def bug_and_fix(
    orchestration: Callable[..., Any], reference: Callable[..., None], config: Config | None = None
) -> Scenario:
    """The scenario for ``orchestration(rt, x, out, fixed)``, where ``x`` is 1 to 8."""

    def make_args(fixed: bool) -> tuple[Any, ...]:
        return np.arange(1, 9, dtype=np.float32), np.zeros(8, np.float32), fixed

    cases = {"buggy": {"fixed": False}, "fixed": {"fixed": True}}
    return Scenario(orchestration, make_args, cases=cases, reference=reference, config=config)
