// The lanes, and the occupancy charts under them. All share one range of time.

const GUTTER = 96;
const WHOLE_RUN = { min: 0, max: Math.max(run.end, 10) };
const KERNEL_SPANS = coreLanes.flatMap((lane) => lane.spans);
const MEAN_KERNEL_TIME =
  KERNEL_SPANS.reduce((sum, span) => sum + span.end - span.start, 0) / KERNEL_SPANS.length;

class Timeline {
  constructor() {
    this.range = WHOLE_RUN;
    this.selected = [];
    this.charts = [this.addLanes(), ...run.gauges.map((gauge) => this.addGauge(gauge))];
    this.advise();
    new ResizeObserver(() => {
      const width = byId("lanes").clientWidth;
      for (const chart of this.charts) chart.setSize({ width, height: chart.height });
    }).observe(byId("legend"));
  }

  /** Shows `width` ns around `centre`, as far as the run reaches. */
  look(centre, width) {
    width = Math.min(Math.max(width, 10), WHOLE_RUN.max);
    const min = Math.min(Math.max(centre - width / 2, 0), WHOLE_RUN.max - width);
    this.range = { min, max: min + width };
    for (const chart of this.charts) chart.setScale("x", this.range);
    this.advise();
  }

  /** From far away a core that is half idle looks as busy as any. */
  advise() {
    const pixel = (this.range.max - this.range.min) / byId("lanes").clientWidth;
    replace("advice", MEAN_KERNEL_TIME < pixel
      ? "tasks are thinner than a pixel here: drag to zoom in" : "drag to zoom, click a task");
  }

  move(byWidths, zoom) {
    const { min, max } = this.range;
    this.look((min + max) / 2 + byWidths * (max - min), (max - min) * zoom);
  }

  /** Outlines the nodes, and brings them into view if they are outside it or too small to see. */
  select(selected) {
    this.selected = selected;
    const times = selected.flatMap(extent);
    const [from, to] = [Math.min(...times), Math.max(...times)];
    const { min, max } = this.range;
    const width = Math.max(3 * (to - from), 20000);
    if (times.length && (from < min || to > max || max - min > 20 * width)) {
      this.look((from + to) / 2, width);
    } else {
      this.charts[0].redraw();
    }
  }

  addLanes() {
    const pitch = lanes.length > 30 ? 13 : 20;
    const timeAxis = {
      side: 0, size: 28, space: 110, stroke: "#5d6878", grid: { stroke: "#eef1f5", width: 1 },
      values: (_, ticks, __, ___, step) => ticks.map((t) => time(t, step / 2)),
    };
    const gutter = { size: GUTTER, values: () => [], ticks: { show: false }, grid: { show: false } };
    const chart = this.addChart("lanes", [[0, WHOLE_RUN.max], [null, null]], {
      height: Math.min(pitch * Math.max(lanes.length, 1), 8000) + 32,
      axes: [timeAxis, gutter],
      series: {}, top: 1,
      draw: [(chart) => paintLanes(chart, this.selected)],
      tip(chart) {
        const span = spanAt(chart);
        chart.over.style.cursor = span?.node ? "pointer" : "";
        if (!span) return undefined;
        return captionOf(span) + (span.end > span.start ? `, ${time(span.end - span.start)}` : "");
      },
    });
    let pressedAt;
    chart.over.addEventListener("mousedown", (event) => (pressedAt = event.clientX));
    chart.over.addEventListener("mouseup", (event) => {
      const node = Math.abs(event.clientX - pressedAt) < 4 && spanAt(chart)?.node;
      if (node) chooseNode(node);
    });
    return chart;
  }

  addGauge({ name, unit, capacity, points }) {
    const times = [0, ...points.filter((_, i) => i % 2 === 0), WHOLE_RUN.max];
    const values = [0, ...points.filter((_, i) => i % 2), points.at(-1)];
    const peak = values.reduce((a, b) => Math.max(a, b), 1);
    byId("gauges").append(html("p", {}, `${name} `,
      hint(`peak ${amount(peak, unit)} of ${amount(capacity, unit)}`)));
    const scale = {
      size: GUTTER, stroke: "#5d6878", grid: { stroke: "#eef1f5", width: 1 },
      ticks: { show: false }, splits: () => [0, peak],
      values: (_, ticks) => ticks.map((value) => amount(value, unit)),
    };
    return this.addChart("gauges", [times, values], {
      height: 46, top: peak, axes: [{ show: false }, scale],
      series: {
        stroke: "#3f76bd", fill: "#3f76bd26", points: { show: false },
        paths: uPlot.paths.stepped({ align: 1 }),
      },
      tip(chart) {
        const t = chart.posToVal(chart.cursor.left, "x");
        const value = values[Math.max(times.findLastIndex((since) => since <= t), 0)];
        return `${name}: ${amount(value, unit)} at ${time(t)}`;
      },
    });
  }

  addChart(parent, data, { height, axes, series, top, draw = [], tip }) {
    const zoomToSelection = (chart) => {
      const { left, width } = chart.select;
      const [from, to] = [left, left + width].map((x) => chart.posToVal(x, "x"));
      chart.setSelect({ width: 0, height: 0 }, false);
      if (width >= 4) this.look((from + to) / 2, to - from);
    };
    const chart = new uPlot({
      width: byId("lanes").clientWidth, height, axes,
      padding: [parent === "lanes" ? 0 : 7, 28, parent === "lanes" ? 4 : 7, 0],
      legend: { show: false },
      series: [{}, series],
      scales: { x: { time: false, range: (_, min, max) => [min, max] }, y: { range: [0, top] } },
      cursor: {
        y: false, points: { show: false }, drag: { x: true, setScale: false },
        bind: { dblclick: () => () => this.move(0, Infinity) },
      },
      hooks: { draw, setSelect: [zoomToSelection] },
    }, data, byId(parent));
    chart.over.addEventListener("mousemove", (event) => showTooltip(tip(chart), event));
    chart.over.addEventListener("mouseleave", () => showTooltip());
    return chart;
  }
}

function showTooltip(text, event) {
  const tooltip = byId("tooltip");
  tooltip.hidden = !text;
  if (text) {
    tooltip.textContent = text;
    Object.assign(tooltip.style, { left: `${event.clientX + 12}px`, top: `${event.clientY + 16}px` });
  }
}
