"""The list of findings, and a finding's panel."""

import pytest

from tests.exports.page.using import search, selected, texts
from tests.exports.runs import HOSTILE

CARD = ".finding > button"


def cards(page):
    """The later kernel of each."""
    return [text.split()[1] for text in texts(page, CARD)]


@pytest.mark.parametrize(
    ("name", "sides"),
    [("racy", ["r1t1", "r1t5"]), ("stale", ["r1t0", "h0"]), ("named", ["second", "third"])],
)
def test_a_click_on_a_finding_selects_its_tasks(name, sides, report):
    page = report(name)
    assert selected(page) == []
    page.click(f"{CARD}:has-text('{sides[0]}')")
    assert selected(page) == sides
    assert page.locator(".graph .missing").count() == 1
    assert f"missing edge: {sides[0]} → {sides[1]}" in page.inner_text("#inspector")


def test_what_a_witness_showed(report):
    page = report("witnessed")
    page.click(CARD)
    assert "confirmed by a witness" in page.inner_text(".finding")
    assert "Confirmed: out[0] is 2.0 in submit order, nan under" in page.inner_text("#inspector")


def test_root_causes_come_first_and_lead_to_the_rest(report):
    page = report("model")
    assert cards(page) == ["use", "other", "tile", "then"]
    assert "4 groups (94 in all); 3 root causes" in page.inner_text("#finding-count")
    page.click("text=see its root cause")
    assert selected(page) == ["m", "u"]
    page.click("#inspector h3:has-text('That fix also removes') + ul button")
    assert selected(page) == ["m", "t"]


def test_findings_are_filtered_and_counted(report):
    page = report("model")
    assert texts(page, "[name=kind] option") == ["any kind", "raw (2)", "waw (2)"]
    page.select_option("[name=kernel]", "make")
    assert cards(page) == ["use", "then"]
    assert texts(page, "[name=tensor] option") == ["any tensor", "X (1)", "Y (1)"]
    page.select_option("[name=tensor]", "Y")
    assert cards(page) == ["then"]
    assert page.inner_text("#finding-count").startswith("1 of 4 groups")
    page.select_option("[name=kernel]", "")
    page.select_option("[name=tensor]", "")
    page.select_option("[name=kind]", "waw")
    assert cards(page) == ["other", "tile"]


def test_a_task_lists_its_findings_even_if_it_is_not_their_example(report):
    page = report("model")
    search(page, "m")
    assert len(texts(page, "#its-findings li")) == 2
    search(page, "tile13")
    page.click("#its-findings button")
    assert "tile13" in selected(page)


def test_like_this_leads_to_the_others(report):
    page = report("racy")
    page.click(".finding >> text=3 like this")
    assert texts(page, "#alike li") == [f"double r1t{n} → copy r1t5" for n in (1, 2, 3)]
    page.click("#alike li:last-child button")
    assert selected(page) == ["r1t3", "r1t5"]


def test_likely_tiles_keep_their_caveat(report):
    page = report("model")
    page.click(f"{CARD}:has-text('tile1')")
    assert "not known to be a bug" in page.inner_text("#inspector")
    assert "name every task in the group" in page.inner_text("#alike")
    page.click("#alike >> text=show more")
    assert page.locator("#alike li").count() == 32
    page.click(CARD)
    assert "not known to be a bug" not in page.inner_text("#inspector")


def test_names_stay_text(report):
    page = report("hostile")
    page.click(CARD)
    assert HOSTILE in page.inner_text("#findings")
    assert HOSTILE in page.inner_text("#inspector")
    assert HOSTILE in search(page, HOSTILE)
    assert page.locator("img").count() == 0


def test_control_characters_are_spelt_out(report):
    page, spelt = report("controls"), r"a\x00\x1b[31m\n\u202eb"
    page.click(CARD)
    for part in "#findings", "#inspector", "#legend", "#filters":
        assert spelt in page.text_content(part)
    assert not set("\0\x1b\u202e") & set(page.text_content("main") + page.text_content("aside"))
    assert "Tasks and accessors 2" in search(page, spelt)
