"""The options that every command with a target takes, and how they change a configuration."""

import contextlib
import functools
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import attrs

from tmr_actors import CppOrchestration
from tmr_actors.cpp.orchestration.description import MOST_COMPARED
from tmr_actors.emulator import Settings
from tmr_actors.instruments.protocol import KERNELS_COMPILED, Activity, Instrument, TaskProgress
from tmr_actors.programs.protocol import Program
from tmr_actors.schedules import plan_for
from tmr_runtime.base.config import PROFILES, RING_SETTINGS, Config
from tmr_runtime.checks.checker import Doing
from tmr_runtime.formats.files import PathLike
from tmr_runtime.formats.suppressions import read_suppressions
from tmr_runtime.memory.unknowns import unmatched_error

Loaded = list[tuple[Program, Config]]  # a target is one program, or several independent ones
T = TypeVar("T")

_PLATFORMS = "a2a3", "a5"
_SIZE = re.compile(r"\s*([0-9]{1,20})\s*(?:([KMGT])(?:iB)?|B)?\s*", re.IGNORECASE)


class UsageError(ValueError):
    """A target or an option cannot be used as it was given. The command exits with status 2."""


class OtherPlatform(UsageError):
    """The target is not for the chip that ``--platform`` names."""


class Options:
    """The remaining keywords are fields of ``Config``. ``None`` leaves the target's value."""

    def __init__(
        self,
        case: str | None,
        profile: str | None,
        schedule: int | str | None = None,
        suppress: PathLike | None = None,
        strict: bool = False,
        log: Any = None,
        progress: Callable[[], object] | None = None,
        assume: Mapping[str, float] | Sequence[str] | None = None,
        data: PathLike | None = None,
        max_calls: int | None = None,
        time_limit: float | None = None,
        compare_up_to: int | str | None = None,
        chip: int | None = None,
        declared: bool = False,
        building: Callable[[int, int], object] | None = None,
        doing: Doing | None = None,
        platform: str | None = None,
        environ: Mapping[str, str] | None = None,
        shares_assumptions: bool = False,  # with other targets, so this one need not have them all
        is_one_of_many: bool = False,  # so the data may all be for the others
        **fields: Any,
    ) -> None:
        if unknown := fields.keys() - attrs.fields_dict(Config):
            raise TypeError(f"there is no option {min(unknown)!r}")
        if profile and profile not in PROFILES:
            raise UsageError(f"there is no profile {profile!r}: choose from {', '.join(PROFILES)}")
        if platform not in (None, *_PLATFORMS):
            raise UsageError(f"there is no platform {platform!r}: choose {' or '.join(_PLATFORMS)}")
        if time_limit is not None and not time_limit > 0:
            raise UsageError(f"--time-limit must be > 0, not {time_limit}")
        self.case, self.strict, self.log, self.suppress = case, strict, log, suppress
        self.suppressions = read_suppressions(suppress) if suppress else ()
        self._schedule, self.chip, self.declared = schedule, chip, declared
        self._shares_assumptions = shares_assumptions
        if data is not None and not Path(data).is_dir():
            raise UsageError(f"--data takes a folder, and {data} is none")
        self.data, self.is_one_of_many = data, is_one_of_many
        self.most_compared = MOST_COMPARED
        if compare_up_to is not None:
            self.most_compared = _size(str(compare_up_to), "--compare-up-to")
        self._instruments: list[Instrument] = [TaskProgress(progress)] if progress else []
        self._instruments += [Activity(self.doing)] if building or doing else []
        self._building, self._doing, self.platform = building, doing, platform
        for_cpp = {"assume": _assumptions(assume), "max_calls": max_calls, "time_limit": time_limit}
        self.for_cpp: dict[str, Any] = {
            name: value for name, value in for_cpp.items() if value is not None
        }
        self.for_cpp |= {"declared": True} if declared else {}
        given = {name: _parse(name, value) for name, value in fields.items() if value is not None}
        self._overrides = PROFILES.get(profile or "", {}) | given
        self._variables = {
            name: _parse(name, text)
            for name in RING_SETTINGS
            if name not in given and (text := (environ or {}).get(f"PTO2_RING_{name.upper()}"))
        }

    def doing(self, what: str, done: int, total: int | None) -> None:
        if self._doing:
            self._doing(what, done, total)
        if self._building and total and what == KERNELS_COMPILED:
            self._building(done, total)

    def require_platform(self, target: str, own: str) -> None:
        """A simulator counts as its chip, and a target that names none is for any."""
        if own and not own.startswith(self.platform or ""):
            raise OtherPlatform(f"{target} is for {own}, and --platform is {self.platform}")

    def configure(self, config: Config, own: Sequence[Mapping[str, Any]] = ()) -> Config:
        """``own`` are a scene's ring sizes. They win over the variables, and lose to options."""
        try:
            config = attrs.evolve(config, **self._variables | self._overrides)
            return attrs.evolve(functools.reduce(with_own_sizes, own, config), **self._overrides)
        except ValueError as error:
            raise UsageError(f"{error} (set by an option, or by a PTO2_RING_* variable)") from None

    def pick(self, launches: Sequence[T]) -> T:
        """The one that ``--chip`` names, or else the first."""
        if not 0 <= (number := self.chip or 0) < len(launches):
            raise UsageError(f"--chip takes 0 to {len(launches) - 1} here, not {number}")
        return launches[number]

    def refuse_cpp_options(self, target: object) -> None:
        """The limits are let through, since one may be set for a whole project."""
        if "assume" in self.for_cpp and not self._shares_assumptions:
            raise UsageError(f"--assume is for C++ orchestrations, and {target} has none")
        if self.data and not self.is_one_of_many:
            raise UsageError(f"--data is for C++ orchestrations, and {target} has none")

    def refuse_unmatched(self, by_run: Sequence[Sequence[str]]) -> list[str]:
        """Given the assumed names that each run lacked, returns those that all were free to."""
        shared = self.for_cpp.get("assume", {}) if self._shares_assumptions else {}
        lacked = [name for name in by_run[0] if all(name in names for names in by_run)]
        if names := [name for name in lacked if name not in shared]:
            raise UsageError(str(unmatched_error(names)))
        return lacked

    def settings(self, program: Program, config: Config, check: bool) -> Settings:
        plan = plan_for(self._schedule, check, bool(program.compiled_kernels), config.has_slots)
        watchers = self._instruments
        settings = Settings(config, plan, check, self.suppressions, self.log, instruments=watchers)
        time_limit = self.for_cpp.get("time_limit", settings.time_limit)
        return attrs.evolve(settings, time_limit=time_limit, fixed_sizes=set(self._overrides))


def with_own_sizes(config: Config, own: Mapping[str, Any]) -> Config:
    """A size that is absent or 0 stays as it is, and so does a ring whose item is 0."""
    sizes: dict[str, Any] = {}
    for name in RING_SETTINGS:
        size, usual = own.get(name), config.sizes(name)
        if isinstance(size, list | tuple) and len(size) == len(usual):
            size = [item or old for item, old in zip(size, usual, strict=True)]
        sizes[name] = size or getattr(config, name)
    return attrs.evolve(config, **sizes)


def with_options(cpp: CppOrchestration, for_cpp: dict[str, Any]) -> CppOrchestration:
    assume = {**cpp.assume, **for_cpp.get("assume", {})}
    try:
        return attrs.evolve(cpp, **{**for_cpp, "assume": assume})
    except ValueError as error:
        raise UsageError(str(error)) from None


def _assumptions(given: Mapping[str, float] | Sequence[str] | None) -> dict[str, float] | None:
    """Each may be text, such as ``length=9``."""
    if not given:
        return None
    if isinstance(given, Mapping):
        return dict(given)
    assumed = {}
    for text in [given] if isinstance(given, str) else given:
        name, _, value = (part.strip() for part in text.rpartition("="))
        if not name or (number := _number(value)) is None:
            raise UsageError(
                f"--assume takes a tensor's name and a number, as in n=4, not {text!r}"
            )
        assumed[name] = number
    return assumed


def _number(text: str) -> float | None:
    for read in int, functools.partial(int, base=0), float:
        with contextlib.suppress(ValueError):
            return read(text)
    return {"true": 1, "false": 0}.get(text.lower())


def _parse(name: str, value: Any) -> Any:
    """A ring size may be text, such as ``64KiB`` or ``8,16,4,4``."""
    if name not in RING_SETTINGS or not isinstance(value, str):
        return value
    option = f"--{name.replace('_', '-')} (or PTO2_RING_{name.upper()})"
    sizes = [_size(part, option) for part in value.split(",")]
    return sizes[0] if len(sizes) == 1 else tuple(sizes)


def _size(text: str, option: str) -> int:
    if not (match := _SIZE.fullmatch(text)):
        raise UsageError(f"{option} takes sizes such as 4096, 64KiB or 4MiB, not {text!r}")
    return int(match[1]) << 10 * " KMGT".index((match[2] or " ").upper())
