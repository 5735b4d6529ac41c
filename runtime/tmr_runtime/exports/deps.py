"""Writes a ``deps.json``, as the device does."""

import struct
from typing import IO, Any

import msgspec

from tmr_runtime.base.config import LANES, Config
from tmr_runtime.base.ids import TaskId
from tmr_runtime.calls.call import Argument, Kind, Task
from tmr_runtime.edges.dependencies import Edge, Reason
from tmr_runtime.formats.log.reading import Log, Replay
from tmr_runtime.memory.memory import lay_out
from tmr_runtime.record import events
from tmr_runtime.regions.region import Region
from tmr_runtime.tensors.dtypes import name_of
from tmr_runtime.tensors.tensor import ALIGNMENT, Buffer

_FIRST = 1 << 40
_FNV_BASIS, _FNV_PRIME = 0xCBF29CE484222325, 0x100000001B3


class MadeUpAddresses:
    """The four heaps and then the external arrays, with gaps so that none seem to be neighbours.

    The file has no way to order launches, so each has addresses of its own, even for a window.
    """

    def __init__(self, config: Config) -> None:
        self._next = _FIRST
        self._heaps = list(map(self._reserve, config.sizes("heap")))
        self._externals: dict[str, int] = {}

    def of(self, buffer: Buffer, launch: int) -> int:
        if buffer.base:
            return self.of(buffer.base, launch) + buffer.base_offset
        if buffer.owner:
            return (launch << 48) + self._heaps[buffer.owner.ring] + buffer.address
        alias = buffer.alias
        group = alias.group if alias else buffer.key
        if group not in self._externals:
            # How far a group of arrays reaches is not known yet.
            self._externals[group] = self._reserve(max(buffer.padded_bytes, _FIRST if alias else 0))
        return (launch << 48) + self._externals[group] + (alias.byte_offset if alias else 0)

    def _reserve(self, size: int) -> int:
        start = self._next
        self._next += (size // ALIGNMENT + 2) * ALIGNMENT
        return start


def exported_id(task: TaskId) -> int:
    """The device's own, with the launch in the bits above."""
    return task.launch << 40 | task.raw


def tensor_id(address: int, version: int) -> int:
    """The device's hash, FNV-1a. So here too a heap address that is reused reuses its id."""
    digest = _FNV_BASIS
    for byte in struct.pack("<Qi", address % (1 << 64), version):
        digest = (digest ^ byte) * _FNV_PRIME % (1 << 64)
    return digest


Row = dict[str, Any]

_SMALL_FLOATS = {
    "float4_e2m1fn": "FP4E2M1",
    "float8_e4m3fn": "FP8E4M3FN",
    "float8_e5m2": "FP8E5M2",
    "float8_e8m0fnu": "FP8E8M0",
}
_encode = msgspec.json.encode


def write(log: Log, file: IO[bytes]) -> None:
    graph = DepsWriter(log.config)
    for event in log:
        graph.follow(event)
    graph.write(file, log.note)


class DepsWriter:
    def __init__(self, config: Config) -> None:
        self.kernel_ids: dict[str, int] = {}
        self._replay = Replay(config)
        self._addresses = MadeUpAddresses(config)
        self._ids: dict[int, str] = {}  # by address
        self._newest: Task | None = None
        # Rows are kept encoded, in a fraction of the memory.
        self._rows: dict[str, list[bytes]] = {"tasks": [], "tensors": [], "edges": []}

    def follow(self, event: events.Event) -> None:
        if isinstance(event, events.HeapAlloc) and self._newest:
            lay_out(self._newest, event.address)
        elif isinstance(event, events.LaunchSubmit):
            self._replay.add_launch(event)
        elif isinstance(event, events.CallEvent):
            call = self._replay.call(event)
            if isinstance(call, Task):
                self._newest = call
                if call.op != "alloc":  # which shows only as a predecessor
                    self._rows["tasks"].append(_encode(self._task(call)))
                for edge, reason in _device_order(self._replay.edges(call)):
                    self._rows["edges"].append(_encode(self._edge(call, edge, reason)))

    def write(self, file: IO[bytes], note: str | None) -> None:
        for number, (key, rows) in enumerate(self._rows.items()):
            file.write(b"%s%s:[" % (b",\n" if number else b"{", _encode(key)))
            file.writelines((b",\n" if place else b"\n") + row for place, row in enumerate(rows))
            file.write(b"]")
        file.write(b',\n"note":%s}\n' % _encode(note) if note else b"}\n")

    def _task(self, task: Task) -> Row:
        ids = self.kernel_ids
        by_lane = {lane: ids.setdefault(kernel.name, len(ids)) for lane, kernel in task.lanes}
        args = [self._argument(index, argument) for index, argument in enumerate(task.args)]
        place = {"launch": task.id.launch, "chip": task.scope.chip}
        return {
            "task_id": str(exported_id(task.id)),
            **({} if task.scope.chip is None else place),
            "scope": "manual" if task.scope.manual else "auto",
            "early_dispatch": task.early_resolve,
            "kernel_ids": [by_lane.get(lane, -1) for lane in LANES],
            "block_num": task.block_num,
            "args": args,
        }

    def _argument(self, index: int, argument: Argument) -> Row:
        kind, tensor = argument.kind, argument.tensor
        row: Row = {"idx": index, "type": "UNKNOWN" if kind is Kind.NO_DEP else kind.upper()}
        if kind is not Kind.OUTPUT:
            row |= {"tensor_id": self._id(tensor.buffer), "dtype": _dtype(tensor.buffer)}
            row |= _view("", tensor.region)
        return row

    def _edge(self, task: Task, edge: Edge, reason: Reason) -> Row:
        row: Row = {
            "pred": str(exported_id(edge.pred)),
            "succ": str(exported_id(edge.succ)),
            "arg": _index(reason),
            "source": reason.source,
            "flags": ["wait"] if reason.entry else ["wait", "retain"],
        }
        if reason.entry:
            row["overlap"] = "covered" if reason.covered else "other"
        if reason.argument is not None:
            tensor = task.args[reason.argument].tensor
            row |= {"tensor_id": self._id(tensor.buffer), "consumer_dtype": _dtype(tensor.buffer)}
            row |= _view("consumer_", tensor.region)
        if reason.entry:
            row |= _view("producer_", reason.entry.tensor.region) | {"hazard": reason.hazard}
        return row

    def _id(self, buffer: Buffer) -> str:
        """An id's first use also makes its row."""
        address = self._addresses.of(buffer, self._newest.id.launch if self._newest else 0)
        if address not in self._ids:
            self._ids[address] = str(tensor_id(address, version=0))
            row = {"tensor_id": self._ids[address], "buffer_addr": str(address), "version": 0}
            row |= {"dtype": _dtype(buffer), "buffer_numel": str(buffer.capacity)}
            self._rows["tensors"].append(_encode(row))
        return self._ids[address]


def _device_order(edges: list[Edge]) -> list[tuple[Edge, Reason]]:
    """A row for each TensorMap entry met. Other reasons show only as a producer's first mention."""
    rows = [
        (edge, reason)
        for edge in edges
        for place, reason in enumerate(edge.reasons)
        if reason.source == "tensormap" or not place
    ]
    return sorted(rows, key=lambda row: (_index(row[1]), row[1].source == "tensormap"))


def _index(reason: Reason) -> int:
    return -1 if reason.argument is None else reason.argument


def _dtype(buffer: Buffer) -> str:
    name = name_of(buffer.dtype)
    return _SMALL_FLOATS.get(name) or name.upper()


def _view(prefix: str, region: Region) -> Row:
    return {
        f"{prefix}shape": region.shape,
        f"{prefix}start_offset": str(region.offset),
        f"{prefix}strides": region.strides,
    }
