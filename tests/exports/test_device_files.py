import collections
import itertools

import pytest

from tests.exports.runs import RUNS, example, load, own_events, program
from tests.support import arg, new, scope, task, tensor
from tmr_runtime import Config
from tmr_runtime.exports.deps import tensor_id


def shapes(deps):
    """The keys and value types of each kind of row."""
    args = [row for task in deps["tasks"] for row in task["args"]]
    return {
        (row.get("type"), row.get("source"), *((key, type(value)) for key, value in row.items()))
        for row in (*deps["tasks"], *args, *deps["tensors"], *deps["edges"])
    }


def rows(deps, *keys):
    return [tuple(row.get(key) for key in keys) for row in deps["edges"]]


def raw(printed):
    launch, _, rest = printed.partition("r")
    ring, local = rest.split("t")
    return int(launch[1:] or 0) << 40 | int(ring) << 32 | int(local)


@pytest.mark.parametrize(
    "folder",
    [
        "paged_attention-small",
        "paged_attention-ragged",
        "paged_attention_manual_scope-small",
        "paged_attention_unroll_manual_scope-small",
        "batch_paged_attention-small",
        "vector_example",
    ],
)
def test_deps_has_the_devices_rows(folder, corpus, exported, tmp_path):
    example(*folder.split("-"), config=Config.profile("device"))(tmp_path / "log")
    ours = load(exported(tmp_path / "log", "deps"))
    theirs = load(corpus / "device" / folder / "deps.json")
    for edge in ours["edges"]:
        assert (edge.pop("hazard", None) in ("raw", "waw")) == (edge["source"] == "tensormap")
    assert list(ours) == list(theirs)
    assert shapes(ours) == shapes(theirs)
    assert [t["task_id"] for t in ours["tasks"]] == [t["task_id"] for t in theirs["tasks"]]
    keys = "pred", "succ", "arg", "source", "flags", "overlap"
    assert rows(ours, *keys) == rows(theirs, *keys)
    for row in theirs["tensors"]:
        assert str(tensor_id(int(row["buffer_addr"]), row["version"])) == row["tensor_id"]


def test_the_devices_rules_for_rows(exported, tmp_path):
    half = {"offset": 0, "shape": [4], "strides": [1]}
    program(
        tensor("X"),
        tensor("Y"),
        scope(task("a", new("s", 3), new("t"), arg("inout", "X"), arg("input", "Y"))),
        task("b", arg("input", "s"), arg("no_dep", "t"), arg("input", "X", **half)),
        task("c", arg("input", "s"), arg("inout", "Y"), wait_deps=["a"]),
    )(tmp_path / "log")
    deps = load(exported(tmp_path / "log", "deps"))
    assert rows(deps, "succ", "arg", "source", "flags", "overlap", "hazard") == [
        ("0", 0, "creator", ["wait", "retain"], None, None),
        ("0", 2, "tensormap", ["wait"], "other", "raw"),
        ("1", -1, "explicit", ["wait", "retain"], None, None),
        ("1", 1, "tensormap", ["wait"], "covered", "war"),
    ]
    assert deps["tasks"][0]["args"][0] == {"idx": 0, "type": "OUTPUT"}
    assert deps["tasks"][1]["args"][1]["type"] == "UNKNOWN"
    s, t = deps["tensors"][2:]
    assert (s["buffer_numel"], int(t["buffer_addr"]) - int(s["buffer_addr"])) == ("256", 1024)


def test_a_reused_address_reuses_its_id(exported):
    deps = load(exported("stalled", "deps"))
    creators = collections.defaultdict(set)
    for pred, source, tensor_name in rows(deps, "pred", "source", "tensor_id"):
        if source == "creator":
            creators[tensor_name].add(pred)
    assert max(map(len, creators.values())) > 1
    assert len({row["tensor_id"] for row in deps["tensors"]}) == len(deps["tensors"])


@pytest.mark.parametrize(
    ("name", "status"), [("clean", 0), ("stalled", 0), ("empty", 1), ("mixed", 0), ("racy", 1)]
)
def test_deps_imports_again(name, status, exported, tmr):
    assert tmr("check", exported(name, "swimlane") / "deps.json").status == status


@pytest.mark.parametrize("name", RUNS)
def test_swimlane_records_join_up(name, exported, log_of):
    folder = exported(name, "swimlane")
    assert load(folder / "deps.json") == load(exported(name, "deps"))
    records = load(folder / "chip_swimlane_records.json")
    types = records["metadata"]["core_types"]
    of_a_chip = types[: len(types) // (4 if "chips" in name else 1)]
    assert types[-len(of_a_chip) :] == sorted(of_a_chip)
    assert (records["chip_swimlane_level"], records["metadata"]["num_cores"]) == (2, len(types))
    seen = {(core, number): times for core, number, *times in records["aicpu_tasks"]}
    assert len(seen) == len(records["aicpu_tasks"]) == len(records["aicore_tasks"])
    ran = []
    for core, task_id, number, start, end, lead in records["aicore_tasks"]:
        dispatched, finished = seen[core, number]
        assert 0 < dispatched <= start - lead <= start < end <= finished
        chip, place = divmod(core, len(of_a_chip))
        ran.append((chip, f"{types[core]}{place - types.index(types[core])}", task_id))
    finishes = own_events(log_of(name), "task.finish")
    assert sorted(ran) == sorted((e.get("chip", 0), e["actor"], raw(e["task"])) for e in finishes)
    for _, on_core in itertools.groupby(records["aicore_tasks"], lambda row: row[0]):
        numbers = [row[2] for row in on_core]
        assert numbers == list(range(1, len(numbers) + 1))


def test_lanes_and_blocks_are_named(exported):
    folder = exported("mixed", "swimlane")
    names = load(folder / "name_map.json")["callable_id_to_name"]
    mix = load(folder / "deps.json")["tasks"][0]
    assert [names.get(str(number)) for number in mix["kernel_ids"]] == ["nothing", None, "side"]
    assert mix["block_num"] == 5
