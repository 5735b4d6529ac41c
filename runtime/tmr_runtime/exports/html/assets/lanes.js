// Paints the tracks into a uPlot chart. Spans that share a pixel are painted once, which keeps a
// large run quick.

const GUTTER = 76;
const LANE_FONT = 13;
const ON_COLOUR = "#1d2430"; // for captions, in both themes

function captionOf(span) {
  if (span.title) return span.title;
  if (span.kind === "kernel") return `${span.kernel} ${span.node.name}`;
  return label(span.node);
}

/** What pointing at a span tells. */
function tipOf(span) {
  const unit = span.kind === "kernel" ? span : span.unit;
  const { node } = unit ?? span;
  const length = span.end > span.start && time(span.end - span.start);
  return [
    span.title && node ? `${label(node)}: ${span.title}` : captionOf(span),
    unit && `block ${unit.block}, lane ${unit.lane}, on core ${unit.track.title}`,
    span.kind === "coreless" && span.node.skipped && "skipped",
    span.finished === false ? "never ended" : length,
    span.lack && `room held by ${holderNames(span.lack)}`,
  ].filter(Boolean);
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

const trackAt = (chart) =>
  tracks[Math.floor(chart.cursor.top / chart.over.clientHeight * tracks.length)];

/** The span under the cursor, or within a few pixels of it. */
function spanAt(chart) {
  const [{ left }, track] = [chart.cursor, trackAt(chart)];
  if (!track || left < 0) return undefined;
  const t = chart.posToVal(left, "x");
  const place = firstSpanFrom(track.spans, t);
  const gap = (span) => Math.max(span.start - t, t - span.end);
  const near = best(track.spans.slice(Math.max(place - 1, 0), place + 1), (span) => -gap(span));
  if (gap(near) > chart.posToVal(left + 4, "x") - t) return undefined;
  return near.pauses?.find((pause) => gap(pause) <= 0) ?? near;
}

function paintLanes(chart, selected) {
  const { ctx, bbox } = chart;
  const { min, max } = chart.scales.x;
  const [scale, pitch] = [uPlot.pxRatio, bbox.height / tracks.length];
  const exactX = (t) => chart.valToPos(t, "x", true);
  const x = (t) => Math.max(-10, Math.min(exactX(t), chart.width * scale + 10));
  const y = (track, share) => bbox.top + (track.place + share) * pitch;
  const boxOf = (span, track) => [x(span.start), y(track, 0) + scale,
    Math.max(x(span.end) - x(span.start), 2 * scale), pitch - 2 * scale];
  const paintRun = (span, track, ink) => {
    paintSpan(ctx, span, boxOf(span, track), ink);
    for (const pause of span.pauses ?? []) {
      if (x(pause.end) - x(pause.start) >= scale) paintSpan(ctx, pause, boxOf(pause, track), ink);
    }
  };
  ctx.save();
  const font = `${LANE_FONT * scale}px system-ui, sans-serif`;
  ctx.textBaseline = "middle";
  ctx.textAlign = "right";
  ctx.fillStyle = themed("ink");
  for (const track of tracks) {
    ctx.font = `${track.isHeading ? "bold " : ""}${font}`;
    ctx.fillText(track.name, bbox.left - 10 * scale, y(track, 0.5));
    if (track.isHeading) ctx.fillRect(0, y(track, 0), bbox.left + bbox.width, scale);
  }
  ctx.font = font;
  ctx.textAlign = "left";
  ctx.beginPath();
  ctx.rect(bbox.left - scale, bbox.top, bbox.width + 4 * scale, bbox.height + scale);
  ctx.clip();

  const paintEach = (wanted, paint) => {
    for (const track of tracks) {
      const { spans } = track;
      let painted = -Infinity;
      for (let i = firstSpanFrom(spans, min); i < spans.length && spans[i].start <= max; i++) {
        const span = spans[i];
        if (!wanted(span) || (x(span.end) < painted && span.finished !== false)) continue;
        paint(span, track);
        painted = Math.max(x(span.end), x(span.start) + 2 * scale);
      }
    }
  };
  ctx.globalAlpha = selected.size ? 0.45 : 1;
  const ink = selected.size ? themed("ink") : ON_COLOUR; // a faded span is near the paper's colour
  paintEach(() => true, (span, track) => paintRun(span, track, ink));
  if (byId("show-path").checked) {
    paintCriticalPath(ctx, (t, track) => [exactX(t), y(track, 1) - scale], { min, max });
  }
  ctx.globalAlpha = 1;
  paintSignals(ctx, ({ t, track }) => [exactX(t), y(track, 0.5)], { min, max }, selected);
  ctx.strokeStyle = themed("ink");
  ctx.lineWidth = (selected.size > 2 ? 1 : 2) * scale;
  paintEach((span) => selected.has(span.node), (span, track) => {
    paintRun(span, track, ON_COLOUR);
    ctx.strokeRect(...boxOf(span, track));
  });
  ctx.restore();
}

function paintSpan(ctx, span, [left, top, width, height], ink) {
  const scale = uPlot.pxRatio;
  ctx.fillStyle = colourOf(span);
  ctx.fillRect(left, top, width, height);
  const from = Math.max(left, GUTTER * scale);
  const letters = Math.floor(((left + width - from) / scale - 6) / (0.6 * LANE_FONT));
  if (letters >= 2) {
    const whole = captionOf(span) + (span.finished === false ? " (never ended)" : "");
    const caption = visible(whole.length > letters ? span.kernel ?? whole : whole);
    ctx.fillStyle = ink;
    ctx.fillText(clip(caption, letters), from + 4 * scale, top + height / 2 + scale / 2);
  }
}
