// The tracks, and the charts under them. All share one range of time.

const WHOLE_RUN = { min: 0, max: Math.max(run.end, 10) };
const MEAN_KERNEL_TIME =
  unitRuns.reduce((sum, span) => sum + span.end - span.start, 0) / unitRuns.length;

class Timeline {
  constructor() {
    this.range = WHOLE_RUN;
    this.selected = new Set();
    this.charts = [this.addLanes(), ...addGauges(this)];
    this.advise();
    this.hearDoubleClicks();
    new ResizeObserver(() => {
      const width = byId("lanes").clientWidth;
      for (const chart of this.charts) {
        if (chart.width !== width) chart.setSize({ width, height: chart.height });
      }
      this.repaint();
    }).observe(byId("ruler"));
  }

  /** The first click may open the panel and move the charts, so the second can land anywhere. */
  hearDoubleClicks() {
    let beganOnChart = false;
    const hear = (event) => {
      if (event.type === "mousedown" && event.detail === 1) {
        beganOnChart = this.charts.some((chart) => chart.over.contains(event.target));
      }
      if (!beganOnChart || event.detail !== 2) return;
      event.preventDefault();
      event.stopPropagation();
      if (event.type === "mouseup") this.move(0, Infinity);
    };
    for (const type of ["mousedown", "mouseup", "click", "dblclick"]) {
      addEventListener(type, hear, { capture: true });
    }
  }

  /** Shows `width` ns around `centre`, as far as the run reaches. */
  look(centre, width) {
    width = Math.min(Math.max(width, 10), WHOLE_RUN.max);
    const min = Math.min(Math.max(centre - width / 2, 0), WHOLE_RUN.max - width);
    this.range = { min, max: min + width };
    this.repaint();
    this.advise();
  }

  repaint() {
    for (const chart of this.charts) {
      chart.setScale("x", this.range);
      chart.redraw(false, true);
    }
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

  /** Outlines the nodes, and brings them into range if they are outside it or too small to see. */
  select(selected) {
    this.selected = new Set(selected);
    const from = best(selected.map((node) => firstSpan(node).start), (t) => -t);
    const to = best(selected.map((node) => lastSpan(node).end), (t) => t);
    const { min, max } = this.range;
    const width = Math.max(3 * (to - from), 20000);
    const isUnseen = from < min || to > max || max - min > 20 * width;
    if (isUnseen && !this.isPointedAt) this.look((from + to) / 2, width);
    else this.repaint();
  }

  /** Scrolls the page until the track of the first chosen node shows. */
  scrollToSelection() {
    const [node] = this.selected;
    this.scrollTo(firstSpan(node).track.place);
  }

  scrollTo(place) {
    byId("spot").style.top = `${100 * (place + 1) / tracks.length}%`;
    byId("spot").scrollIntoView({ block: "nearest" });
  }

  addLanes() {
    const pitch = tracks.length > 30 ? 16 : 20;
    const gutter = { size: GUTTER, values: () => [], ticks: { show: false }, grid: { show: false } };
    const chart = this.addChart(byId("lanes"), [[0, WHOLE_RUN.max], [null, null]], {
      height: Math.min(pitch * Math.max(tracks.length, 1), 8000) + 32,
      margins: [0, 4], axes: [timeAxis, gutter], series: {}, top: () => 1,
      draw: (chart) => paintLanes(chart, this.selected),
      tip(chart) {
        const span = spanAt(chart);
        chart.over.style.cursor = span && span.kind !== "launch" ? "pointer" : "";
        return span && tipOf(span);
      },
    });
    let pressedAt;
    chart.over.addEventListener("mousedown", (event) => (pressedAt = event.clientX));
    chart.over.addEventListener("mouseup", (event) => {
      const span = Math.abs(event.clientX - pressedAt) < 4 && spanAt(chart);
      const node = span && (span.unit ?? span).node;
      if (!node) return;
      this.isPointedAt = true; // so what was chosen is in view, and the zoom stays
      chooseNode(node);
      this.isPointedAt = false;
      this.scrollTo(trackAt(chart).place); // in a narrow window, the panel has just moved it
    });
    return chart;
  }

  /** `top` gives the highest value, and `tip` the lines to show beside the cursor. */
  addChart(parent, data, { height, margins: [above, below], axes, series, top, draw, tip }) {
    const zoomToSelection = (chart) => {
      const { left, width } = chart.select;
      const [from, to] = [left, left + width].map((x) => chart.posToVal(x, "x"));
      chart.setSelect({ width: 0, height: 0 }, false);
      if (width >= 4) this.look((from + to) / 2, to - from);
    };
    const chart = new uPlot({
      width: byId("lanes").clientWidth, height, axes,
      padding: [above, 28, below, 0],
      legend: { show: false },
      series: [{}, series],
      scales: {
        x: { time: false, range: (_, min, max) => [min, max] },
        y: { range: () => [0, top()] },
      },
      cursor: {
        y: false, points: { show: false }, drag: { x: true, setScale: false },
        bind: { dblclick: () => null },
      },
      hooks: { draw: [draw], setSelect: [zoomToSelection] },
    }, data, parent);
    chart.over.addEventListener("mousemove", (event) => showTooltip(tip(chart), event));
    chart.over.addEventListener("mouseleave", () => showTooltip());
    return chart;
  }
}

function showTooltip(lines, event) {
  const tooltip = byId("tooltip");
  tooltip.hidden = !lines;
  if (!lines) return;
  replace("tooltip", lines.map((line) => html("div", {}, line)));
  const place = (cursor, size, room) =>
    (cursor + 14 + size > room ? cursor - 8 - size : cursor + 14);
  tooltip.style.left = `${Math.max(place(event.clientX, tooltip.offsetWidth, innerWidth), 0)}px`;
  tooltip.style.top = `${place(event.clientY, tooltip.offsetHeight, innerHeight)}px`;
}
