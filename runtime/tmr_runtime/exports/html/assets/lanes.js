// Paints the lanes into a uPlot chart. Spans that share a pixel are painted once, which keeps a
// large run quick.

const PALETTE = ["#7fb0e6", "#86cb9a", "#bda4e3", "#6fcbd1", "#e3a3c7", "#c3c873", "#c9a98c",
  "#9aa7e8", "#a8d8c0", "#d8c3ee"];
const COLOURS = { call: "#8591a1", stall: "#f0a23c", wait: "#f3d673", stuck: "#ec7b7b" };

const kernelColours = new Map();
for (const { runs } of nodes) {
  for (const { kernel } of runs) {
    if (!kernelColours.has(kernel)) {
      kernelColours.set(kernel, PALETTE[kernelColours.size % PALETTE.length]);
    }
  }
}

function colourOf(span) {
  if (span.finished === false) return COLOURS.stuck;
  if (span.title) return span.node?.id ? COLOURS.stall : COLOURS.wait;
  return span.lane ? kernelColours.get(span.kernel) : COLOURS.call;
}

function captionOf(span) {
  const text = span.title ?? (span.lane ? `${span.kernel} ${span.node.name}` : label(span.node));
  return span.finished === false ? `${text} (never ended)` : text;
}

/** The place of the first span that ends at or after `t`. */
function firstSpanFrom(spans, t) {
  let [low, high] = [0, spans.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (spans[middle].end < t) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** The span under the cursor, or within a few pixels of it. */
function spanAt(chart) {
  const { left, top } = chart.cursor;
  const lane = lanes[Math.floor(top / chart.over.clientHeight * lanes.length)];
  if (!lane || left < 0) return undefined;
  const t = chart.posToVal(left, "x");
  const place = firstSpanFrom(lane.spans, t);
  const gap = (span) => Math.max(span.start - t, t - span.end);
  const near = best(lane.spans.slice(Math.max(place - 1, 0), place + 1), (span) => -gap(span));
  return gap(near) <= chart.posToVal(left + 4, "x") - t ? near : undefined;
}

function paintLanes(chart, selected) {
  const { ctx, bbox } = chart;
  const { min, max } = chart.scales.x;
  const [scale, pitch] = [uPlot.pxRatio, bbox.height / lanes.length];
  const x = (t) => Math.max(-10, Math.min(chart.valToPos(t, "x", true), chart.width * scale + 10));
  const boxOf = (span, row) => [x(span.start), bbox.top + row * pitch + scale,
    Math.max(x(span.end) - x(span.start), 2 * scale), pitch - 2 * scale];
  const paintRun = (span, row) => {
    paintSpan(ctx, span, boxOf(span, row));
    for (const pause of span.pauses ?? []) {
      if (x(pause.end) - x(pause.start) >= scale) paintSpan(ctx, pause, boxOf(pause, row));
    }
  };
  const chosen = [];
  ctx.save();
  ctx.font = `${11 * scale}px system-ui, sans-serif`;
  ctx.textBaseline = "middle";
  ctx.textAlign = "right";
  ctx.fillStyle = "#5d6878";
  lanes.forEach((lane, row) =>
    ctx.fillText(lane.name, bbox.left - 10 * scale, bbox.top + (row + 0.5) * pitch));
  ctx.textAlign = "left";
  ctx.beginPath();
  ctx.rect(bbox.left - scale, bbox.top, bbox.width + 4 * scale, bbox.height);
  ctx.clip();
  lanes.forEach(({ spans }, row) => {
    let painted = -Infinity;
    for (let i = firstSpanFrom(spans, min); i < spans.length && spans[i].start <= max; i++) {
      const span = spans[i];
      if (selected.includes(span.node)) chosen.push([span, row]);
      if (x(span.end) < painted && span.finished !== false) continue;
      const box = boxOf(span, row);
      ctx.globalAlpha = selected.length ? 0.45 : 1;
      paintRun(span, row);
      painted = box[0] + box[2];
    }
  });
  ctx.globalAlpha = 1;
  ctx.strokeStyle = "#1d2430";
  ctx.lineWidth = 2 * scale;
  for (const [span, row] of chosen) {
    paintRun(span, row);
    ctx.strokeRect(...boxOf(span, row));
  }
  ctx.restore();
}

function paintSpan(ctx, span, [left, top, width, height]) {
  const scale = uPlot.pxRatio;
  ctx.fillStyle = colourOf(span);
  ctx.fillRect(left, top, width, height);
  const letters = Math.floor((width / scale - 6) / 6.5);
  if (letters >= 2) {
    const caption = captionOf(span);
    ctx.fillStyle = "#1d2430";
    ctx.fillText(clip(caption.length > letters ? span.kernel ?? caption : caption, letters),
      Math.max(left, GUTTER * scale) + 4 * scale, top + height / 2 + scale / 2);
  }
}
