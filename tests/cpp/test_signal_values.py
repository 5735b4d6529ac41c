"""Signals whose order decides what a cell holds, or whether a wait for it ever ends."""

import pytest

from tests.cpp.launching import target, task
from tests.cpp.support import ENTRY
from tmr_orchestrations import check, size

CASES = {name: n for n, name in enumerate(["set", "add", "exchange", "equal", "at_least", "spin"])}
KERNEL = """#include "intrinsic.h"
using namespace pto::comm;
extern "C" void kernel_entry(int64_t *words) {
    int32_t *y = *reinterpret_cast<int32_t **>(words[1]), n = words[4] + get_block_idx(words);
    if (words[3] == 0) TNOTIFY(Signal(y), n, NotifyOp::Set);
    if (words[3] == 1) TNOTIFY(Signal(y), n, NotifyOp::AtomicAdd);
    if (words[3] == 2) __atomic_exchange_n(y, n, __ATOMIC_SEQ_CST);
    if (words[3] == 3) TWAIT(Signal(y), n, WaitCmp::EQ);
    if (words[3] == 4) TWAIT(Signal(y), n, WaitCmp::GE);
    if (words[3] == 5) while (*(volatile int32_t *)y != n) {}
}"""


@pytest.fixture
def kinds(tmp_path, sources):
    (sources / "values.cpp").write_text(KERNEL)

    def found(*launches, unordered=True, blocks=1):
        options = {"cases": CASES, "unordered": unordered, "blocks": blocks}
        tasks = [task(*launch, **options) for launch in launches]
        result = check(target(tmp_path, *tasks, source=sources / "values.cpp"))
        assert (result.error, result.incomplete) == (None, [])
        return [finding.kind for finding in result.findings]

    return found


@pytest.mark.parametrize(
    ("first", "second", "found"),
    [
        (("set", 1), ("set", 2), ["waw"]),
        (("exchange", 1), ("exchange", 2), ["waw"]),
        (("set", 1), ("exchange", 2), ["waw"]),
        (("set", 1), ("add", 1), ["waw"]),
        (("set", -1), ("exchange", -1), []),
        (("add", 1), ("add", 2), []),
    ],
)
def test_notifies_race_if_their_order_decides_the_value(kinds, first, second, found):
    assert (kinds(first, second), kinds(first, second, unordered=False)) == (found, [])


@pytest.mark.parametrize(
    "body",
    [
        "while (__atomic_exchange_n(y, 1, 5)) {}\n__atomic_exchange_n(y, 0, 5);",
        "while (__sync_val_compare_and_swap(y, 0, 1)) {}\n__atomic_store_n(y, 0, 5);",
    ],
    ids=range(2),
)
def test_but_not_those_of_a_lock(tmp_path, body):
    entry = f"{ENTRY} {{ volatile int *y = *(int **)words[1];"
    (tmp_path / "lock.cpp").write_text(f"{entry}\n{body} }}")
    tasks = [task("nothing", unordered=True)] * 2
    assert check(target(tmp_path, *tasks, source=tmp_path / "lock.cpp")).ok


def test_a_loop_misses_a_value_that_is_far_from_where_the_cell_ends(kinds):
    assert kinds(("spin", 100), ("add", 100), ("add", 777), unordered=True) == ["missed_signal"]


def test_sizes_are_incomplete_if_a_kernel_that_can_wait_was_not_followed(tmp_path):
    assert not size(target(tmp_path, task("tile_sum"), task("wait"))).ok


def test_so_do_those_of_two_blocks(kinds):
    assert kinds(("set", 1), blocks=2) == ["block_conflict"]


@pytest.mark.parametrize(
    ("wait", "found"),
    [
        (("equal", 1), ["missed_signal"]),
        (("spin", 1), ["missed_signal"]),
        (("equal", 2), []),
        (("at_least", 1), []),
    ],
)
def test_a_wait_for_a_value_that_the_cell_can_pass(kinds, wait, found):
    assert kinds(wait, ("add", 1), ("add", 1)) == found
