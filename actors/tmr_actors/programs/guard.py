"""Where ``rt`` calls are handed in. It sees that they come one at a time, and are all awaited."""

import sys
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from tmr_actors.orchestrator import OrchestratorActor
from tmr_runtime.base.errors import misuse
from tmr_runtime.base.sites import Site, SiteCache
from tmr_runtime.calls.call import Call

C = TypeVar("C", bound=Call)
T = TypeVar("T")


class Desk:
    def __init__(self, actor: OrchestratorActor) -> None:
        self.actor = actor
        self._sites = SiteCache()
        self._busy = False
        self._closed = False
        self._unused: tuple[Site, str] | None = None  # the site, and what is missing there
        self._coroutine: Coroutine[Any, Any, Any] | None = None

    def arrive(self) -> Site:
        """Check that a new call may begin, and return the line that called our caller."""
        site = self._sites.of(sys._getframe(2))
        if self._closed:
            raise misuse("this rt belongs to a run that has ended", site)
        if failure := self.actor.machine.failure:
            raise failure
        if self._unused:
            self.check_all_used()
        if self._busy:
            problem = "two rt calls are under way at once: an orchestration is sequential"
            raise self.actor.machine.fail(misuse(problem, site))
        return site

    def expect_entry(self, site: Site) -> None:
        self._unused = site, "this scope was never entered: write `async with rt.scope():`"

    def entered(self) -> None:
        if not self._coroutine:
            self._unused = None

    def hand_in(self, call: C, site: Site, answer: Callable[[C, Any], T]) -> Coroutine[Any, Any, T]:
        self._unused = site, "this call was never awaited: write `await rt...`"
        self._coroutine = self._perform(call, answer)
        return self._coroutine

    def check_all_used(self) -> None:
        if self._unused:
            site, advice = self._unused
            raise self.actor.machine.fail(misuse(advice, site))

    def close(self) -> None:
        self._closed = True
        if self._coroutine:
            self._coroutine.close()  # or Python would warn of it too

    async def _perform(self, call: C, answer: Callable[[C, Any], T]) -> T:
        self._unused = self._coroutine = None
        self._busy = True
        try:
            return answer(call, await self.actor.perform(call))
        finally:
            self._busy = False
