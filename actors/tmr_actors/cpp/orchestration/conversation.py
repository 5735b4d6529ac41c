"""Follows one run of the child: each of its messages becomes a call, an answer or the run's end."""

import collections
import time
from pathlib import Path

from tmr_actors.cpp import messages
from tmr_actors.cpp.connection import Child
from tmr_actors.cpp.messages import Ending
from tmr_actors.cpp.orchestration.description import CppOrchestration
from tmr_actors.cpp.orchestration.tasks import Tasks
from tmr_actors.cpp.orchestration.tensors import Elements, Tensors
from tmr_actors.cpp.source import Locator, Places
from tmr_actors.orchestrator import OrchestratorActor
from tmr_runtime.base import errors
from tmr_runtime.base.errors import BuildError, CrashError, IncompleteError
from tmr_runtime.base.sites import Site

# A loop that polls gets this share of the limit on calls, once no task is left to change anything.
_IDLE_READS_SHARE = 50
_LEVELS = {level.encode(): level for level in ("debug", "info", "warning", "error")}


class Conversation:
    def __init__(
        self,
        cpp: CppOrchestration,
        library: Path,
        actor: OrchestratorActor,
        tensors: Tensors,
        places: Places,
    ) -> None:
        self._cpp, self._library, self._actor, self._places = cpp, library, actor, places
        self._locator = Locator(library)
        self._elements = Elements(actor, tensors)
        self._tasks = Tasks(actor, cpp, tensors, places)
        self._idle_reads = collections.Counter[object]()  # since the last submit or write
        self._idle_since = 0.0

    async def follow(self, child: Child[messages.Message]) -> None:
        """Return when the orchestration does.

        Raises:
            FatalError: as a Python orchestration's calls do.
            CrashError, IncompleteError, BuildError: as their names say.
        """
        try:
            await self._follow(child)
        finally:
            self._locator.close()
            self._elements.settle()

    async def _follow(self, child: Child[messages.Message]) -> None:
        calls = 0
        while not isinstance(message := await child.receive(), messages.End):
            if (calls := calls + 1) > self._cpp.max_calls:
                raise self._endless(self._site(message), f"made {calls - 1:,} calls", "max-calls")
            try:
                if answer := await self._perform(message):
                    child.send(answer)
            except ValueError as error:
                # These are no faults of the message.
                if self._actor.machine.failure or isinstance(error, BuildError):
                    raise
                if isinstance(message, messages.Pointer):
                    raise self._crash(self._site(message), error) from None
                code = errors.ErrorCode.INVALID_ARGS
                raise errors.FatalError(code, str(error), self._site(message)) from None
        self._end(message)

    async def _perform(self, message: messages.Message) -> bytes | None:
        actor, site = self._actor, self._site(message)
        if isinstance(message, messages.Submit):
            self._idle_reads.clear()
            self._elements.settle()
            await actor.perform(self._tasks.task(message, site))
            return None
        if isinstance(message, messages.Access):
            self._count_read((message.view, message.index), message.bits is None, site)
            return await self._elements.through_accessor(message, site)
        if isinstance(message, messages.Pointer):
            self._count_read(message.address, message.data is None, site)
            return await self._elements.through_pointer(message, site)
        if isinstance(message, messages.ScopeBegin):
            await actor.perform(actor.scopes.begin(message.manual, site))
        elif isinstance(message, messages.ScopeEnd):
            await actor.perform(actor.scopes.end())
        elif isinstance(message, messages.GraphBegin):
            await actor.perform(actor.scopes.begin(False, site, self._tasks.boundary(message)))
        elif isinstance(message, messages.Log):
            fields = {"event": _text(message.text), "site": str(site)}
            actor.watch.user_event(_LEVELS.get(message.level, "info"), fields)
        elif isinstance(message, messages.Fatal):
            raise errors.reported(message.code, _text(message.text), site)
        return None

    def _count_read(self, what: object, is_read: bool, site: Site | None) -> None:
        if not is_read or self._actor.may_see_changes():
            self._idle_reads.clear()
            return
        if not self._idle_reads:
            self._idle_since = time.monotonic()
        self._idle_reads[what] += 1
        if (count := self._idle_reads[what]) > max(100, self._cpp.max_calls // _IDLE_READS_SHARE):
            how = f"read one element {count - 1:,} times with no task left to change it"
            raise self._endless(site, how, "max-calls")
        # One that sleeps between its reads would take hours to make so many.
        is_polling = count > 2 * len(self._idle_reads)
        if is_polling and time.monotonic() > self._idle_since + self._cpp.time_limit:
            how = f"read one element for {self._cpp.time_limit:g} s with no task left to change it"
            raise self._endless(site, how, "time-limit")

    def _end(self, end: messages.End) -> None:
        cpp, site = self._cpp, self._site(end) if end.stack else None
        if end.how is Ending.UNLOADABLE:
            raise BuildError(f"{cpp.source} cannot be run: {_text(end.cause)}")
        if end.how is Ending.STOPPED:
            raise self._endless(site, f"made no call for {cpp.time_limit:g} s", "time-limit")
        if end.how is Ending.UNSEEN:
            why = f"code that cannot be followed, such as a library function, {_text(end.cause)}"
            fix = "touch tensors only in your own code: copy the values in or out"
            raise IncompleteError.stop("unseen_access", site, why, fix)
        if end.how is Ending.CRASH:
            raise self._crash(site, _text(end.cause))

    def _site(self, message: messages.Message) -> Site | None:
        if isinstance(message, (messages.Submit, messages.Access)):
            return self._places.of_call_with_callers(message.line, message.stack, self._locator)
        if isinstance(message, messages.Pointer | messages.End):
            return self._places.of_stack(self._library, message.stack)
        return self._places.of_call(message.line)

    def _crash(self, site: Site | None, cause: object) -> CrashError:
        callers = "".join(f"\n  from   {caller}" for caller in (site.callers[:8] if site else ()))
        place = site or self._cpp.source.name
        return CrashError(f"{place}: the orchestration crashed: {cause}{callers}").at(site)

    def _endless(self, site: Site | None, what: str, option: str) -> IncompleteError:
        why, fix = f"the orchestration seems never to end: it {what}", f"raise --{option}"
        place = site or self._cpp.source.name
        return IncompleteError.stop("stopped", place, why, f"if it is only long, {fix}")


def _text(data: bytes) -> str:
    return data.decode(errors="replace")
