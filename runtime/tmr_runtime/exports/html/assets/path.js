// The critical path: working it out, its table, and its line on the timeline.

const MOST_STEPS_DRAWN = 100; // more would only smear the timeline

/** The chain of live edges with the most kernel time, as in the run's statistics. */
function findCriticalPath() {
  const completed = nodes.filter((node) => node.completed !== null);
  const chains = new Map();
  const length = (node) => chains.get(node)?.length ?? 0;
  for (const node of completed) {
    const before = best(node.inputs.filter((link) => link.live), (link) => length(link.pred));
    chains.set(node, { before, length: length(before?.pred) + kernelTime(node) });
  }
  const steps = [];
  for (let node = best(completed, length); length(node); node = steps.at(-1).link?.pred) {
    steps.push({ node, link: chains.get(node).before, from: firstSpan(node), to: lastSpan(node) });
  }
  return { length: length(steps[0]?.node), steps: steps.reverse() };
}

const criticalPath = findCriticalPath();

function showCriticalPath() {
  const { length, steps } = criticalPath;
  byId("path-switch").hidden = !steps.length;
  if (!steps.length) return replace("critical-path", hint("No kernel time was completed."));
  const cells = (tag, ...values) => html("tr", {}, values.map((value) => html(tag, {}, value)));
  const takes = (node) =>
    (node.runs.length ? time(kernelTime(node)) : hint(node.skipped ? "skipped" : "no kernel"));
  replace("critical-path",
    html("p", {}, `${time(length)} in kernels, along ${many(steps.length, "task")}: `,
      `${percent(length / run.end)} of the run. `,
      hint("The rest is submits, dispatch, and waits for room or for cores.")),
    growing(
      html("table", {}, cells("th", "task", "starts", "takes", "edge from the one above")),
      steps,
      ({ node, link, from }, place) =>
        cells("td", nodeButton(node), instant(from.start), takes(node), place > 0 && link.why),
      25));
}

/** A line under each step, and on to the next. `pointOf` places a time and a track. */
function paintCriticalPath(ctx, pointOf, { min, max }) {
  const { steps } = criticalPath;
  const inRange = steps.filter((step, place) => // with the neighbours that lines lead to
    (steps[place + 1] ?? step).to.end >= min && (steps[place - 1] ?? step).from.start <= max);
  byId("path-advice").hidden = inRange.length <= MOST_STEPS_DRAWN;
  if (inRange.length > MOST_STEPS_DRAWN) return;
  ctx.beginPath();
  for (const { from, to } of inRange) {
    // The block that ends last is the one that counts. One of a later wave follows the first.
    for (const span of from !== to && from.end <= to.start ? [from, to] : [to]) {
      ctx.lineTo(...pointOf(span.start, span.track));
      ctx.lineTo(...pointOf(span.end, span.track));
    }
  }
  ctx.strokeStyle = themed("path");
  ctx.lineWidth = 1.5 * uPlot.pxRatio;
  ctx.lineJoin = "round";
  ctx.stroke();
}
