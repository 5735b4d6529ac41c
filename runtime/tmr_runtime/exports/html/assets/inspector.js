// The side panel: the chosen finding, or the chosen task and why it waited.

const MISSING = {
  raw: "missing edge",
  war: "missing edge",
  waw: "missing edge",
  needs_reader_tracking: "order missing on today's device",
  scope_escape: "nothing keeps the output alive",
  unpinned_use: "nothing keeps the output alive",
};

const nodeButton = (node) =>
  html("button", { class: "task", onclick: () => chooseNode(node) }, label(node));
const row = (name, ...value) => html("tr", {}, html("th", {}, name), html("td", {}, value));
const heading = (finding) => html("span", { class: `kind ${finding.severity}` },
  `${finding.severity}[${finding.kind}]`);

function describeFinding(finding) {
  const side = ({ action, task, task_id, region, site, callers, scalars }) => {
    const node = finding.nodes.find((n) => n.id === task_id && n.name === task);
    return task && row(action, node ? nodeButton(node) : task, " ", html("code", {}, region),
      site && html("div", { class: "hint" }, [site, ...callers].join(", called from ")),
      scalars.length > 0 && html("div", { class: "hint" }, `scalars ${scalars.join(", ")}`));
  };
  const heap = finding.witness_heap ? `--heap ${finding.witness_heap} ` : "";
  const isOneSided = JSON.stringify(finding.first) === JSON.stringify(finding.second);
  return [
    html("h2", {}, heading(finding)),
    html("table", {}, side(finding.first), !isOneSided && side(finding.second)),
    finding.nodes.length > 0 && [
      html("h3", {}, "The graph around them"),
      graphAround(finding.nodes, finding.nodes.length === 2 && MISSING[finding.kind]),
    ],
    html("h3", {}, "What to do"),
    html("table", {},
      row("why", finding.why),
      row("fix", finding.fix),
      finding.reuse && row("reuse", finding.reuse),
      finding.count > 1 && row("count", `${number(finding.count)} like this`),
      finding.outgrown && row("note", finding.outgrown),
      finding.witness && row("try", html("code", {}, `${heap}--schedule ${finding.witness}`))),
  ];
}

function describeNode(node) {
  const links = (title, list, end) => list.length > 0 && [
    html("h3", {}, title),
    shortList(list, (link) => [nodeButton(link[end]), " ", hint(link.why)]),
  ];
  return [
    html("h2", {}, label(node), node.id && node.id !== node.name && hint(` (${node.id})`)),
    html("p", { class: "hint" }, node.site),
    html("pre", {}, node.args.map((text) => run.texts[text]).join("\n")),
    html("h3", {}, "Why it waited"),
    html("ul", { id: "waits" }, whyItWaited(node).map((line) => html("li", {}, line))),
    html("h3", {}, "Its life"),
    html("table", {}, lifeOf(node)),
    html("h3", {}, "The graph around it"),
    graphAround([node]),
    links("Comes after", node.inputs, "pred"),
    links("Comes before", node.outputs, "succ"),
  ];
}

function whyItWaited(node) {
  const lines = node.pauses.map((pause) =>
    `The call was held up for ${time(pause.end - pause.start)}: a ${pause.title}.`);
  if (node.id) lines.push(waitForProducers(node), waitForCore(node), ...waitsOnCores(node));
  if (node.id && run.runtime === "host_build_graph") {
    lines.unshift("No task starts until the orchestration has ended.");
  }
  const reasons = lines.filter(Boolean);
  if (reasons.length) return reasons;
  if (node.id && node.completed === null && !node.runs.length) {
    return ["The log ends before it could run."];
  }
  return [node.id ? "It waited for no room, no producer and no core." : "It did not wait."];
}

function waitForProducers(node) {
  const done = (link) => link.pred.completed ?? Infinity;
  const awaited = node.inputs.filter((link) => link.live && done(link) > node.submitted);
  const last = best(awaited, done);
  if (!last) return null;
  const producer = [nodeButton(last.pred), ` (${last.why})`];
  if (done(last) === Infinity) return ["It was still waiting for ", producer, " when the log ends."];
  return [
    `After its submit it waited ${time(done(last) - node.submitted)} for `, producer,
    awaited.length > 1 ? `, the last of ${number(awaited.length)} unfinished producers.` : ".",
  ];
}

function waitForCore(node) {
  const [first, last] = [firstRun(node), best(node.runs, (span) => span.dispatched)];
  // Under the live schedule the scheduler's own step takes time, and that is no wait for a core.
  const wasHeldUp = (span) => span.dispatched > node.ready && (run.schedule !== "live"
    || span.previous?.end > node.ready);
  if (!first || !wasHeldUp(last)) return null;
  const span = wasHeldUp(first) ? first : last;
  const who = span === first ? "it" : "its last block";
  return [
    `Once ready, ${who} waited ${time(span.dispatched - node.ready)} for a free core`,
    span.previous ? [`: ${span.lane.name} last ran `, nodeButton(span.previous.node), "."] : ".",
  ];
}

/** One line for each thing that its blocks and lanes waited for, with the longest such wait. */
function waitsOnCores(node) {
  const byTitle = new Map();
  for (const span of node.runs) {
    for (const pause of span.pauses) {
      if (!byTitle.has(pause.title)) byTitle.set(pause.title, []);
      byTitle.get(pause.title).push({ ...pause, core: span.lane.name });
    }
  }
  const length = (pause) => (pause.finished ? pause.end - pause.start : Infinity);
  return [...byTitle.values()].slice(0, 10).map((alike) => {
    const pause = best(alike, length);
    const outcome = pause.finished ? `took ${time(length(pause))}` : "never ended";
    const others = alike.length > 1 ? `, the longest of ${number(alike.length)}` : "";
    return `On ${pause.core}, a ${pause.title} ${outcome}${others}.`;
  });
}

function lifeOf(node) {
  const at = (name, t) => t !== null && row(name, instant(t));
  const [start, end] = extent(node);
  const cores = [...new Set(node.runs.map((span) => span.lane.name))];
  const where = cores.length > 4 ? many(cores.length, "core") : cores.join(", ");
  const until = node.runs.every((span) => span.finished) ? instant(end) : "the log's end";
  return [
    at(node.id ? "submitted" : "done", node.submitted),
    at("ready", node.ready),
    node.skipped && row("skipped", "its predicate was false"),
    cores.length > 0 && row("ran", `${instant(start)} to ${until}, on ${where}`),
    at("completed", node.completed),
    at("retired", node.retired),
  ];
}
