"""What a check is."""

from tmr_runtime.calls.call import Accessor, Task
from tmr_runtime.findings.groups import Groups
from tmr_runtime.order.graph import Graph
from tmr_runtime.record.accesses import Access


class Check:
    """Made once for each recording. All checks share one happens-before graph."""

    def __init__(self, graph: Graph, groups: Groups) -> None:
        self.graph, self.groups, self.recording = graph, groups, graph.recording
        self.begin()

    def begin(self) -> None:
        """Set up what it keeps from one call to the next."""

    def visit(self, node: int, call: Task | Accessor, accesses: list[Access]) -> None:
        """Add what is wrong with ``call`` to ``groups``. Calls come in the order of issue."""

    def finish(self) -> None:
        """Add what can be told only once every check has visited every call."""
