"""Settings for each target, budgets, shards, clusters, and checks that are known not to pass."""

import json
from pathlib import Path

import pytest

from tests.ci.support import RACY, program, write
from tmr_orchestrations import UsageError, check_all

FATAL = RACY.replace("    async with", "    rt.report_fatal('meant')\n    async with")
ENDLESS = f"import threading; threading.Event().wait()\n{RACY}"


def statuses(answer):
    return [(check["target"], check["case"], check["status"]) for check in answer["checks"]]


def test_an_override_applies_only_to_what_it_matches(tmr, one_process):
    for name in "a/one.py", "a/two.py", "b/three.py":
        write(name, RACY)
    overrides = {"a": "fixed", "a/two.py": "buggy", "c/*": "fixed"}
    tables = [
        f'[[tool.tmr.overrides]]\nmatch = "{m}"\ncase = "{c}"\n' for m, c in overrides.items()
    ]
    write("pyproject.toml", "".join(tables))
    answer = tmr("check", ".", "--json").json
    assert [status for *_, status in statuses(answer)] == ["passed", "failed", "failed"]
    assert answer["notes"] == ["the override for c/* matches no target"]
    assert [tmr("check", "a/one.py", *more).status for more in ([], ["--case", "buggy"])] == [0, 1]


def test_an_override_gives_ring_sizes_and_an_option_wins(tmr):
    write("long.jsonl", program(tasks=9))
    write("pyproject.toml", '[[tool.tmr.overrides]]\nmatch = "long.jsonl"\ntask-window = 4')
    assert tmr("run", "long.jsonl", "--json").json["error"]["code"] == 1
    assert tmr("run", "long.jsonl", "--task-window", 16).status == 0


@pytest.mark.parametrize(
    ("table", "told"),
    [
        ('match = "a"\nheep = 4', "pyproject.toml:5: [tool.tmr] heep: there is no such key"),
        ("heap = 4096", "pyproject.toml:3: [tool.tmr] overrides: each needs a `match`"),
        ('match = "a"\ntime-budget = 0', "pyproject.toml:5: [tool.tmr] time-budget"),
    ],
)
def test_a_bad_override_is_named_by_its_line(tmr, table, told):
    write("pyproject.toml", f"[tool.tmr]\nheap = 4096\n[[tool.tmr.overrides]]\n{table}")
    ran = tmr("check", "stale_read")
    assert (ran.status, told in ran.err) == (2, True), ran.err


@pytest.mark.parametrize("files", [2, 4])
def test_the_shards_together_are_all_the_checks_each_once(tmr, one_process, files):
    for number in range(files):
        write(f"{number}.py", RACY)
    whole = statuses(tmr("check", ".", "--all-cases", "--json").json)
    parts = [tmr("check", ".", "--all-cases", "--json", "--shard", f"{n}/3") for n in (1, 2, 3)]
    assert all(part.json["checks"] for part in parts)
    assert sorted(row for part in parts for row in statuses(part.json)) == whole


@pytest.mark.parametrize("shard", ["0/2", "3/2", "1", "a/b", "1/0"])
def test_a_bad_shard_is_refused(shard):
    with pytest.raises(UsageError, match="--shard takes I/N"):
        check_all("stale_read", shard=shard)


def test_a_check_that_passes_its_budget_is_incomplete(tmr):
    ran = tmr("check", write("endless.py", ENDLESS), "--time-budget", 0.1, "--json")
    assert (ran.status, ran.json["status"]) == (1, "incomplete")
    assert [gap["cause"] for gap in ran.json["incomplete"]] == ["out_of_time"]


def test_adopting_ends_green_and_anything_new_fails(tmr, one_process):
    write("racy.py", RACY), write("fatal.py", FATAL), write("broken.toml", "tensors = 1")
    assert tmr("check", ".", "--write-suppressions", "known.toml").status == 2
    write("pyproject.toml", '[tool.tmr]\nsuppress = "known.toml"')
    ran = tmr("check", ".", "--json")
    assert (ran.status, ran.json["counts"]["accepted"]) == (0, 2)
    write("racy.py", FATAL)
    assert tmr("check", ".").status == 1
    write("racy.py", RACY), write("fatal.py", RACY.replace("look", "peek"))
    ran = tmr("check", ".", "--json")
    assert (ran.status, len(ran.json["unused_suppressions"])) == (1, 1)


def test_sarif_paths_start_at_the_repositorys_root_and_related_lines_are_linked(tmr, monkeypatch):
    monkeypatch.chdir(Path(write("deep/er/racy.py", RACY)).parent)

    def result():
        tmr("check", "racy.py", "--sarif", "a.sarif")
        (only,) = json.loads(Path("a.sarif").read_bytes())["runs"][0]["results"]
        return only, only["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]

    inside, uri = result()
    assert uri == "deep/er/racy.py"
    (related,) = inside["relatedLocations"]
    assert inside["message"]["text"].endswith(rf"[fill r1t0: write x\[0:4\]]({related['id']})")
    assert inside["partialFingerprints"]["primaryLocationLineHash"]
    Path("../../.git").rmdir()
    assert result()[1] == "racy.py"


@pytest.mark.filterwarnings("ignore")
def test_on_a_dask_cluster(dask_executor):
    targets = [write("racy.jsonl", program()), write("fine.jsonl", program(tasks=1))]
    suite = check_all([*targets, write("broken.jsonl", "{")], executor=dask_executor)
    assert [checked.status for checked in suite.checks] == ["failed", "passed", "not checked"]
    assert [finding.kind for finding in suite.checks[0].result.findings] == ["waw"]
