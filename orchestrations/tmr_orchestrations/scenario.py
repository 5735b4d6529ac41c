"""A scenario: an orchestration, with its inputs and a way to tell whether it got them right."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import attrs
from attrs.validators import instance_of, is_callable, optional

from tmr_actors import CppOrchestration, System
from tmr_runtime import Config


def _check_cases(_: object, __: object, cases: Any) -> None:
    if cases is None:
        return
    if not isinstance(cases, Mapping) or not all(
        isinstance(name, str) and isinstance(case, Mapping) for name, case in cases.items()
    ):
        raise TypeError("cases must map each case's name to a dict of keywords for make_args")
    for name, case in cases.items():
        if not isinstance(case.get("config"), Config | None):
            raise TypeError(f"the config of the case {name!r} must be a Config")


@attrs.frozen
class Scenario:
    """What ``tmr`` runs.

    Args:
        orchestration: an async function, a ``System``, or a ``CppOrchestration``, whose default
            profile is ``device``.
        make_args: called with a case's keywords; returns the arguments that follow ``rt``.
        cases: keywords by case name, the default case first. A case's ``config`` is not passed
            on, but replaces the scenario's.
        verify: called on the arguments after a run; it fails by raising.
        reference: fills in the right results, on a copy of the arguments. Every array must then
            match within ``atol + rtol * abs(expected)``, or exactly if it holds integers.
    """

    orchestration: Callable[..., Any] | CppOrchestration | System
    make_args: Callable[..., Sequence[Any]] = attrs.field(validator=is_callable())
    cases: Mapping[str, Mapping[str, Any]] | None = attrs.field(
        default=None, kw_only=True, validator=_check_cases
    )
    verify: Callable[..., object] | None = attrs.field(
        default=None, kw_only=True, validator=optional(is_callable())
    )
    reference: Callable[..., object] | None = attrs.field(
        default=None, kw_only=True, validator=optional(is_callable())
    )
    rtol: float = attrs.field(default=1e-5, kw_only=True)
    atol: float = attrs.field(default=1e-6, kw_only=True)
    config: Config | None = attrs.field(
        default=None, kw_only=True, validator=optional(instance_of(Config))
    )


def cases_of(scenario: Scenario) -> Mapping[str, Mapping[str, Any]]:
    return scenario.cases or {"default": {}}


def config_of(scenario: Scenario, case: str) -> Config:
    usual = "device" if isinstance(scenario.orchestration, CppOrchestration) else "default"
    return cases_of(scenario)[case].get("config") or scenario.config or Config.profile(usual)


def args_of(scenario: Scenario, case: str) -> tuple[Any, ...]:
    keywords = {key: value for key, value in cases_of(scenario)[case].items() if key != "config"}
    args = scenario.make_args(**keywords)
    if not isinstance(args, tuple | list):
        raise TypeError(f"make_args must return a tuple of arguments, not {type(args).__name__}")
    return tuple(args)
