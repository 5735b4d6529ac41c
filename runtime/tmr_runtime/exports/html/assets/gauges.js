// How full each ring and pool is. A chart's top is the capacity, so only a full one looks full.

const NEARLY_EMPTY = 0.05;

const gauges = run.gauges.map((gauge) => {
  const { points } = gauge;
  const times = [0, ...points.filter((_, i) => i % 2 === 0), Math.max(run.end, 10)];
  const values = [0, ...points.filter((_, i) => i % 2), points.at(-1) ?? 0];
  const stalls = pauses.filter((pause) => pause.lack?.gauge === gauge.name);
  return { ...gauge, times, values, stalls, peak: best(values, (value) => value) };
});

const fullness = (gauge) => gauge.peak / Math.max(gauge.capacity, 1);

/** Adds the charts, with those that stalled first, and folds away those that say little. */
function addGauges(timeline) {
  const matters = (gauge) => gauge.stalls.length > 0 || fullness(gauge) >= NEARLY_EMPTY;
  const shown = gauges.filter(matters).sort((a, b) => !a.stalls.length - !b.stalls.length);
  const folded = gauges.filter((gauge) => !matters(gauge));
  byId("quiet").hidden = !folded.length;
  if (folded.length) {
    replace("quiet-summary", "Rings and pools that stay nearly empty: ",
      `${many(folded.length, "chart")}, the fullest at ${percent(fullness(best(folded, fullness)))}`);
  }
  return [
    ...shown.map((gauge) => addGauge(timeline, gauge, "gauges")),
    ...folded.map((gauge) => addGauge(timeline, gauge, "quiet-gauges")),
  ];
}

function addGauge(timeline, gauge, parent) {
  const { name, unit, capacity, times, values, peak, stalls } = gauge;
  const isMagnified = () => parent === "quiet-gauges" && byId("magnify").checked;
  const top = () => Math.max(isMagnified() ? peak : capacity, 1);
  const stalled = stalls.reduce((sum, pause) => sum + pause.end - pause.start, 0);
  const figure = html("figure", {}, html("figcaption", {}, `${name} `,
    hint(`peak ${amount(peak, unit)} of ${amount(capacity, unit)}, `,
      `${percent(fullness(gauge))} full`),
    stalls.length > 0 && html("b", {}, ` ${many(stalls.length, "stall")}, ${time(stalled)}`)));
  byId(parent).append(figure);
  gauge.figure = figure;
  const scale = {
    size: GUTTER, stroke: () => themed("faint"), grid: { stroke: () => themed("line"), width: 1 },
    ticks: { show: false }, splits: () => [0, top()],
    values: (_, ticks) => ticks.map((value) => amount(value, unit)),
  };
  return timeline.addChart(figure, [times, values], {
    height: 54, margins: [7, 7], top, axes: [{ show: false }, scale],
    series: {
      stroke: () => themed("gauge"), fill: () => `${themed("gauge")}40`, points: { show: false },
      paths: uPlot.paths.stepped({ align: 1 }),
    },
    draw: (chart) => paintStalls(chart, stalls),
    tip(chart) {
      const t = chart.posToVal(chart.cursor.left, "x");
      const value = values[Math.max(times.findLastIndex((since) => since <= t), 0)];
      const stall = stalls[firstSpanFrom(stalls, t)];
      return [`${name}: ${amount(value, unit)} of ${amount(capacity, unit)} at ${time(t)}`,
        ...(stall?.start <= t ? tipOf(stall) : [])];
    },
  });
}

function scrollToGauge({ figure }) {
  if (byId("quiet").contains(figure)) byId("quiet").open = true;
  figure.scrollIntoView({ block: "center" });
}

/** A bar along the top, wherever a submit was waiting for this room. */
function paintStalls(chart, stalls) {
  const { ctx, bbox, scales: { x: { min, max } } } = chart;
  const x = (t) => chart.valToPos(Math.min(Math.max(t, min), max), "x", true);
  const scale = uPlot.pxRatio;
  ctx.save();
  for (const stall of stalls.filter(({ start, end }) => end >= min && start <= max)) {
    ctx.fillStyle = colourOf(stall);
    const width = Math.max(x(stall.end) - x(stall.start), 2 * scale);
    ctx.fillRect(x(stall.start), bbox.top - 5 * scale, width, 4 * scale);
  }
  ctx.restore();
}
