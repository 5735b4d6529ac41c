// Signals between chips: their arrows on the timeline, and their lines in a task's panel.

const MOST_SIGNALS_DRAWN = 300; // more would only smear the timeline

/** With tasks chosen, only theirs are drawn. `pointOf` places an end. */
function paintSignals(ctx, pointOf, { min, max }, selected) {
  const inRange = signals.filter(({ from, to }) => to.t >= min && from.t <= max
    && (!selected.size || selected.has(from.node) || selected.has(to.node)));
  byId("signal-advice").hidden = inRange.length <= MOST_SIGNALS_DRAWN;
  if (!byId("show-signals").checked || inRange.length > MOST_SIGNALS_DRAWN) return;
  const head = 7 * uPlot.pxRatio;
  ctx.beginPath();
  for (const { from, to } of inRange) {
    const [[x0, y0], [x, y]] = [pointOf(from), pointOf(to)];
    const back = Math.atan2(y0 - y, x0 - x);
    ctx.moveTo(x0, y0);
    ctx.lineTo(x, y);
    for (const side of [back - 0.4, back + 0.4]) {
      ctx.moveTo(x, y);
      ctx.lineTo(x + head * Math.cos(side), y + head * Math.sin(side));
    }
  }
  ctx.strokeStyle = themed("link");
  ctx.lineWidth = 1.2 * uPlot.pxRatio;
  ctx.stroke();
}

const describeSignals = (node) => section("Signals between chips", node.signals,
  ({ cell, from, to }) => {
    const [verb, other] = from.node === node ? ["to ", to] : ["from ", from];
    return [verb, nodeButton(other.node), ` on chip ${other.node.chip} `, hint(cell)];
  });
