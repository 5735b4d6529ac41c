"""Guards the ``rt`` calls of a Python orchestration: they come one at a time, and are all awaited.

Python runs a coroutine only when it is awaited, so a forgotten ``await`` would silently drop a
call. The guard remembers the call that was last made until it starts to run. If the next call, or
the orchestration's end, comes first, the run fails with the line of the forgotten one.
"""

import sys
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from tmr_actors.orchestrator import OrchestratorActor
from tmr_runtime.base.errors import misuse
from tmr_runtime.base.sites import Site, SiteCache
from tmr_runtime.calls.call import Call

C = TypeVar("C", bound=Call)
T = TypeVar("T")


class CallGuard:
    """Invariant: at most one call has been made and not yet finished."""

    def __init__(self, actor: OrchestratorActor) -> None:
        self.actor = actor
        self._sites = SiteCache()
        self._busy = False
        self._closed = False
        self._forgotten: tuple[Site, str] | None = None  # a site, and the advice for it
        self._coroutine: Coroutine[Any, Any, Any] | None = None

    def begin_call(self) -> Site:
        """Return the user's line that called our caller, or raise if no call may begin now."""
        site = self._sites.of(sys._getframe(2))
        if self._closed:
            raise misuse("this rt belongs to a run that has ended", site)
        if failure := self.actor.failure:
            raise failure
        if self._forgotten:
            self.check_none_forgotten()
        if self._busy:
            problem = "two rt calls are under way at once: an orchestration is sequential"
            raise self.actor.fail(misuse(problem, site))
        return site

    def expect_entry(self, site: Site) -> None:
        self._forgotten = site, "this scope was never entered: write `async with rt.scope():`"

    def entered(self) -> None:
        if not self._coroutine:
            self._forgotten = None

    def pending(self, call: C, site: Site, answer: Callable[[C, Any], T]) -> Coroutine[Any, Any, T]:
        self._forgotten = site, "this call was never awaited: write `await rt...`"
        self._coroutine = self._perform(call, answer)
        return self._coroutine

    def check_none_forgotten(self) -> None:
        if self._forgotten:
            site, advice = self._forgotten
            raise self.actor.fail(misuse(advice, site))

    def close(self) -> None:
        self._closed = True
        if self._coroutine:
            self._coroutine.close()  # else Python would warn that it was never awaited

    async def _perform(self, call: C, answer: Callable[[C, Any], T]) -> T:
        self._forgotten = self._coroutine = None
        self._busy = True
        try:
            return answer(call, await self.actor.perform(call))
        finally:
            self._busy = False
