"""The parts of a ``deps.json`` that an import uses. Later versions add keys, so others pass."""

from typing import Annotated

import msgspec

from tmr_runtime.calls.validation import MAX_BLOCKS


class ArgRow(msgspec.Struct, gc=False):
    type: str
    tensor_id: int | None = None
    dtype: str = "FLOAT32"
    shape: tuple[int, ...] = ()
    start_offset: int = 0
    strides: tuple[int, ...] = ()


class TaskRow(msgspec.Struct, gc=False):
    task_id: int
    args: tuple[ArgRow, ...] = ()
    kernel_ids: tuple[int, int, int] | None = None  # which older files lack
    scope: str = "auto"
    block_num: Annotated[int, msgspec.Meta(le=MAX_BLOCKS)] = 1

    @property
    def is_manual(self) -> bool:
        return self.scope.lower() == "manual"


class TensorRow(msgspec.Struct, gc=False):
    tensor_id: int
    buffer_addr: int | None = None
    dtype: str = "FLOAT32"
    buffer_numel: int = 0


class EdgeRow(msgspec.Struct, gc=False):
    pred: int
    succ: int
    arg: int = -1
    source: str = "explicit"


class DepsFile(msgspec.Struct):
    tasks: list[TaskRow]
    edges: list[EdgeRow]
    tensors: list[TensorRow] = []


class NameMap(msgspec.Struct):
    callable_id_to_name: dict[int, str | None] = {}
