"""A ring's heap: blocks are taken at the top and freed at the tail, in the same order."""


class Heap:
    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.top = 0  # the end of the newest block
        self.tail = 0  # the end of the last block that was freed
        self.used = self.peak = 0
        self._largest = self._total = 0  # of all the blocks so far

    def place(self, size: int) -> int | None:
        """Where a block of ``size`` would go now, or ``None`` if it must wait."""
        if self.top < self.tail:
            return self.top if self.tail - self.top > size else None
        if self.capacity - self.top >= size:
            return self.top
        if self.tail > size or (not self.used and size <= self.capacity):
            return 0
        return None

    def take(self, size: int) -> int:
        address = self.place(size)
        assert address is not None, "take() follows a place() that succeeded"
        if address == 0 and not self.used and self.tail <= size:
            self.tail = 0
        self.top = address + size
        self.used += size
        self._total += size
        if self.used > self.peak:
            self.peak = self.used
        if size > self._largest:
            self._largest = size
        return address

    def free(self, address: int, size: int) -> None:
        self.tail = address + size
        self.used -= size

    def ample(self, size: int) -> int:
        """A capacity from which every larger one takes the blocks so far, and then ``size``.

        Either it never wraps, or it has room for what a wrap wastes, which is less than a block.
        """
        return min(self._total + size, max(self.peak, self.used + size) + max(self._largest, size))

    def largest_block(self) -> int:
        """The largest request that ``place`` would grant now."""
        if self.top < self.tail:
            return self.tail - self.top - 1
        return max(self.capacity - self.top, self.tail - 1) if self.used else self.capacity
