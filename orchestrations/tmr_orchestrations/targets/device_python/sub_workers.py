"""Calls the Python function of a sub-worker, on the values that a rehearsal has come to."""

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from tmr_orchestrations.targets.data import as_array
from tmr_orchestrations.targets.device_python.host_tensors import HostTensors, assign
from tmr_orchestrations.targets.device_python.stand_ins import TaskArgs
from tmr_runtime.host.copies import bytes_in
from tmr_runtime.host.plan import Passed
from tmr_runtime.tensors.dtypes import Array


@attrs.define
class SubFunction:
    """It may reach the host's tensors by its arguments or by its own variables, so those change."""

    function: Callable[[TaskArgs], object]
    args: TaskArgs
    arguments: dict[str, Any]
    tensors: HostTensors
    error: Exception | None = None

    def __call__(self, arrays: dict[str, Array]) -> bool:
        """Change ``arrays`` as it does. Returns whether it ran to its end."""
        views = {name: p.tensor for name, p in self.arguments.items() if isinstance(p, Passed)}
        in_use = self.tensors.in_use
        live = {view.buffer.root: in_use[view.buffer.root] for view in views.values()}
        before = {buffer: as_array(tensor).copy() for buffer, tensor in live.items()}
        given = {buffer: values.copy() for buffer, values in before.items()}
        for name, view in views.items():
            bytes_in(_flat(given[view.buffer.root]), view)[...] = arrays[name][..., None].view(
                np.uint8
            )
        for buffer, tensor in live.items():
            assign(tensor, given[buffer])
        try:
            self.function(self.args)
        except Exception as error:
            self.error = error
        for name, view in views.items():
            after = bytes_in(_flat(as_array(live[view.buffer.root])), view)
            arrays[name][..., None].view(np.uint8)[...] = after
        for buffer, tensor in live.items():
            assign(tensor, before[buffer])
        return not self.error


def _flat(array: Array) -> Array:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)
