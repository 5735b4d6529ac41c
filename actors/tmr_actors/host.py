"""The host: it owns the order of launches, and gives each to its chip."""

import collections
from collections.abc import Callable, Sequence

from tmr_actors.messages import Ended, Launch
from tmr_actors.post import Inbox, Post


class Host:
    """A chip runs one launch at a time, and takes them in the order in which they became ready."""

    def __init__(self, post: Post, launches: Sequence[Launch]) -> None:
        self.inbox = post.on_idle = post.open()
        self._post, self._waiting = post, list(launches)
        self._ended: set[int] = set()
        # By chip. The first of each is running.
        self._queues = collections.defaultdict[int, collections.deque[Launch]](collections.deque)

    async def run(self, chip_of: Callable[[int], Inbox]) -> None:
        """Begin the run, and close the post when the last launch has ended."""
        self._queue_ready(chip_of)
        async for message in self.inbox:
            if not isinstance(message, Ended):
                for chip in (chip for chip, queue in self._queues.items() if queue):
                    self._post.send(chip_of(chip), message)
                continue
            self._ended.add(message.launch.number)
            (queue := self._queues[message.launch.chip]).popleft()
            if queue:
                self._post.send(chip_of(message.launch.chip), queue[0])
            self._queue_ready(chip_of)
            if not any(self._queues.values()):
                self._post.close()
                return

    def _queue_ready(self, chip_of: Callable[[int], Inbox]) -> None:
        for launch in [each for each in self._waiting if self._ended.issuperset(each.after)]:
            self._waiting.remove(launch)
            if not self._queues[launch.chip]:
                self._post.send(chip_of(launch.chip), launch)
            self._queues[launch.chip].append(launch)
