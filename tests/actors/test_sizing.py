from hypothesis import given, settings
from hypothesis import strategies as st

from tests.playing import play, sizes_in, sizing_of, with_one
from tests.programs import WILD, random_rows
from tests.support import HEADER, alloc, arg, flatten, new, scope, task, tensor, write_rows


@settings(max_examples=40)
@given(st.integers())
def test_the_minimum_completes_and_half_a_window_does_not(seed):
    rows = random_rows(seed, **WILD)
    sizing = sizing_of(rows)
    least = sizes_in(sizing)
    assert sizing.doubts == []
    for schedule in seed, seed + 1, seed + 2, "live":
        assert play(rows, schedule=schedule, **least).code is None
    for ring, window in enumerate(least["task_window"]):
        if window > 4:
            assert play(rows, **with_one(least, "task_window", ring, window // 2)).code in (1, 3)


@settings(max_examples=40)
@given(
    st.lists(st.lists(st.integers(1, 6), min_size=1, max_size=3), min_size=1, max_size=7),
    st.integers(),
)
def test_heaps_are_the_least_that_work(blocks, seed):
    rows = flatten(
        scope(*(task(f"t{i}.{j}", new(f"o{i}.{j}", 256 * n)) for j, n in enumerate(sizes)))
        for i, sizes in enumerate(blocks)
    )
    sizing = sizing_of(rows)
    least, ample = sizes_in(sizing)["heap"][1], sizes_in(sizing, "no_stall")["heap"][1]
    assert play(rows, heap=least, schedule=seed).code is None
    assert all(play(rows, heap=heap).code == 2 for heap in range(1024, least, 1024))
    assert play(rows, heap=ample).stats.rings[1].stalls == 0
    assert all(play(rows, heap=h).stats.rings[1].stalls for h in range(least, ample, 1024))
    safe = sizing.appetites[0].least.any_heap_from()[1]
    assert all(play(rows, heap=safe + 1024 * more).code is None for more in range(4))


def test_pools_allow_for_the_devices_late_reclaim():
    rows = [tensor("x"), *flatten(scope(task(f"t{n}", arg("inout", "x"))) for n in range(200))]
    least = sizes_in(sizing_of(rows))
    assert (least["task_window"][1], least["dep_pool"][1], least["tensormap_pool"]) == (4, 64, 1)


def test_host_build_graph_needs_room_for_everything():
    rows = flatten(scope(alloc(f"a{n}", new(f"t{n}"))) for n in range(20))
    sizing = sizing_of(rows, runtime="host_build_graph")
    assert (sizes_in(sizing)["task_window"][0], sizes_in(sizing)["heap"][0]) == (32, 20 * 1024)
    assert sizing.doubts == []


def test_the_printed_variables_fix_a_deadlock(tmr, monkeypatch):
    assert tmr("run", "ring_deadlock").status == 1
    page = tmr("size", "ring_deadlock").out
    assert "ring_deadlock.py:12" in page
    line = next(line for line in page.splitlines() if line.startswith("PTO2_"))
    for assignment in line.split():
        monkeypatch.setenv(*assignment.split("="))
    assert tmr("run", "ring_deadlock").status == 0


def test_a_program_that_is_rejected_has_no_sizes(tmr, tmp_path):
    path = write_rows(tmp_path / "p.jsonl", [HEADER, task("T", block_num=0)])
    ran = tmr("size", path, "--json")
    assert (ran.status, ran.json["minimum"], ran.json["error"]["code"]) == (1, None, 5)
