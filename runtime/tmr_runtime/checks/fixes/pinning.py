"""How to keep outputs alive for the tasks that use them."""

from collections.abc import Sequence

from tmr_runtime.base.config import Config
from tmr_runtime.base.wording import at_stack
from tmr_runtime.calls.call import Scope, Task
from tmr_runtime.calls.scopes import may_depend
from tmr_runtime.checks.happens_before.graph import Preds
from tmr_runtime.checks.pins import Use
from tmr_runtime.findings import spelling
from tmr_runtime.findings.finding import line_of


def pinning_fix(use: Use, config: Config) -> str:
    user = use.access.call
    assert isinstance(user, Task)
    if may_depend(user, use.creator.id, config):
        return spelling.add_dep([use.creator], user)
    return f"also pass {use.access.what} to {user}{at_stack(user.site)} with add_no_dep"


def fewest_pins(preds: Preds, uses: Sequence[Use], config: Config) -> list[str]:
    """The same for many uses, with one fix a line: only the last users need pin anything."""
    fixes: dict[object, str] = {}
    for use in last_uses(preds, uses) if config.manual_scope == "bypass" else uses:
        key = line_of(use.access.call), line_of(use.creator)
        fixes.setdefault(key, pinning_fix(use, config))
    return list(fixes.values())


def last_uses(preds: Preds, uses: Sequence[Use]) -> list[Use]:
    """Those that no other follows, each with the oldest creator of all that lead to it."""
    floors: dict[Scope, int] = {}
    for use in uses:
        floors[use.creator.scope] = min(floors.get(use.creator.scope, use.node), use.node)
    last: dict[tuple[Scope, int], Use] = {}
    leads_to: dict[tuple[Scope, int], int] = {}
    for use in sorted(uses, key=lambda use: -use.node):
        scope, stack = use.creator.scope, [use.node]
        while stack:
            if (node := stack.pop()) >= floors[scope] and (scope, node) not in leads_to:
                leads_to[scope, node] = use.node
                stack += preds[node]
        key = scope, leads_to[scope, use.node]
        if use.creator.order < last.setdefault(key, use).creator.order:
            last[key] = last[key]._replace(creator=use.creator)
    return sorted(last.values(), key=lambda use: use.node)
