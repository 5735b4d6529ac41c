"""Source lines in the report."""

import json

from tests.exports.page.using import search, texts
from tests.support import arg, flatten, manual, task, tensor, write_rows

HEADER = {"op": "program", "version": 1}


def test_the_command_writes_a_page_with_each_sides_source(tmr, report, tmp_path):
    assert tmr("check", "missing_dep", "--report", tmp_path / "report.html").status == 1
    page = report(tmp_path / "report.html")
    page.click(".finding > button")
    first, second = texts(page, ".side .source")
    assert ("submit_aiv_task(double" in first, "submit_aiv_task(copy" in second) == (True, True)
    assert "missing_dep (buggy)" in page.inner_text("#verdict")
    assert "Confirmed" in page.inner_text("#inspector")


def test_an_export_shows_only_code_that_is_beside_it(tmr, report, tmp_path):
    (folder := tmp_path / "project").mkdir()
    for name in "project/orch.cpp", "project/notes.txt", "outside.cpp":
        (tmp_path / name).write_text(f"\n\tsubmit(<b>\x1b{name}</script>,\n\t\tmore);\n")
    sites = {"a": "orch.cpp:2", "b": "notes.txt:2", "c": "../outside.cpp:2", "d": "orch.cpp:9"}
    tasks = [task(name, arg("inout", "X"), site=site) for name, site in sites.items()]
    program = write_rows(tmp_path / "program.jsonl", flatten([HEADER, tensor("X"), manual(tasks)]))
    tmr("check", program, "--log", folder / "log")
    page = report(folder / "log")
    search(page, "a")
    assert texts(page, ".source code") == [
        r"submit(<b>\x1bproject/orch.cpp</script>,",
        "    more);",
    ]
    excerpts = json.loads(page.text_content("#data"))["excerpts"]
    assert [site for site, *_ in excerpts] == ["orch.cpp:2"]
