"""What a check is."""

from tmr_runtime.calls.call import Accessor, Task
from tmr_runtime.checks.happens_before.graph import Graph
from tmr_runtime.checks.waits.order import HandoverOrder
from tmr_runtime.findings.groups import Groups
from tmr_runtime.record.accesses import Access


class Check:
    """Made once for each recording. All checks share one happens-before graph.

    ``handovers`` is what waits add to that, if the run had any.
    """

    def __init__(self, graph: Graph, handovers: HandoverOrder | None, groups: Groups) -> None:
        self.graph, self.handovers, self.groups = graph, handovers, groups
        self.recording = graph.recording

    def visit(self, node: int, call: Task | Accessor, accesses: list[Access]) -> None:
        """Add what is wrong with ``call`` to ``groups``. Calls come in the order of issue."""

    def finish(self) -> None:
        """Add what can be told only once every check has visited every call."""
