"""The drawing of a core's pipes."""

from tests.cpp.test_inside import alone
from tests.exports.page.using import texts
from tmr_orchestrations import check


def test_pipes_are_lanes_with_flags_as_arrows_and_the_missing_one_marked(report, tmp_path):
    check(alone(tmp_path, "reuse_in_a_loop"), log=tmp_path / "log")
    page = report(tmp_path / "log")
    page.click(".finding > button")
    lanes = page.locator(".pipes .lane text")
    assert lanes.all_text_contents() == ["MTE2", "MTE3"]
    assert page.locator(".pipes .faulty rect + text").all_text_contents() == ["TSTORE", "TLOAD"]
    titles = page.locator(".pipes .flag:not(.missing) title, .pipes .missing title")
    assert titles.all_text_contents() == ["flag 0 from MTE2 to MTE3", "flag 6 from MTE3 to MTE2"]
    assert any("EVENT_ID6" in text for text in texts(page, "#inspector td"))
