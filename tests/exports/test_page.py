"""The report, in a real browser."""

import re
import shutil

import pytest

from tests.exports.runs import HOSTILE, RUNS, own_events

sync_api = pytest.importorskip("playwright.sync_api")


@pytest.fixture(scope="module")
def tab():
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
    if not program:
        pytest.skip("there is no chromium on PATH")
    with sync_api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        yield browser.new_page(viewport={"width": 1360, "height": 900})
        browser.close()


@pytest.fixture
def report(tab, exported):
    """Opens a run's report. The test fails if the page complains, or asks for anything."""
    trouble = []
    listeners = {
        "console": lambda message: trouble.append(message.text),
        "pageerror": lambda error: trouble.append(error.stack),
        "request": lambda r: r.url.endswith("/out.html") or trouble.append(r.url),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)

    def load(log):
        tab.goto(exported(log, "html").as_uri())
        return tab

    yield load
    tab.evaluate("new Promise(requestAnimationFrame)")
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert not trouble


def selected(page):
    drawn = page.eval_on_selector_all(".node.selected", "all => all.map(e => e.dataset.task)")
    assert page.evaluate("timeline.selected.map(node => node.name)") == drawn
    return drawn


def waits_of(page, task):
    page.fill("#search input", task)
    page.press("#search input", "Enter")
    return page.inner_text("#waits")


@pytest.mark.parametrize("name", RUNS)
def test_everything_can_be_chosen(name, report, log_of):
    page = report(name)
    page.evaluate("""() => {
        nodes.slice(0, 30).forEach(chooseNode);
        document.querySelectorAll("main button").forEach((button) => button.click());
    }""")
    assert page.locator(".finding").count() == len(own_events(log_of(name), "finding"))
    assert not {"undefined", "NaN", "null"} & set(page.inner_text("body").split())


@pytest.mark.parametrize(
    ("name", "tone", "headline"),
    [
        ("clean", "clean", "no races under default"),
        ("racy", "error", "1 race group under default"),
        ("unchecked", "unknown", "not checked for races"),
        ("deadlock", "error", "the run failed: HEAP_RING_DEADLOCK (code 2)"),
        ("failing", "error", "the run failed: KernelError"),
    ],
)
def test_the_verdict(name, tone, headline, report):
    page = report(name)
    assert (page.get_attribute("#verdict", "class"), page.inner_text("h1")) == (tone, headline)


def test_a_cut_log_does_not_look_clean(report, log_of, tmp_path):
    (tmp_path / "log").write_bytes(log_of("clean").read_bytes()[:9000])
    page = report(tmp_path / "log")
    assert page.get_attribute("#verdict", "class") == "unknown"
    assert "cut short" in page.inner_text("#verdict")
    page.evaluate("nodes.forEach(chooseNode)")


@pytest.mark.parametrize(
    ("name", "sides"),
    [("racy", ["r1t1", "r1t5"]), ("stale", ["r1t0", "h0"]), ("named", ["second", "third"])],
)
def test_a_click_on_a_finding_selects_its_tasks(name, sides, report):
    page = report(name)
    assert selected(page) == []
    page.click(f".finding:has-text('{sides[0]}')")
    assert selected(page) == sides
    assert page.locator(".graph .missing").count() == 1
    assert f"missing edge: {sides[0]} → {sides[1]}" in page.inner_text("#inspector")


@pytest.mark.parametrize(("name", "outcome"), [("signalled", "took"), ("circular", "never ended")])
def test_a_wait_on_a_core_is_told_and_painted(name, outcome, report):
    page = report(name)
    told = waits_of(page, "r1t0")
    assert re.search(rf"On aiv0, a wait for ready\[0\] >= 1 at \S+:\d+ {outcome}", told)
    painted = page.evaluate("""() => {
        const [titles, paint] = [[], paintSpan];
        paintSpan = (ctx, span, box) => { titles.push(span.title); paint(ctx, span, box); };
        timeline.charts[0].redraw();
        return new Promise((done) => queueMicrotask(() => done(titles.filter(Boolean))));
    }""")
    assert painted[0].startswith("wait for ready[0] >= 1")


def test_the_timeline_takes_clicks_and_drags(report):
    page = report("crowded")
    box = page.locator("#lanes .u-over").bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] - 8
    page.mouse.click(x, y)
    assert selected(page) == ["r0t1"]
    page.mouse.down()
    page.mouse.move(x + box["width"] / 4, y, steps=3)
    page.mouse.up()
    shares = "timeline.charts.map(({ scales: { x } }) => (x.max - x.min) / run.end)"
    assert page.evaluate(shares) == pytest.approx([0.25] * 3, abs=0.01)
    page.click("#zoom-all")
    assert page.evaluate(shares) == [1] * 3


def test_choosing_a_task_brings_it_into_view(report):
    page = report("stalled")
    page.click("#zoom-in")
    waits_of(page, "r2t0")
    assert page.evaluate("timeline.charts.map((chart) => chart.scales.x.min)") == [0] * 6


def test_a_task_says_why_it_waited(report, log_of):
    assert "for double r1t4 (explicit)" in waits_of(report("racy"), "r1t5")
    assert "9.2 µs for a free core: aic0 last ran long r0t0" in waits_of(report("crowded"), "r0t1")
    stall = own_events(log_of("stalled"), "ring.stall")[0]
    assert f"stall on {stall['resource']}" in waits_of(report("stalled"), stall["task"])
    assert "wait for r0t13" in waits_of(report("instant"), "h0")
    assert "still waiting for boom r0t0" in waits_of(report("failing"), "r0t1")


@pytest.mark.parametrize("name", ["clean", "mixed", "host", "retired"])
def test_the_critical_path_is_that_of_the_statistics(name, report, log_of):
    stats = own_events(log_of(name), "run.end")[0]["stats"]
    assert report(name).evaluate("criticalPath().length") == stats["critical_path"]


def test_names_stay_text(report):
    page = report("hostile")
    page.click(".finding")
    assert HOSTILE in page.inner_text("#findings")
    assert HOSTILE in page.inner_text("#inspector")
    assert page.locator("img").count() == 0
