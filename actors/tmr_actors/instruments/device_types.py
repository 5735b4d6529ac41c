"""Notes the tensors whose types the device lacks."""

from tmr_actors.instruments.protocol import Instrument
from tmr_runtime.base.wording import at
from tmr_runtime.calls.call import Call, External, Task
from tmr_runtime.tensors.buffer import Buffer
from tmr_runtime.tensors.dtypes import DType


class DeviceTypes(Instrument):
    """Keeps one warning for each such type, which names the first tensor to have it."""

    def __init__(self) -> None:
        self.warnings: dict[DType, str] = {}

    def call_accepted(self, call: Call) -> None:
        if isinstance(call, Task):
            for output in call.outputs:
                self._note(output.tensor.buffer, call.site)
        elif isinstance(call, External):
            self._note(call.tensor.buffer, None)

    def _note(self, buffer: Buffer, site: str | None) -> None:
        dtype = buffer.dtype
        is_lacking = dtype.kind == "c" or (dtype.kind == "f" and dtype.itemsize > 4)
        if is_lacking and dtype not in self.warnings:
            self.warnings[dtype] = f"the device has no {dtype}, which {buffer.name}{at(site)} holds"
