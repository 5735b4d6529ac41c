"""Where each task was drawn: an edge or a finding may name it long after it has retired."""

import array

from tmr_runtime.base.ids import RINGS
from tmr_runtime.exports.perfetto.trace import Anchor
from tmr_runtime.record.events import PrintedId, task_id


class Anchors:
    """All that this export keeps of a retired task, so it is packed: 16 bytes each."""

    def __init__(self) -> None:
        self._rings = [array.array("q") for _ in range(RINGS)]

    def __setitem__(self, task: PrintedId, anchor: Anchor) -> None:
        """Tasks are first set in submit order."""
        ring, local = task_id(task)
        self._rings[ring][2 * local : 2 * local + 2] = array.array("q", anchor)

    def __getitem__(self, task: PrintedId) -> Anchor:
        ring, local = task_id(task)
        if pair := self._rings[ring][2 * local : 2 * local + 2]:
            return Anchor(*pair)
        raise ValueError(f"{task} was never submitted")
