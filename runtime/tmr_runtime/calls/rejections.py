"""Every call of a finished run that other rules would reject. A real run stops at the first."""

from collections.abc import Iterable, Iterator

from tmr_runtime.base.config import Config
from tmr_runtime.base.errors import FatalError
from tmr_runtime.calls.call import Accessor, Call, ScopeBegin, Task
from tmr_runtime.calls.scopes import Scopes
from tmr_runtime.calls.validation import validate_accessor, validate_task


def rejections(
    calls: Iterable[Call], config: Config
) -> Iterator[tuple[Task | Accessor | ScopeBegin, FatalError]]:
    scopes = Scopes(config)
    for call in calls:
        if isinstance(call, Task | Accessor | ScopeBegin):
            try:
                if isinstance(call, Task):
                    validate_task(call, scopes, config)
                elif isinstance(call, Accessor):
                    validate_accessor(call, scopes)
                else:
                    scopes.check_nesting(call.scope)
            except FatalError as error:
                yield call, error
        scopes.follow(call)
