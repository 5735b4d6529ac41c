"""What people run: the ``tmr`` command, scenarios, the examples and the pytest plugin."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tmr_orchestrations.scenario import Scenario

__all__ = ["Scenario"]


def __getattr__(name: str) -> object:
    # Lazily, because every pytest run imports this package for its plugin.
    if name == "Scenario":
        from tmr_orchestrations.scenario import Scenario

        return Scenario
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
