"""Going back, the keyboard, narrow windows and dark mode."""

import re

import pytest

from tests.exports.page.using import point_of, selected

CARD = ".finding > button"


def has_focus(page, selector):
    return page.eval_on_selector(selector, "(e) => e === document.activeElement")


def test_back_returns_from_a_task_to_its_finding(report):
    page = report("racy")
    page.click(CARD)
    for go_back in page.go_back, lambda: page.click("#back"):
        page.click(".side >> text=copy r1t5")
        assert selected(page) == ["r1t5"]
        go_back()
        page.wait_for_selector(f"{CARD}[aria-pressed=true]")
        assert selected(page) == ["r1t1", "r1t5"]
    page.reload()
    assert selected(page) == ["r1t1", "r1t5"]


def test_the_keyboard_keeps_its_place_and_escape_clears(report):
    page = report("racy")
    page.press(CARD, "Enter")
    assert has_focus(page, CARD)
    page.press(".node[data-task=r1t4]", "Enter")
    assert (selected(page), has_focus(page, "#inspector")) == (["r1t4"], True)
    page.keyboard.press("Tab")
    assert page.evaluate("byId('inspector').contains(document.activeElement)")
    page.keyboard.press("Escape")
    assert (selected(page), has_focus(page, CARD)) == ([], True)
    assert page.get_attribute(CARD, "aria-pressed") == "false"
    page.keyboard.press("/")
    assert (has_focus(page, "#query"), page.input_value("#query")) == (True, "")


@pytest.mark.parametrize("width", [800, 420])
def test_in_a_narrow_window_the_panel_does_not_hide_the_timeline(width, report, tab):
    tab.set_viewport_size({"width": width, "height": 600})
    page = report("racy")
    page.click(CARD)
    page.click("#reveal")
    page.wait_for_function("() => timeline.charts[0].width === byId('lanes').clientWidth")
    point = point_of(page, "nodes[1].runs[0]")
    assert page.evaluate("([x, y]) => document.elementFromPoint(x, y).className", point) == "u-over"
    assert page.locator("#clear").bounding_box()["y"] < 600
    assert page.evaluate("document.documentElement.scrollWidth") == width


def test_dark_mode(report):
    page = report("racy")

    def lightness():
        """Of the paper, of the text, and of the names that are painted beside the timeline."""
        colours = page.evaluate("""() => {
            const { backgroundColor, color } = getComputedStyle(document.body);
            const { ctx, bbox } = timeline.charts[0];
            const { data } = ctx.getImageData(0, bbox.top, bbox.left - 4, bbox.height);
            const ink = data.findIndex((alpha, place) => place % 4 === 3 && alpha > 128);
            return [backgroundColor, color, data.slice(ink - 3, ink).join()];
        }""")
        return [sum(map(int, re.findall(r"\d+", colour))) > 3 * 128 for colour in colours]

    assert lightness() == [True, False, False]
    page.evaluate("""() => {
        const query = matchMedia("(prefers-color-scheme: dark)");
        window.darkened = new Promise((done) => (query.onchange = () => done()));
    }""")
    page.emulate_media(color_scheme="dark")
    page.evaluate("darkened")
    assert lightness() == [False, True, True]
