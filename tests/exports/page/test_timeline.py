"""The timeline, its axis, legend and charts, and the critical path."""

import re
from decimal import Decimal

import pytest

from tests.exports.page.using import canvas_calls, colour_at, point_of, selected, texts, waits_of
from tests.exports.runs import own_events

UNITS = {"µs": 10**3, "ms": 10**6, "s": 10**9}


def ns(label):
    number, unit = re.sub("[,+\u202f]", "", label).split()
    return Decimal(number) * UNITS[unit]


def test_the_timeline_takes_clicks_and_drags(report):
    page = report("crowded")
    x, y = point_of(page, "nodes[1].runs[0]")
    page.mouse.click(x, y)
    assert selected(page) == ["r0t1"]
    page.mouse.down()
    page.mouse.move(x + page.locator("#lanes .u-over").bounding_box()["width"] / 4, y, steps=3)
    page.mouse.up()
    shares = "timeline.charts.map(({ scales: { x } }) => (x.max - x.min) / run.end)"
    assert page.evaluate(shares) == pytest.approx([0.25] * 3, abs=0.01)
    page.click("#zoom-all")
    assert page.evaluate(shares) == [1] * 3


def test_choosing_a_task_brings_it_into_view(report):
    page = report("stalled")
    page.click("#zoom-in")
    waits_of(page, "r2t0")
    assert set(page.evaluate("timeline.charts.map((chart) => chart.scales.x.min)")) == {0}


@pytest.mark.parametrize(("name", "zooms"), [("spmd", 12), ("long", 36)])
def test_the_axis_is_true_and_short_at_every_zoom(name, zooms, report):
    page = report(name)
    for _ in range(zooms):
        painted = canvas_calls(page, "fillText", after="timeline.move(0.01, 0.55)")
        labels = [(text, x) for text, x, _ in painted if re.fullmatch(r"[+\d].* [µm]?s", text)]
        places = "(times) => times.map((t) => timeline.charts[0].valToPos(t, 'x', true))"
        origin = ns(labels[0][0])
        times = [float(ns(text) + origin * text.startswith("+")) for text, _ in labels]
        assert len(labels) > 1
        assert page.evaluate(places, times) == pytest.approx([x for _, x in labels], abs=1)
        assert max(len(text) for text, _ in labels[1:]) <= 10


def test_times_in_a_long_run_are_readable(report):
    page = report("long")
    waits_of(page, "r0t10")
    assert re.search(r"started\t34.12 s on aiv\d+ \(\+0.5 µs\)", page.inner_text("#inspector"))
    assert not re.search(r"\.\d{4}", page.inner_text("body"))


@pytest.mark.parametrize("name", ["clean", "mixed", "host", "retired"])
def test_the_critical_path_is_that_of_the_statistics(name, report, log_of):
    stats = own_events(log_of(name), "run.end")[0]["stats"]
    assert report(name).evaluate("criticalPath.length") == stats["critical_path"]


@pytest.mark.parametrize(("name", "coreless"), [("spmd", "skipped"), ("bridged", "no kernel")])
def test_the_critical_path_starts_in_order(name, coreless, report):
    page = report(name)
    starts = list(map(ns, texts(page, "#critical-path td:nth-child(2)")))
    assert starts == sorted(starts)
    assert coreless in texts(page, "#critical-path td:nth-child(3)")


def test_the_critical_path_is_drawn_until_it_is_switched_off(report):
    page = report("spmd")
    ends = "criticalPath.steps.flatMap(({ from, to }) => [from.start, to.end])"
    wanted = page.evaluate(f"{ends}.map((t) => timeline.charts[0].valToPos(t, 'x', true))")
    drawn = [x for x, _ in canvas_calls(page, "lineTo")]
    assert [x for x in drawn if x in wanted][-10:] == wanted
    page.uncheck("#show-path")
    assert wanted[-1] not in [x for x, _ in canvas_calls(page, "lineTo")]


def test_no_colour_means_two_things(report):
    page = report("long")
    keys = page.eval_on_selector_all(
        "#legend .key", "all => all.map((e) => [e.firstChild.style.background, e.innerText])"
    )
    assert len(dict(keys)) == len(keys) == 12
    for number in range(12):
        red, green, blue, _ = colour_at(page, "timeline.charts[0]", (number + 0.97) / 12, 0.65)
        name = dict(keys)[f"rgb({red}, {green}, {blue})"]
        assert name == (f"step_{number}" if number > 1 else "2 other kernels")
    assert page.evaluate(
        "((all) => new Set(all).size === all.length)"
        "([...PALETTE, ...Object.values(MEANINGS).map(([, colour]) => colour)])"
    )
    page.click("text=2 other kernels")
    page.click("#inspector >> text=step_0")
    assert page.evaluate("[...timeline.selected].map(label)") == ["step_0 r0t0"]


def test_hovering_a_block_gives_its_block_lane_and_core(report, log_of):
    page = report("spmd")
    starts = own_events(log_of("spmd"), "task.start")
    start = next(e for e in starts if (e["block"], e["lane"]) == (2, "aiv1"))
    span = f"nodes[1].runs.find((span) => span.track.name === '{start['actor']}')"
    page.mouse.move(*point_of(page, span))
    assert f"block 2, lane aiv1, on core {start['actor']}" in page.inner_text("#tooltip")


@pytest.mark.parametrize("name", ["signalled", "circular"])
def test_a_wait_on_a_core_is_painted(name, report):
    zoom = "(({ start, end }) => timeline.look((start + end) / 2, end - start))"
    painted = canvas_calls(report(name), "fillText", f"{zoom}(nodes[1].runs[0].pauses[0])")
    assert any(text.startswith("wait for ready[0] >= 1") for text, *_ in painted)


def test_what_stalled_has_a_chart_and_only_a_full_chart_looks_full(report):
    page = report("pooled")
    (caption,) = texts(page, "#gauges figcaption")
    assert caption.startswith("ring 2 dep pool peak 4 of 4, 100% full 2 stalls")
    page.click("#quiet summary")
    place = texts(page, "figcaption").index("ring 2 slots peak 5 of 16,383, <0.1% full")

    def is_filled_halfway(chart):
        return colour_at(page, f"timeline.charts[{chart}]", 0.3, 0.5)[3] > 0

    assert (is_filled_halfway(1), is_filled_halfway(place + 1)) == (True, False)
    page.check("#magnify")
    assert is_filled_halfway(place + 1)


def test_a_task_on_the_critical_path_lasts_from_its_first_block_to_its_last(report):
    assert "5.488 µs" in report("spmd").inner_text("#critical-path")
