"""In a ``deps.json`` two ids may share bytes, or may be a heap's allocations at different times."""

import json

import pytest

from tests.orchestrations.test_files import deps_arg, deps_edge, deps_task
from tests.support import HEADER, arg, manual, new, task, write_rows
from tmr_runtime.checks.checker import check
from tmr_runtime.formats.deps.reading import read_deps


@pytest.fixture
def imported(tmp_path):
    def run(tasks, addresses, edges=(), numel=256):
        tensors = [
            {"tensor_id": str(n), "buffer_addr": address, "buffer_numel": str(numel)}
            for n, address in enumerate(addresses, 1)
        ]
        path = tmp_path / "deps.json"
        path.write_text(json.dumps({"tasks": tasks, "tensors": tensors, "edges": edges}))
        recording, blind = read_deps(path)
        return [f.kind for f in check(recording).findings], " ".join(recording.limits), blind

    return run


def pair(scope="auto", shape=8, **fields):
    """One task writes tensor 1, and another reads tensor 2."""
    args = [deps_arg(kind, n) | {"shape": [shape]} for n, kind in enumerate(["INOUT", "INPUT"], 1)]
    return [deps_task(n, a) | {"scope": scope} | fields for n, a in enumerate(args)]


@pytest.mark.parametrize("scope", ["auto", "manual"])
@pytest.mark.parametrize(("distance", "races"), [(0, 1), (28, 1), (-31, 1), (32, 0), (-32, 0)])
def test_ids_race_where_their_bytes_overlap(imported, scope, distance, races):
    assert imported(pair(scope), [4096, 4096 + distance]) == (["raw"] * races, "", 1 - races)


def test_a_view_may_reach_further_than_its_ids_first_use(imported):
    assert imported(pair(), [4096, 4112], numel=1)[0] == ["raw"]


def test_ids_with_no_address_share_nothing(imported):
    assert imported(pair(), [None, None])[0] == []


def test_an_overlap_that_may_be_a_heaps_reuse_is_not_checked(imported):
    created = [deps_edge(100 + n, n, "creator", 0) for n in (0, 1)]
    for scope, edges, races in ("auto", [], ["raw"]), ("auto", created, []), ("manual", [], []):
        found, gaps, _ = imported(pair(scope, 512), [4096, 5120], edges, numel=512)
        assert (found, "races between tensor0 and tensor1" in gaps) == (races, not races)


def test_two_versions_in_a_heap_race_only_within_one_allocation(imported):
    for creator, races in (100, ["raw"]), (101, []):
        edges = [deps_edge(100, 0, "creator", 0), deps_edge(creator, 1, "creator", 0)]
        assert imported(pair(), [4096, 4096], edges)[:2] == (races, "")


def test_a_dummy_with_arguments_may_be_a_graph(imported):
    dummies = pair(kernel_ids=[-1] * 3)
    found, gaps, _ = imported(dummies, [4096, 4096])
    assert (found, "r0t0 and r0t1" in gaps, "recorded graph" in gaps) == ([], True, True)
    assert imported([dummy | {"args": []} for dummy in dummies], [])[1] == ""


def test_a_four_bit_float_takes_one_byte_for_a_pair(imported):
    tasks = pair()
    tasks[0]["args"][0]["dtype"] = "FP4E2M1"
    assert [imported(tasks, [4096, 4096 + n])[0] for n in (7, 8)] == [["raw"], []]


def test_our_export_of_manual_scopes_that_wrap_the_heap_gains_no_race(tmr, tmp_path):
    rows = [HEADER | {"config": {"heap": 8192}}]
    for name, sizes in ("a", [1536]), ("b", [256, 512]):  # the second lies where the first did
        made = task(name, *(new(f"{name}{size}", size) for size in sizes))
        user = task(f"use {name}", arg("inout", f"{name}{sizes[-1]}"), deps=[name])
        rows += manual(made, user)
    log, deps = tmp_path / "log", tmp_path / "deps.json"
    assert tmr("check", write_rows(tmp_path / "p", rows), "--log", log).status == 0
    tmr("export", log, "--format", "deps", "-o", deps)
    answer = tmr("check", deps, "--json").json
    assert (answer["ok"], "heap may have reused" in " ".join(answer["not_checked"])) == (True, True)
