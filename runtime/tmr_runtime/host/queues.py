"""The host's queues: which launch each chip begins next.

A launch joins its chip's queue when it becomes ready, so it can overtake an earlier one. Ready
groups share one queue. The group at its head keeps single launches off its chips, and begins once
all of those are idle.
"""

import collections
import itertools
from collections.abc import Sequence

from tmr_runtime.calls.launch import Launch
from tmr_runtime.dispatch.standstill import Unbegun

Members = tuple[Launch, ...]  # of a group, or one launch


def submissions(launches: Sequence[Launch]) -> list[Members]:
    return [tuple(members) for _, members in itertools.groupby(launches, lambda each: each.leader)]


class HostQueues:
    """Invariant: a submitted launch lacks a producer, is offered or queued, runs, or has ended."""

    def __init__(self, launches: Sequence[Launch]) -> None:
        self.running: dict[int | None, Launch] = {}  # by chip
        self.unended = 0  # of those that have been submitted
        self._launches, self._ended = launches, set[int]()
        self._lacking: dict[int, int] = {}  # how many producers, by leader
        self._consumers = collections.defaultdict[int, list[Members]](list)
        self._singles = collections.defaultdict[int | None, collections.deque[Launch]](
            collections.deque
        )
        self._groups = collections.deque[Members]()

    def submit(self, members: Members) -> bool:
        """Returns whether they are ready."""
        self.unended += len(members)
        lacking = set(members[0].after) - self._ended
        for producer in lacking:
            self._consumers[producer].append(members)
        self._lacking[members[0].leader] = len(lacking)
        return not lacking

    def enqueue(self, members: Members) -> None:
        if members[0].group is None:
            self._singles[members[0].chip] += members
        else:
            self._groups.append(members)

    def end(self, launch: Launch) -> list[Members]:
        """Returns those that are now ready."""
        del self.running[launch.chip]
        self._ended.add(launch.number)
        self.unended -= 1
        consumers = self._consumers.pop(launch.number, [])
        for members in consumers:
            self._lacking[members[0].leader] -= 1
        return [members for members in consumers if not self._lacking[members[0].leader]]

    def dispatch(self) -> list[Launch]:
        """Those that begin now."""
        begun: list[Launch] = []
        while self._groups and not any(each.chip in self.running for each in self._groups[0]):
            self.running |= {each.chip: each for each in self._groups[0]}
            begun += self._groups.popleft()
        reserved = {each.chip for each in self._groups[0]} if self._groups else set()
        for chip in [chip for chip in self._singles if chip not in self.running]:
            if chip not in reserved:
                begun.append(self.running.setdefault(chip, self._singles[chip].popleft()))
                if not self._singles[chip]:
                    del self._singles[chip]
        return begun

    def unbegun(self) -> dict[int, Unbegun]:
        """Why each has not begun, when nothing can move."""
        begun = self._ended | {launch.number for launch in self.running.values()}
        return {each.number: self._why(each) for each in self._launches if each.number not in begun}

    def _why(self, launch: Launch) -> Unbegun:
        if launch.leader not in self._lacking:
            other = next(iter(self.running.values()))
            fix = f"submit {launch} in the same run of the host as {other}"
            return Unbegun(launch, "it is in a later run of the host", other.number, fix)
        if lacking := set(launch.after) - self._ended:
            other = self._launches[min(lacking)]
            why = f"the host begins it only when {other}, which writes its argument, has ended"
            fix = f"give {launch} and {other} tensors of their own, or submit them as one group"
            if other.chip == launch.chip:
                fix = f"submit {launch} before {other}"
            return Unbegun(launch, why, other.number, fix)
        head = self._groups[0] if self._groups else ()
        if launch in head:
            other = next(self.running[each.chip] for each in head if each.chip in self.running)
            why = f"its group needs all its chips, and {other} has one"
        elif launch.group is None and launch.chip in self.running:
            other = self.running[launch.chip]
            why = f"it is in the queue of {launch.place}, which runs {other}"
        else:
            other, why = head[0], f"the group of {head[0]} is ready, and goes first"
        fix = f"make {other} follow {launch}: submit it later, and give both one more INOUT tensor"
        return Unbegun(launch, why, other.number, fix)
