"""Source lines, reprs and a notebook's tables."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np

import tmr_actors
from tests.ci.support import RACY, program, write
from tmr_orchestrations import check, check_all, explore, run, size, why
from tmr_orchestrations.examples.gallery.stale_read import scenario


def cells(value):
    table = ElementTree.fromstring(value._repr_html_())
    return [[cell.text for cell in row] for row in table.iter("tr")]


def test_a_finding_shows_the_lines_of_both_sides(tmr):
    text = RACY.replace("(look, ", "(\n            look,\n            ").replace("# first", "#\x1b")
    assert tmr("check", write("src/racy.py", text)).out.split("\n")[3:10] == [
        "    --> src/racy.py:12",
        r"  10 | made = await rt.submit_aiv_task(fill, Arg().add_output(x))  #\x1b",
        f"     | {'-' * 65} r1t0: write x[0:4]",
        "  12 | await rt.submit_aiv_task(",
        "  13 |     look,",
        "  14 |     Arg().add_input(x).add_dep(*after))  # second",
        f"     | {'^' * 49} r1t1: read x[0:4]",
    ]


def test_lines_that_may_not_be_the_sources_are_not_shown():
    (gone,) = check(write("racy.py", RACY)).findings
    Path("racy.py").unlink()
    write("namesake.py", "unrelated")
    (recorded,) = check(write("a.jsonl", program(site="namesake.py:1"))).findings
    assert [finding.with_source() for finding in (gone, recorded)] == [str(gone), str(recorded)]


def test_results_have_a_short_repr_and_a_table():
    async def large(rt):
        return np.zeros((30, 30))

    checked, sized = check("stale_read"), size("vector_example")
    results = [checked, *checked.findings, *checked.root_causes, sized, sized.minimum]
    results += [run("stale_read"), explore("stale_read", runs=2), why("stale_read", "r1t0", "h0")]
    results += [check_all(scenario), tmr_actors.run(large), tmr_actors.run_explore(large, runs=1)]
    for result in results:
        assert len(repr(result)) < 160 and "\n" not in repr(result)
        assert cells(result)
    assert repr(checked) == "<CheckResult not ok, 1 task, wrong result, 1 race group under default>"
    assert cells(checked.findings)[1][:2] == ["error[raw]", checked.findings[0].summary]
    assert cells(sized.minimum)[2][2] == f"{sized.minimum.heap[1]:,}"


def test_a_name_is_never_markup():
    result = check(write("a.jsonl", program("<script>\x1b")))
    for shown in result, result.findings, *result.findings, *result.root_causes:
        assert "&lt;script&gt;\\x1b" in shown._repr_html_()
        assert "<script>" not in shown._repr_html_()
