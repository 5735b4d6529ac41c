"""A run on several chips."""

from tests.exports.page.using import canvas_calls, search, texts


def test_lanes_are_grouped_by_chip(report):
    names = report("chips").evaluate("tracks.map((track) => track.name)")
    starts = [names.index(f"chip {chip}") for chip in range(4)]
    assert starts == sorted(starts)
    for start, end in zip(starts, [*starts[1:], None], strict=True):
        assert {"calls", "aiv0"} <= set(names[start:end])


def test_signals_are_drawn_until_they_are_switched_off(report):
    page = report("chips")
    drawn = len(canvas_calls(page, "moveTo"))
    page.uncheck("#show-signals")
    assert drawn - len(canvas_calls(page, "moveTo")) >= 4 * 3
    assert "Signals between chips" in search(page, "l1r0t4")


def test_a_race_between_chips_selects_a_task_on_each(report):
    page = report("racy chips")
    page.click(".finding > button")
    assert sorted(page.evaluate("[...timeline.selected].map((node) => node.chip)")) == [0, 1]
    assert any("on chip 1" in text for text in texts(page, "#inspector"))
