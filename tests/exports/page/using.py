"""What a person does with the report, and sees in it."""


def selected(page):
    drawn = page.eval_on_selector_all(".node.selected", "all => all.map(e => e.dataset.task)")
    assert page.evaluate("[...timeline.selected].map(node => node.name)") == drawn
    return drawn


def search(page, text):
    """What the panel then shows."""
    page.fill("#query", text)
    page.press("#query", "Enter")
    return page.inner_text("#inspector")


def waits_of(page, task):
    search(page, task)
    return page.inner_text("#waits")


def texts(page, selector):
    return page.locator(selector).all_inner_texts()


def canvas_calls(page, method, after=""):
    """The arguments of each such call, as the timeline is painted after a script."""
    script = """async ([method, after]) => {
        const [{ ctx }, calls] = [timeline.charts[0], []];
        const paint = ctx[method];
        eval(after);
        await 0;
        ctx[method] = (...args) => { calls.push(args); paint.apply(ctx, args); };
        timeline.repaint();
        await 0;
        delete ctx[method];
        return calls;
    }"""
    return page.evaluate(script, [method, after])


def point_of(page, span):
    """Where in the window the middle of a span is, given as a script."""
    return page.evaluate(f"""() => {{
        const [span, chart] = [{span}, timeline.charts[0]];
        const {{ left, top, height }} = chart.over.getBoundingClientRect();
        return [left + chart.valToPos((span.start + span.end) / 2, "x"),
            top + (span.track.place + 0.5) * height / tracks.length];
    }}""")


def colour_at(page, chart, across, down):
    """As red, green, blue and alpha, at a place given as shares of a chart's plot."""
    return page.evaluate(f"""() => {{
        const {{ ctx, bbox: {{ left, top, width, height }} }} = {chart};
        return [...ctx.getImageData(left + {across} * width, top + {down} * height, 1, 1).data];
    }}""")
