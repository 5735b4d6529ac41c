"""What a program is."""

import abc
from typing import Any

from tmr_actors.orchestrator import OrchestratorActor

Arguments = dict[str, Any]  # by parameter


class Program(abc.ABC):
    """Something that makes calls. It keeps nothing of a run, so it can be run any number of times.

    If it can be pickled, any process can run it.
    """

    name: str  # for the log
    title: str  # for people: what they asked for
    has_data = False
    has_reference = False

    def arguments(self) -> Arguments:
        """The arguments for one run."""
        return {}

    @abc.abstractmethod
    async def play(self, actor: OrchestratorActor, arguments: Arguments) -> Any:
        """Have ``actor`` perform each call, and return the program's value."""

    def mismatch(self, arguments: Arguments) -> Exception | None:
        """What is wrong with the arguments of a run that has finished, if anything is."""
        return None
