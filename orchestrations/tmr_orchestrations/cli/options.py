"""The options that every command with a target takes."""

import dataclasses
import enum
import functools
import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

_SIZE = re.compile(r"\s*([0-9]{1,20})\s*(?:([KMGT])(?:iB)?|B)?\s*", re.IGNORECASE)


class UsageError(Exception):
    """The command cannot do what was asked, and exits with status 2."""


class Profile(enum.StrEnum):
    DEFAULT = "default"
    DEVICE = "device"
    MANUAL_V0 = "manual-v0"


class Runtime(enum.StrEnum):
    TMR = "tensormap_and_ringbuffer"
    HOST = "host_build_graph"


def _ring_option(what: str, variable: str) -> Any:
    return Option(metavar="N[,N,N,N]", envvar=variable, help=f"{what}, for all rings or for each.")


# A dataclass, because importing attrs would slow `tmr --help`.
@dataclasses.dataclass(frozen=True)
class Options:
    target: Annotated[
        str, Argument(help="An example's name, file.py[:name], a program file, or a deps.json.")
    ]
    case: Annotated[str | None, Option(help="The scenario's case; by default its first.")] = None
    profile: Annotated[Profile | None, Option(help="The dependency rules.")] = None
    runtime: Annotated[Runtime | None, Option(help="The runtime to emulate.")] = None
    clusters: Annotated[int | None, Option(help="Each has 1 AIC and 2 AIV cores.")] = None
    task_window: Annotated[str | None, _ring_option("Slots", "PTO2_RING_TASK_WINDOW")] = None
    heap: Annotated[str | None, _ring_option("Bytes, such as 64KiB", "PTO2_RING_HEAP")] = None
    dep_pool: Annotated[str | None, _ring_option("Entries", "PTO2_RING_DEP_POOL")] = None
    tensormap_pool: Annotated[int | None, Option(help="TensorMap entries.")] = None
    schedule: Annotated[str | None, Option(help="A seed, a token or 'live'; else timed.")] = None
    suppress: Annotated[Path | None, Option(help="A TOML file of findings to silence.")] = None
    strict: Annotated[bool, Option("--strict", help="Let warnings fail the run.")] = False
    log: Annotated[Path | None, Option(help="Write the first run's events as JSON Lines.")] = None
    json: Annotated[bool, Option("--json", help="Print one JSON object, and nothing else.")] = False

    def overrides(self) -> dict[str, Any]:
        """The ``Config`` fields that were given, but for the profile."""
        given = {
            "runtime": self.runtime and self.runtime.value,
            "clusters": self.clusters,
            "tensormap_pool": self.tensormap_pool,
        }
        rings = {
            name: _sizes(name, getattr(self, name)) for name in ("task_window", "heap", "dep_pool")
        }
        return {name: value for name, value in (given | rings).items() if value is not None}


def with_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give Typer the fields of ``Options`` in place of the command's first parameter."""
    shared = inspect.signature(Options).parameters
    target, *flags = shared.values()
    _, *own = inspect.signature(command).parameters.values()

    @functools.wraps(command)
    def spread(**values: Any) -> None:
        command(Options(**{name: values.pop(name) for name in shared}), **values)

    parameters = [target, *own, *flags]
    spread.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    spread.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return spread


def _sizes(name: str, text: str | None) -> int | tuple[int, ...] | None:
    if text is None:
        return None
    sizes = []
    for part in text.split(","):
        if not (match := _SIZE.fullmatch(part)):
            option = f"--{name.replace('_', '-')} (or PTO2_RING_{name.upper()})"
            raise UsageError(f"{option} takes sizes such as 4096, 64KiB or 4MiB, not {part!r}")
        sizes.append(int(match[1]) << 10 * " KMGT".index((match[2] or " ").upper()))
    return sizes[0] if len(sizes) == 1 else tuple(sizes)
