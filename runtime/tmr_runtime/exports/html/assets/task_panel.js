// The side panel for a task or an accessor.

function describeNode(node) {
  const neighbour = (end) => (link) => [nodeButton(link[end]), " ", hint(link.why)];
  return [
    html("h2", {}, label(node), node.id && node.id !== node.name && hint(` (${node.id})`)),
    html("p", { class: "hint" }, node.site),
    excerpt(node.site),
    node.callers && html("p", { class: "hint" }, `called from ${node.callers}`),
    html("pre", {}, node.args.map((line) => html("div", {}, line))),
    describeItsFailure(node),
    html("div", { id: "its-findings" },
      section("Its findings", node.findings, (finding) => findingAt(finding, node))),
    html("h3", {}, "Why it waited"),
    html("ul", { id: "waits" }, whyItWaited(node).map((line) => html("li", {}, line))),
    html("h3", {}, "Its life"),
    html("table", {}, lifeOf(node)),
    !node.stuck && [html("h3", {}, "The graph around it"), graphAround([node])],
    describeSignals(node),
    section("Comes after", node.inputs, neighbour("pred")),
    section("Comes before", node.outputs, neighbour("succ")),
  ];
}

function describeItsFailure(node) {
  const { task, message, line } = run.verdict.failed ?? {};
  return task === node.id && html("div", { id: "its-failure", class: "error" },
    html("h3", { class: "kind" }, "Its kernel failed"), describeFailure(message),
    line && [html("p", {}, `in the kernel, ${line}`), excerpt(line)]);
}

/** A group's summary names only its example, so any other member is shown with its own partner. */
function findingAt(finding, node) {
  if (finding.nodes.includes(node)) return findingButton(finding);
  const place = finding.pairs.findIndex((pair) => pair.includes(node));
  const partner = finding.pairs[place].find((other) => other !== node);
  return linkButton(() => chooseFinding(finding, { pair: place + 1 }), kindOf(finding),
    partner && ` with ${label(partner)}`, `, one of ${number(finding.count)}`, doubt(finding));
}

/** Each step is also timed from the one before, since rounding hides that in a long run. */
function lifeOf(node) {
  const cores = [...new Set(node.runs.map((span) => span.track.title))];
  const where = cores.length > 4 ? many(cores.length, "core") : cores.join(", ");
  const ran = node.runs.length > 0;
  const steps = [
    [node.stuck ? "called" : node.id ? "submitted" : "done", node.submitted],
    ["ready", node.ready, node.skipped && "skipped, as its predicate was false"],
    ["started", ran ? firstSpan(node).start : null, `on ${where}`],
    ["finished", ran && node.runs.every((span) => span.finished) ? lastSpan(node).end : null],
    ["completed", node.completed],
    ["retired", node.retired],
  ].filter(([, t]) => t !== null);
  return steps.map(([name, t, note], place) => row(name, instant(t), note && ` ${note}`,
    place > 0 && hint(` (+${time(t - steps[place - 1][1])})`)));
}
