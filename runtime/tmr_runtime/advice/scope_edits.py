"""A run's calls as they would be if some scopes were manual. Tasks keep their ids."""

import collections
from collections.abc import Sequence
from typing import NamedTuple

import attrs

from tmr_runtime.advice.study import changed
from tmr_runtime.base.config import Config
from tmr_runtime.calls.call import Accessor, Call, External, Scope, ScopeBegin, Task
from tmr_runtime.rings.ring import heap_bytes_of


class Edited(NamedTuple):
    calls: list[Call]
    inner_sites: list[str]  # of the scopes inside those
    is_flattened: bool  # these are removed, and not made manual


def made_manual(calls: Sequence[Call], scopes: list[Scope], config: Config) -> Edited:
    outer: dict[Scope, Scope] = {}  # for each scope at or inside one of those, that one
    by_number = {scope.number: scope for scope in scopes}
    for scope in (call.scope for call in calls if isinstance(call, ScopeBegin)):
        if around := next((by_number[n] for n in scope.path if n in by_number), None):
            outer[scope] = around
    flattens = config.manual_scope == "hybrid" or _would_fit(calls, outer, config)
    new = {scope: attrs.evolve(scope, manual=True) for scope in outer}
    edited: list[Call] = []
    for call in calls:
        if isinstance(call, External) or call.scope not in outer:
            edited.append(call)
        elif isinstance(call, Task | Accessor):
            edited.append(changed(call, scope=new[outer[call.scope] if flattens else call.scope]))
        elif not flattens or outer[call.scope] is call.scope:
            edited.append(type(call)(new[call.scope]))
    inner = (scope for scope, around in outer.items() if scope is not around)
    sites = dict.fromkeys(scope.site or f"number {scope.number}" for scope in inner)
    return Edited(edited, list(sites), flattens)


def _would_fit(calls: Sequence[Call], outer: dict[Scope, Scope], config: Config) -> bool:
    """With half of its ring to spare, for wrapping and for the scopes that share that ring."""
    tasks, heap = collections.Counter[Scope](), collections.Counter[Scope]()
    for call in calls:
        if isinstance(call, Task) and call.scope in outer:
            tasks[outer[call.scope]] += 1
            heap[outer[call.scope]] += heap_bytes_of(call)
    return not config.variant.reclaims or all(
        2 * tasks[scope] < config.sizes("task_window")[scope.ring]
        and 2 * heap[scope] <= config.sizes("heap")[scope.ring]
        for scope in tasks
    )
