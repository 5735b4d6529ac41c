"""Extents: how little of its writable views a NumPy task was found to need."""

from tmr_runtime.base.ids import TaskId
from tmr_runtime.regions.region import Region

# By task and argument: a box that holds all that it changed, or None if it changed nothing.
Extents = dict[TaskId, dict[int, Region | None]]
