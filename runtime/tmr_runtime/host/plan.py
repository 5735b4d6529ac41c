"""A host's plan: its launches, and the memory that outlasts them. It is the same in every run."""

from collections.abc import Callable
from typing import Any, NamedTuple

import attrs

from tmr_runtime.calls.call import Direction, Kind
from tmr_runtime.calls.launch import Launch
from tmr_runtime.memory.externals import TensorSpec
from tmr_runtime.tensors.dtypes import Array
from tmr_runtime.tensors.tensor import Buffer, Tensor


class Passed(NamedTuple):
    """A launch's tensor. One in the host's memory is copied, and any other is passed by address."""

    tensor: Tensor
    tag: Kind  # which orders launches
    direction: Direction  # which decides the copying


@attrs.define(eq=False)
class SubWork:
    """A function that the host runs itself. Each run repeats what one real call of it wrote."""

    # Until that call has been made. It changes the arrays, and says whether it got to its end.
    call: Callable[[dict[str, Array]], bool] | None = None
    written: dict[str, Array] = attrs.Factory(dict)  # any other that it may write is unknown


class Job(NamedTuple):
    """What a launch runs."""

    code: Any  # whatever its program knows an orchestration by, or else a ``SubWork``
    arguments: dict[str, Any]  # each a ``Passed``, or a scalar


@attrs.define
class HostPlan:
    launches: list[Launch] = attrs.Factory(list)
    jobs: list[Job] = attrs.Factory(list)  # by launch
    # What each buffer starts with. Those with no chip are the host's, and may be its own bytes.
    memory: dict[Buffer, TensorSpec | Array] = attrs.Factory(dict)
    views: list[Buffer] = attrs.Factory(list)  # the same bytes, in other types and shapes
    addresses: dict[Buffer, int] = attrs.Factory(dict)  # for C++, of those on chips
    # By run, what the host writes before it submits anything.
    uploads: dict[int, list[tuple[Tensor, TensorSpec]]] = attrs.Factory(dict)
    returned: list[Buffer] = attrs.Factory(list)  # results, even if no launch writes them
