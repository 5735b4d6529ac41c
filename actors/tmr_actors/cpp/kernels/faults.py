"""Gives names to the lines and the bytes of a fault that the kernels' process has found."""

from collections.abc import Mapping, Sequence

import attrs

from tmr_actors.cpp import messages
from tmr_runtime.base.sites import Site
from tmr_runtime.record.faults import CAUSES, EVENT_IDS, PIPES, Deed, Fault, Flag, Step
from tmr_runtime.regions.region import span, strided
from tmr_runtime.tensors.tensor import Buffer

# In the order of TileType.
_SPACES = "Vec", "Mat", "Left", "Right", "Acc", "Bias", "Scaling", "ScaleLeft", "ScaleRight", "tile"


@attrs.frozen
class FaultReader:
    buffers: Mapping[int, Buffer]
    lines: Sequence[Site | None]

    def fault(self, given: messages.Fault) -> Fault:
        buffer = self.buffers.get(given.first.memory)
        return Fault(
            cause=CAUSES[given.cause],
            first=self._deed(given.first),
            second=self._deed(given.second),
            shared=self._described(given.first.memory, given.shared),
            tensor=buffer.name if buffer else "",
            free_event=given.free_event if given.free_event < EVENT_IDS else None,
            steps=tuple(map(self._step, given.steps)),
        )

    def _step(self, step: messages.Step) -> Step:
        ends = PIPES[step.flag_from], PIPES[step.flag_to]
        flag = None if ends[0] == "ALL" else Flag(*ends, step.event)
        line = self.lines[step.place] if step.place < len(self.lines) else None
        return Step(step.number, step.name.decode(errors="replace"), PIPES[step.pipe], line, flag)

    def _deed(self, deed: messages.Deed) -> Deed:
        return Deed(self._step(deed.step), self._described(deed.memory, deed.bytes), deed.writes)

    def _described(self, memory: int, given: messages.Bytes) -> str:
        start, length, rows, pitch = given
        if memory < len(_SPACES):
            run = f"{_SPACES[memory]}[{start:#x}:{start + length:#x}]" if length else ""
            return run if rows == 1 else f"{run} in {rows} rows, {pitch:#x} apart"
        buffer, end = self.buffers[memory], start + (rows - 1) * pitch + length
        width = buffer.dtype.itemsize
        if not length or start < 0 or end > buffer.size * width:
            return buffer.name if length else ""
        if rows == 1 or (start | length | pitch) % width:
            return buffer.describe(span(start // width, -(-end // width) - start // width))
        return buffer.describe(
            strided(start // width, (rows, length // width), (pitch // width, 1))
        )
