"""Going back, the keyboard, narrow windows and dark mode."""

import itertools
import operator
import re

import pytest

from tests.exports.page.using import point_of, search, selected

CARD = ".finding > button"
SHARE_SHOWN = "(({ min, max }) => (max - min) / run.end)(timeline.charts[0].scales.x)"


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


def test_a_double_click_zooms_out_in_a_narrow_window(report, tab):
    tab.set_viewport_size({"width": 800, "height": 900})
    page = report("crowded")
    page.click("#zoom-in")
    page.mouse.dblclick(*point_of(page, "nodes[1].runs[0]"), delay=20)
    assert page.evaluate(SHARE_SHOWN) == 1


def test_a_click_on_a_stall_keeps_the_zoom(report):
    page = report("stalled")
    stall = "({ ...pauses[0], track: chips[0].waits })"
    page.locator("#lanes").scroll_into_view_if_needed()
    page.evaluate(f"timeline.look(({stall}.start + {stall}.end) / 2, 300)")
    before = page.evaluate(SHARE_SHOWN)
    page.mouse.click(*point_of(page, stall))
    assert (len(selected(page)), page.evaluate(SHARE_SHOWN)) == (1, before)


def test_an_address_with_an_unknown_task_says_so(report):
    page = report("racy")
    page.evaluate("location.hash = 'task=r3t99'")
    page.wait_for_selector("text=This run has no task “r3t99”")


@pytest.mark.parametrize("width", [1360, 800])
def test_tab_goes_down_the_page_and_then_to_the_panel(width, report, tab):
    tab.set_viewport_size({"width": width, "height": 900})
    page, places = report("racy"), []
    where = """() => {
        const { top, height } = document.activeElement.getBoundingClientRect();
        return document.activeElement.closest("main") && top + height / 2 + scrollY;
    }"""
    while page.keyboard.press("Tab") or (place := page.evaluate(where)):
        places.append(place)
    assert len(places) > 10
    assert all(later > earlier - 8 for earlier, later in itertools.pairwise(places))


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_all_text_has_the_contrast_of_aa(scheme, report, tab):
    tab.emulate_media(color_scheme=scheme)
    page = report("spmd")
    assert "on 12 cores" in search(page, "r1t0") + search(page, "r1t1")
    inks, papers = ["ink", "faint", "link", "error", "warning", "clean"], ["paper", "panel"]
    colour = "(name) => getComputedStyle(document.body).getPropertyValue(`--${name}`)"

    def luminance(name):
        shares = [byte / 255 for byte in bytes.fromhex(page.evaluate(colour, name).strip("# "))]
        linear = [s / 12.92 if s <= 0.04045 else ((s + 0.055) / 1.055) ** 2.4 for s in shares]
        return 0.05 + sum(map(operator.mul, linear, [0.2126, 0.7152, 0.0722]))

    for pair in itertools.product(map(luminance, inks), map(luminance, papers)):
        assert max(pair) / min(pair) >= 4.5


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
