"""Launches. A launch is one whole run of an orchestration on one chip."""

from typing import Annotated, Any

import attrs
import msgspec

from tmr_runtime.base.config import Config
from tmr_runtime.base.wording import at

Number = Annotated[int, msgspec.Meta(ge=0, lt=1 << 31)]
Reach = tuple[str, int, int]  # a domain, and a range of bytes in its windows


class Launch(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """The host numbers its launches in the order in which it submits them.

    Attributes:
        chip: ``None`` for a function that runs on the host, in a sub-worker.
        after: the launches that must end first, by the host's dependency rules.
        group: the first of those that begin together with it, if it is one of a group.
        run: the host begins a *run* only when all launches of the one before have ended.
        sizes: its own ring sizes, where they are not those of all launches.
        reaches: the parts of its own windows that it may write. Those are where it is likeliest to
            write its peers'.
    """

    number: Number
    chip: Number | None = 0
    name: str = ""
    site: str | None = None
    after: tuple[Number, ...] = ()
    group: Number | None = None
    run: Number = 0
    sizes: dict[str, Any] = {}
    reaches: tuple[Reach, ...] = ()

    @property
    def is_alone(self) -> bool:
        """Whether it is all of its program, which then has no host of its own."""
        return not self.name

    @property
    def leader(self) -> int:
        """The launch that stands for it in the host's queues."""
        return self.number if self.group is None else self.group

    @property
    def place(self) -> str:
        return "the host" if self.chip is None else f"chip {self.chip}"

    @property
    def in_full(self) -> str:
        return f"{self}, submitted{at(self.site)}" if self.site else str(self)

    def configured(self, config: Config) -> Config:
        return attrs.evolve(config, **self.sizes) if self.sizes else config

    def __str__(self) -> str:
        return f"{self.name} (launch {self.number} on {self.place})"


ALONE = Launch(0)
