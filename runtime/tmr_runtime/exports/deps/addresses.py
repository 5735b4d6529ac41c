"""Gives buffers the addresses and ids that a ``deps.json`` names them by."""

import struct

from tmr_runtime.base.config import Config
from tmr_runtime.tensors.buffer import ALIGNMENT, Buffer

_FIRST = 1 << 40
_FNV_BASIS, _FNV_PRIME = 0xCBF29CE484222325, 0x100000001B3


class Addresses:
    """The four heaps and then the external arrays, with gaps so that none seem to be neighbours."""

    def __init__(self, config: Config) -> None:
        self._next = _FIRST
        self._heaps = list(map(self._reserve, config.sizes("heap")))
        self._externals: dict[str, int] = {}

    def of(self, buffer: Buffer) -> int:
        if buffer.base:
            return self.of(buffer.base) + buffer.base_offset
        if buffer.owner:
            return self._heaps[buffer.owner.ring] + buffer.address
        alias = buffer.alias
        group = alias.group if alias else buffer.key
        if group not in self._externals:
            # How far a group of arrays reaches is not known yet.
            self._externals[group] = self._reserve(max(buffer.padded_bytes, _FIRST * bool(alias)))
        return self._externals[group] + (alias.byte_offset if alias else 0)

    def _reserve(self, size: int) -> int:
        start = self._next
        self._next += (size // ALIGNMENT + 2) * ALIGNMENT
        return start


def tensor_id(address: int, version: int) -> int:
    """The device's hash, FNV-1a. So here too a heap address that is reused reuses its id."""
    digest = _FNV_BASIS
    for byte in struct.pack("<Qi", address % (1 << 64), version):
        digest = (digest ^ byte) * _FNV_PRIME % (1 << 64)
    return digest
