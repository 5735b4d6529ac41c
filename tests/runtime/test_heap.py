import collections

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.playing import play
from tests.support import alloc, new, scope
from tmr_runtime.rings.ring import Heap


@given(st.integers(1, 24), st.lists(st.none() | st.integers(1, 9), max_size=80))
def test_no_two_live_blocks_share_a_byte(capacity, steps):
    heap, live = Heap(capacity), collections.deque()
    for size in steps:
        if size is None:
            if live:
                heap.free(*live.popleft())
            continue
        assert (heap.place(size) is not None) == (size <= heap.largest_block())
        if heap.place(size) is not None:
            live.append((heap.take(size), size))
        used = [byte for start, length in live for byte in range(start, start + length)]
        assert len(used) == len(set(used)) == heap.used
        assert all(0 <= byte < capacity for byte in used)


@pytest.mark.parametrize(("kibibytes", "code"), [(5, None), (6, 2), (7, None)])
@pytest.mark.parametrize("schedule", [None, 1, "live"])
def test_a_larger_heap_can_fail_where_a_smaller_one_works(kibibytes, code, schedule):
    scopes = [
        scope(*(alloc(f"a{i}{j}", new(f"t{i}{j}", 256 * n)) for j, n in enumerate(sizes)))
        for i, sizes in enumerate([[5], [1], [4], [3, 1]])
    ]
    assert play(*scopes, heap=1024 * kibibytes, schedule=schedule).code == code


def test_outputs_are_padded_one_by_one():
    played = play(alloc("a", new("p", 1), new("q", 257)))
    assert played.stats.rings[0].peak_heap == 1024 + 2048
