"""What the device refuses is refused here, and the sizes that we print work there."""

import json
import random
import re

import attrs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.playing import play, sizes_in, sizing_of
from tests.support import HEADER, alloc, arg, flatten, new, scope, task, tensor, write_rows
from tmr_orchestrations.targets.options import Options
from tmr_runtime import Config
from tmr_runtime.base import config

GRAPH = {"profile": "device", "runtime": "host_build_graph"}
ALLOC = None  # in a scope's list of calls; a task is how many of those before it it depends on


def rows_of(scopes):
    def row(s, n, producers):
        if producers is ALLOC:
            return alloc(f"t{s}.{n}", new(f"o{s}.{n}"))
        return task(f"t{s}.{n}", deps=[f"t{s}.{p}" for p in range(max(0, n - producers), n)])

    calls = ([row(s, *call) for call in enumerate(each)] for s, each in enumerate(scopes))
    return flatten(scope(*each) for each in calls)


def fits_the_devices_pool(scopes, window, capacity, seed):
    """Plays one ring by the device's rule for reclaim, with tasks that retire at random times."""
    pick, marks = random.Random(seed), {}
    submitted = retired = reclaimed_at = top = tail = 0
    for calls in scopes:
        pinned = submitted
        for n, producers in enumerate(calls):
            retired = max(retired, submitted + 2 - window, pick.choice([0, pinned]))
            edges = min(n, producers or 0)
            while top - tail + edges > capacity:
                if retired - reclaimed_at >= 64:
                    reclaimed_at, tail = retired, max(tail, marks.get(retired - 1, 0))
                elif retired < pinned:
                    retired += 1
                else:
                    return False
            top += edges
            marks[submitted] = marks.get(submitted - window, 0) if producers is ALLOC else top
            submitted += 1
    return True


@settings(max_examples=10)
@given(st.lists(st.sampled_from([ALLOC, 0, 1, 1, 3]), min_size=2, max_size=7), st.integers())
def test_the_printed_pool_outlasts_the_devices_late_reclaim(calls, seed):
    scopes = [calls] * (200 // len(calls))
    least = sizes_in(sizing_of(rows_of(scopes), profile="device"))
    sizes = least["task_window"][1], least["dep_pool"][1]
    assert all(fits_the_devices_pool(scopes, *sizes, seed + n) for n in range(30))


def test_an_alloc_that_retires_last_leaves_more_in_the_pool():
    scopes = [[1, 1, 1, 1, ALLOC]] * 100
    assert sizes_in(sizing_of(rows_of(scopes), profile="device"))["dep_pool"][1] == 44
    assert not all(fits_the_devices_pool(scopes, 8, 41, seed) for seed in range(30))


def test_no_sizes_are_confirmed_that_need_more_map_entries_than_the_device_has(
    tmr, tmp_path, monkeypatch
):
    monkeypatch.setattr("tmr_orchestrations.commands.size.DEVICE_TENSORMAP", 7)
    cells = [arg("inout", "x", offset=n, shape=[1], strides=[1]) for n in range(8)]
    path = write_rows(tmp_path / "p.jsonl", [HEADER, tensor("x"), task("t", *cells)])
    ran = tmr("size", path, "--profile", "device")
    assert ran.status == 1
    assert ran.out.startswith("error: it needs 8 TensorMap entries")
    assert "confirmed by" not in ran.out
    assert "completes under every schedule" not in ran.out


def fan_in(count):
    names = [f"t{n}" for n in range(count)]
    return [*map(task, names), task("last", deps=names)]


def blocks(count):
    return [task("t", block_num=count) | {"kernels": {"aic": "a", "aiv0": "b"}}]


@pytest.mark.parametrize(
    ("rows", "code"),
    [
        (fan_in(128), None),
        (fan_in(129), 4),
        (blocks(16_384), 5),
        ([task("a"), task("b", wait_deps=["a"])], 5),
    ],
)
def test_host_build_graphs_limits(rows, code):
    assert play(rows, **GRAPH).code == code


@pytest.mark.parametrize(
    ("deps", "count", "code"), [([], 40, None), ([], 41, 104), (["g"], 41, 104)]
)
def test_host_build_graphs_ready_queue_is_bounded(monkeypatch, deps, count, code):
    on_device = config.ON_DEVICE["host_build_graph"]
    assert on_device.max_ready == 8192
    monkeypatch.setitem(config.ON_DEVICE, "host_build_graph", attrs.evolve(on_device, max_ready=40))
    rows = [*map(task, deps), *(task(f"t{n}", deps=deps) for n in range(count))]
    assert play(rows, **GRAPH).code == code


def test_host_build_graph_takes_one_value_and_uses_every_slot(tmr, tmp_path):
    path = write_rows(tmp_path / "p.jsonl", [HEADER, *fan_in(7)])
    flags = "--profile", "device", "--runtime", "host_build_graph"
    assert "\nPTO2_RING_TASK_WINDOW=8 PTO2_RING_HEAP=1024\n" in tmr("size", path, *flags).out
    assert [play(fan_in(n), task_window=8, **GRAPH).code for n in (7, 8)] == [None, 3]
    ran = tmr("run", path, *flags, "--task-window", "4,4,4,4", "--json")
    assert ran.status == 0
    assert ran.json["warnings"] == [
        "host_build_graph takes one task_window, not four, so it keeps 16,384"
    ]


def test_types_that_the_device_lacks_are_warned_of(tmr, tmp_path):
    made = task("t", new("z") | {"dtype": "complex64"}, new("n") | {"dtype": "int64"})
    path = write_rows(tmp_path / "p.jsonl", [HEADER, tensor("x") | {"dtype": "float64"}, made])
    lacking = re.findall(r"the device has no (\w+)", tmr("run", path, "--profile", "device").out)
    assert lacking == ["float64", "complex64"]
    assert tmr("run", path, "--json").json["warnings"] == []


def test_size_prints_a_scenes_form_and_says_what_depends_on_what(tmr):
    page, least = (tmr("size", "ring_deadlock", *flag) for flag in ([], ["--json"]))
    pasted = json.loads(re.search(r'"runtime_env": (.*)', page.out)[1])
    settings = "task_window", "heap", "dep_pool"
    assert pasted == {f"ring_{name}": least.json["minimum"][name] for name in settings}
    assert "dep_pool depends on the task_window" in page.out


def test_a_scenes_sizes_win_over_the_variables_and_lose_to_options():
    variables = {"PTO2_RING_TASK_WINDOW": "8", "PTO2_RING_HEAP": "2048", "PTO2_RING_DEP_POOL": "5"}
    own = {"task_window": [4, 0, 16, 0], "heap": 4096, "dep_pool": 0}
    config = Options(None, None, environ=variables, heap=1024).configure(Config(), [own])
    assert (config.task_window, config.heap, config.dep_pool) == ((4, 8, 16, 8), 1024, 5)
