"""The options that every command with a target takes, and how they change a configuration."""

import re
from collections.abc import Callable
from typing import Any

import attrs

from tmr_actors.emulator import Settings
from tmr_actors.instruments.progress import Progress
from tmr_actors.schedules import plan_for
from tmr_runtime.base.config import PROFILES, Config
from tmr_runtime.formats.suppressions import read_suppressions
from tmr_runtime.formats.text import PathLike

_SIZE = re.compile(r"\s*([0-9]{1,20})\s*(?:([KMGT])(?:iB)?|B)?\s*", re.IGNORECASE)


class UsageError(ValueError):
    """A target or an option cannot be used as it was given. The command exits with status 2."""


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
        **fields: Any,
    ) -> None:
        if unknown := fields.keys() - attrs.fields_dict(Config):
            raise TypeError(f"there is no option {min(unknown)!r}")
        if profile and profile not in PROFILES:
            raise UsageError(f"there is no profile {profile!r}: choose from {', '.join(PROFILES)}")
        self.case, self.strict, self.log, self.suppress = case, strict, log, suppress
        self.suppressions = read_suppressions(suppress) if suppress else ()
        self._schedule, self._instruments = schedule, [Progress(progress)] if progress else []
        given = {name: _parse(name, value) for name, value in fields.items() if value is not None}
        self._overrides = PROFILES.get(profile or "", {}) | given

    def configure(self, config: Config) -> Config:
        try:
            return attrs.evolve(config, **self._overrides)
        except ValueError as error:
            raise UsageError(f"{error} (set by an option, or by a PTO2_RING_* variable)") from None

    def settings(self, config: Config, check: bool) -> Settings:
        plan, watchers = plan_for(self._schedule, check), self._instruments
        return Settings(config, plan, check, self.suppressions, self.log, instruments=watchers)


def _parse(name: str, value: Any) -> Any:
    """A ring size may be text, such as ``64KiB`` or ``8,16,4,4``."""
    if name not in ("task_window", "heap", "dep_pool") or not isinstance(value, str):
        return value
    sizes = []
    for part in value.split(","):
        if not (match := _SIZE.fullmatch(part)):
            option = f"--{name.replace('_', '-')} (or PTO2_RING_{name.upper()})"
            raise UsageError(f"{option} takes sizes such as 4096, 64KiB or 4MiB, not {part!r}")
        sizes.append(int(match[1]) << 10 * " KMGT".index((match[2] or " ").upper()))
    return sizes[0] if len(sizes) == 1 else tuple(sizes)
