"""One real browser, for all tests of the report."""

import functools
import shutil

import pytest

from tmr_runtime import export

sync_api = pytest.importorskip("playwright.sync_api")

WIDE = {"width": 1360, "height": 900}


@pytest.fixture(scope="package")
def tab():
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
    if not program:
        pytest.skip("there is no chromium on PATH")
    with sync_api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        yield browser.new_page(viewport=WIDE)
        browser.close()


@pytest.fixture(scope="package")
def page_of(log_of, tmp_path_factory):
    @functools.cache
    def make(log):
        page = tmp_path_factory.mktemp("page") / "report.html"
        export(log_of(log) if isinstance(log, str) else log, "html", page)
        return page

    return make


@pytest.fixture
def report(tab, page_of):
    """Opens one of ``RUNS``, a log or a page. It must not complain, or ask for anything."""
    trouble = []
    listeners = {
        "console": lambda m: "getImageData" in m.text or trouble.append(m.text),  # tests call that
        "pageerror": lambda error: trouble.append(error.stack),
        "request": lambda r: r.url.endswith("/report.html") or trouble.append(r.url),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)

    def load(what):
        is_page = not isinstance(what, str) and what.suffix == ".html"
        tab.goto((what if is_page else page_of(what)).as_uri())
        return tab

    yield load
    tab.evaluate("new Promise(requestAnimationFrame)")
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    if tab.viewport_size != WIDE:
        tab.set_viewport_size(WIDE)
    tab.emulate_media(color_scheme="light")
    assert not trouble
