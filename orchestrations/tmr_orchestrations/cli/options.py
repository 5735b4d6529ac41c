"""The options that every command with a target takes."""

import dataclasses
import functools
import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

# Spelt out here, because importing the rules would slow `tmr --help`.
Profile = Literal["default", "device", "manual-v0"]
Runtime = Literal["tensormap_and_ringbuffer", "host_build_graph"]
Platform = Literal["a2a3", "a5"]
Json = Annotated[bool, Option("--json", help="Print one JSON object, and nothing else.")]


TARGETS = (
    "A manifest, a scene test (test_x.py[:Class]), a PyPTO folder, an example's name, "
    "a scenario (file.py[:name]), a program file, or a deps.json."
)
_ASSUME = "What C++ reads in a tensor that nobody computed. May be repeated."
_COMPARE = "Work out and compare results if the C++ arguments total this much or less; 256MiB."
_DATA = "A folder of .pt and .npy files, each named after the C++ argument whose values it has."


def _ring_option(what: str, variable: str) -> Any:
    return Option(metavar="N[,N,N,N]", help=f"{what}, for all rings or for each; or {variable}.")


# A dataclass, because importing attrs would slow `tmr --help`.
@dataclasses.dataclass(frozen=True)
class CommonOptions:
    target: Annotated[str, Argument(help=TARGETS)]
    case: Annotated[str | None, Option(help="The scenario's or the scene's case.")] = None
    profile: Annotated[Profile | None, Option(help="The dependency rules.")] = None
    runtime: Annotated[Runtime | None, Option(help="The runtime to emulate.")] = None
    platform: Annotated[Platform | None, Option(help="Take only what is for this chip.")] = None
    clusters: Annotated[int | None, Option(help="Each has 1 AIC and 2 AIV cores.")] = None
    task_window: Annotated[str | None, _ring_option("Slots", "PTO2_RING_TASK_WINDOW")] = None
    heap: Annotated[str | None, _ring_option("Bytes, such as 64KiB", "PTO2_RING_HEAP")] = None
    dep_pool: Annotated[str | None, _ring_option("Entries", "PTO2_RING_DEP_POOL")] = None
    tensormap_pool: Annotated[int | None, Option(help="TensorMap entries.")] = None
    schedule: Annotated[str | None, Option(help="A seed, a token or 'live'; else timed.")] = None
    assume: Annotated[list[str] | None, Option(metavar="NAME=VALUE", help=_ASSUME)] = None
    data: Annotated[Path | None, Option(metavar="FOLDER", help=_DATA)] = None
    declared: Annotated[bool | None, Option(help="Do not run C++ kernels.")] = None
    max_calls: Annotated[int | None, Option(help="How many calls C++ may make; 500,000.")] = None
    time_limit: Annotated[float | None, Option(help="Seconds for a kernel; C++ 10, NumPy 600.")] = (
        None
    )
    compare_up_to: Annotated[str | None, Option(metavar="SIZE", help=_COMPARE)] = None
    chip: Annotated[int | None, Option(help="Which run, of a target that has several.")] = None
    suppress: Annotated[Path | None, Option(help="A TOML file of findings to silence.")] = None
    strict: Annotated[bool | None, Option(help="Let warnings fail the run.")] = None
    log: Annotated[Path | None, Option(help="Write the first run's events as JSON Lines.")] = None
    json: Json = False

    @property
    def flags(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "json"}

    def keywords(self, own: dict[str, Any] | None = None, target: Any = None) -> dict[str, Any]:
        """As the function behind a command takes them, with its ``own`` flags, for one target."""
        flags = self.flags | (own or {})
        usual = {"environ": os.environ, "shares_assumptions": not self.assume}
        return usual | with_defaults(flags, target or self.target)


def with_defaults(flags: dict[str, Any], target: str | None) -> dict[str, Any]:
    """Those that are ``None`` come from ``[tool.tmr]``, unless a variable sets them, or else go."""
    from tmr_orchestrations import project_defaults

    given = {name: value for name, value in flags.items() if value is not None}
    unset = {name for name in flags - given.keys() if not os.getenv(f"PTO2_RING_{name.upper()}")}

    def wanted(table: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in table.items() if name in unset or name == "match"}

    defaults = wanted(project_defaults(target=target))
    if "overrides" in defaults:
        defaults["overrides"] = list(map(wanted, defaults["overrides"]))
    return defaults | given


def with_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give Typer the fields of ``CommonOptions`` in place of the command's first parameter.

    A command that has ``targets`` of its own gets no ``target``.
    """
    shared = inspect.signature(CommonOptions).parameters
    target, *flags = shared.values()
    _, *own = inspect.signature(command).parameters.values()

    @functools.wraps(command)
    def spread(**values: Any) -> None:
        command(CommonOptions(**{name: values.pop(name, None) for name in shared}), **values)

    parameters = [*own, *flags] if own and own[0].name == "targets" else [target, *own, *flags]
    spread.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    spread.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return spread
