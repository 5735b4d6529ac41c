// The run, unpacked from the tuples that story.py writes.

const run = JSON.parse(byId("data").textContent);

const nodes = run.nodes.map(
  ([name, id, kernel, site, callers, args, submitted, chip, ready, completed, retired, skipped,
    stuck], order) => ({
    order, name, id, submitted, chip, ready, completed, retired, skipped, stuck,
    kernel: run.texts[kernel], site: run.texts[site], callers: run.texts[callers],
    args: args.map((text) => run.texts[text]),
    inputs: [], outputs: [], runs: [], pauses: [], holds: [], findings: [], signals: [],
  }));

for (const [pred, succ, why, live] of run.links) {
  const link = { pred: nodes[pred], succ: nodes[succ], why: run.texts[why], live };
  link.pred.outputs.push(link);
  link.succ.inputs.push(link);
}

/** A track is a row of the timeline. Its spans are in order of time, and do not overlap. */
const chips = Array.from({ length: run.chips }, (_, chip) => {
  const track = (name) =>
    ({ name, title: run.chips > 1 ? `${name} of chip ${chip}` : name, spans: [] });
  return {
    launches: { name: `chip ${chip}`, isHeading: true, spans: [] },
    calls: track("calls"), waits: track("waits"), coreless: track("no core"),
    cores: run.cores.map(track),
  };
});
const coreTracks = chips.flatMap((chip) => chip.cores);

for (const { title, chip, start, end } of run.launches) {
  const span = { kind: "launch", title, start, end: end ?? run.end, finished: end !== null };
  chips[chip].launches.spans.push(span);
}

const unitRuns = run.runs.map(
  ([node, core, kernel, block, lane, dispatched, start, end, finished]) => {
    const track = coreTracks[core];
    const span = {
      kind: "kernel", node: nodes[node], kernel: run.texts[kernel], block, lane: run.texts[lane],
      track, dispatched, start, end, finished, previous: track.spans.at(-1), pauses: [],
    };
    track.spans.push(span);
    span.node.runs.push(span);
    return span;
  });

for (const [place, title, line, start, end] of run.unitPauses) {
  const unit = unitRuns[place];
  unit.pauses.push({
    kind: "handover", unit, title: run.texts[title], line: run.texts[line],
    start, end: end ?? unit.end, finished: end !== null,
  });
}

const pauses = run.pauses.map(([order, title, start, end, finished, lack]) => {
  const node = nodes[order];
  const kind = node.id ? "stall" : "accessor";
  const pause = { kind, node, title: run.texts[title], start, end, finished, lack };
  node.pauses.push(pause);
  chips[node.chip].waits.spans.push(pause);
  return pause;
});

for (const hold of run.holds) nodes[hold.node].holds.push(hold);

/** Allocs, dummies and skipped tasks reach no core, so they show where they complete. */
for (const node of nodes) {
  const { calls, coreless } = chips[node.chip];
  const mark = (kind, track, t) => {
    node[kind] = { kind, node, track, start: t, end: t };
    track.spans.push(node[kind]);
  };
  mark("call", calls, node.submitted);
  if (node.completed !== null && !node.runs.length) mark("coreless", coreless, node.completed);
}
for (const { coreless } of chips) coreless.spans.sort((a, b) => a.start - b.start);

const tracks = chips
  .flatMap(({ launches, calls, waits, coreless, cores }) =>
    [launches, calls, waits, coreless, ...cores])
  .filter((track) => track.spans.length);
tracks.forEach((track, place) => (track.place = place));

/** Each notify that let a wait on another chip through. A deferred wait is on no core. */
const signals = run.signals.map(([cell, ...ends]) => {
  const [from, to] = [ends.slice(0, 3), ends.slice(3)].map(([order, t, core]) =>
    ({ node: nodes[order], t, track: coreTracks[core] ?? nodes[order].runs.at(-1).track }));
  const signal = { cell: run.texts[cell], from, to };
  for (const node of new Set([from.node, to.node])) node.signals.push(signal);
  return signal;
});

/** The nodes of a pair, once each. A side may have none, or both sides one. */
const nodesOf = (pair) => [...new Set(pair.map((order) => nodes[order]).filter(Boolean))];

const findings = run.findings.map((fields, place) => {
  const finding = { ...fields, place, nodes: nodesOf(fields.nodes) };
  finding.pairs = fields.pairs.map(nodesOf).filter((pair) => pair.length);
  finding.members = [...new Set([finding.nodes, finding.pairs].flat(2))];
  for (const node of finding.members) node.findings.push(finding);
  return finding;
});

for (const group of gathered(findings, (f) => [f.root?.number ?? `alone ${f.place}`]).values()) {
  const lead = group.find((finding) => finding.root?.role === "first") ?? group[0];
  for (const finding of group) finding.lead = lead;
  lead.followers = group.filter((finding) => finding !== lead);
}

const label = (node) => (node.name === node.kernel ? node.name : `${node.kernel} ${node.name}`);
const kernelsOf = (node) => [node.kernel, ...node.runs.map((span) => span.kernel)];
/** The spans in which a node starts and ends. One that never ran has only its call. */
const spansOf = (node) => (node.runs.length ? node.runs : [node.coreless ?? node.call]);
const firstSpan = (node) => best(spansOf(node), (span) => -span.start);
const lastSpan = (node) => best(spansOf(node), (span) => span.end);
const kernelTime = (node) => lastSpan(node).end - firstSpan(node).start;
