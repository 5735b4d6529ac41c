// The run, unpacked from the tuples that story.py writes, and what follows from it.

const run = JSON.parse(byId("data").textContent);

const nodes = run.nodes.map(
  ([name, id, kernel, site, args, submitted, ready, completed, retired, skipped], order) => ({
    order, name, id, args, submitted, ready, completed, retired, skipped,
    kernel: run.texts[kernel], site: run.texts[site],
    inputs: [], outputs: [], runs: [], pauses: [],
  }));

for (const [pred, succ, why, live] of run.links) {
  const link = { pred: nodes[pred], succ: nodes[succ], why: run.texts[why], live };
  link.pred.outputs.push(link);
  link.succ.inputs.push(link);
}

/** A lane's spans are in order of time, and do not overlap. */
const coreLanes = run.cores.map((name) => ({ name, spans: [] }));
const unitRuns = run.runs.map(([node, core, kernel, dispatched, start, end, finished]) => {
  const lane = coreLanes[core];
  const span = {
    node: nodes[node], kernel: run.texts[kernel], lane, dispatched, start, end, finished,
    previous: lane.spans.at(-1), pauses: [],
  };
  lane.spans.push(span);
  span.node.runs.push(span);
  return span;
});

for (const [place, title, start, end] of run.unitPauses) {
  const span = unitRuns[place];
  span.pauses.push({ title: run.texts[title], start, end: end ?? span.end, finished: end !== null });
}

const pauses = run.pauses.map(([node, title, start, end, finished]) => {
  const pause = { node: nodes[node], title: run.texts[title], start, end, finished };
  pause.node?.pauses.push(pause); // a call that never got through has no node
  return pause;
});

const lanes = [
  { name: "calls", spans: nodes.map((n) => ({ node: n, start: n.submitted, end: n.submitted })) },
  { name: "waits", spans: pauses },
  ...coreLanes,
].filter((lane) => lane.spans.length);

const findings = run.findings.map((finding) => ({
  ...finding,
  nodes: [...new Set(finding.nodes.map((order) => nodes[order]).filter(Boolean))],
}));

/** The item with the greatest score, and the first of those. */
const best = (items, score) =>
  items.reduce((a, b) => (score(b) > score(a) ? b : a), items[0]);

const label = (node) => (node.name === node.kernel ? node.name : `${node.kernel} ${node.name}`);
const firstRun = (node) => best(node.runs, (span) => -span.start);
const kernelTime = (node) => node.runs.reduce((most, s) => Math.max(most, s.end - s.start), 0);

/** From when to when a node shows in the timeline. */
function extent(node) {
  if (!node.runs.length) return [node.submitted, node.submitted];
  return [firstRun(node).start, best(node.runs, (span) => span.end).end];
}

/** The chain of live edges with the most kernel time, as in the run's statistics. */
function criticalPath() {
  const completed = nodes.filter((node) => node.completed !== null);
  const chains = new Map();
  const length = (node) => chains.get(node)?.length ?? 0;
  for (const node of completed) {
    const before = best(node.inputs.filter((link) => link.live), (link) => length(link.pred));
    chains.set(node, { before, length: length(before?.pred) + kernelTime(node) });
  }
  const steps = [];
  for (let node = best(completed, length); length(node); node = steps.at(-1).link?.pred) {
    steps.push({ node, link: chains.get(node).before });
  }
  return { length: length(steps[0]?.node), steps: steps.reverse() };
}
