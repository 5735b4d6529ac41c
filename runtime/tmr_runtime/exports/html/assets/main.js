// Fills the page in, and keeps its parts agreed on what is chosen.

const STEPS_AT_ONCE = 25;

function choose(selected, description, finding) {
  replace("inspector", description);
  document.querySelector("aside").scrollTop = 0;
  byId("findings").childNodes.forEach((button, place) =>
    button.setAttribute("aria-pressed", findings[place] === finding));
  timeline.select(selected);
}

function chooseNode(node) {
  choose([node], describeNode(node));
}

function showVerdict() {
  const { tone, headline, failure, caveats } = run.verdict;
  const stats = run.stats;
  const stalls = Object.entries(stats?.stalled_by_cause ?? {});
  const facts = [
    ["tasks", number(nodes.filter((node) => node.id).length)],
    [run.schedule === "live" ? "wall time" : "virtual time", time(run.end)],
    stats && ["core use", Object.entries(stats.core_use)
      .map(([kind, share]) => `${percent(share)} ${kind.toUpperCase()}`).join(", ")],
    stats && ["stalled", stalls.map(([cause, ns]) => `${time(ns)} on ${cause}`).join(", ") || "never"],
    ["profile", run.profile],
    ["schedule", run.schedule],
  ];
  byId("verdict").className = tone;
  replace("verdict",
    html("p", { class: "hint" }, run.name),
    html("h1", {}, headline),
    failure && html("pre", {}, failure),
    caveats.map((caveat) => html("p", {}, caveat)),
    html("div", { id: "facts" },
      facts.filter(Boolean).map(([name, value]) => html("span", {}, hint(name), ` ${value}`))));
}

function showFindings() {
  byId("findings-section").hidden = !findings.length;
  replace("finding-count", findings.length > 1 && `${number(findings.length)}, the likeliest first`);
  replace("findings", findings.map((finding) => html("button", {
    class: `finding ${finding.severity}`,
    "aria-pressed": false,
    onclick: () => choose(finding.nodes, describeFinding(finding), finding),
  },
  heading(finding), ` ${finding.summary}`,
  finding.count > 1 && ` (${number(finding.count)} like this)`,
  hint(finding.likely_tiles
    ? "not known to be a bug: these may be disjoint tiles picked by scalars, or atomic updates"
    : finding.why))));
}

function showLegend() {
  const kernels = [...kernelColours];
  const used = new Set(lanes.flatMap((lane) => lane.spans.map(colourOf)));
  const others = [["submit or accessor", COLOURS.call], ["ring stall", COLOURS.stall],
    ["accessor wait", COLOURS.wait], ["never ended", COLOURS.stuck]];
  const key = ([name, colour]) =>
    html("span", {}, html("i", { style: `background: ${colour}` }), clip(name, 30));
  const idle = coreLanes.filter((lane) => !lane.spans.length).length;
  replace("legend",
    kernels.slice(0, PALETTE.length).map(key),
    kernels.length > PALETTE.length && hint(many(kernels.length - PALETTE.length, "more kernel")),
    others.filter(([, colour]) => used.has(colour)).map(key),
    idle > 0 && hint(`${many(idle, "idle core")} not shown`));
}

function showCriticalPath(path, shown) {
  const { length, steps } = path;
  if (!steps.length) return replace("critical-path", hint("No kernel time was completed."));
  const cells = (tag, ...values) => html("tr", {}, values.map((value) => html(tag, {}, value)));
  const rest = steps.length - shown;
  replace("critical-path",
    html("p", {}, `${time(length)} in kernels, along ${many(steps.length, "task")}: `,
      `${percent(length / run.end)} of the run. `,
      hint("The rest is submits, dispatch, and waits for room or for cores.")),
    html("table", {},
      cells("th", "task", "starts", "takes", "edge from the one above"),
      steps.slice(0, shown).map(({ node, link }, place) => cells("td",
        nodeButton(node), instant(extent(node)[0]), time(kernelTime(node)), place > 0 && link.why))),
    rest > 0 && html("button", { class: "task", onclick: () => showCriticalPath(path, 8 * shown) },
      `show more (${number(rest)} left)`));
}

function find(event) {
  event.preventDefault();
  const wanted = event.target.elements.task.value.trim();
  const node = ["name", "id", "kernel"]
    .map((field) => nodes.find((node) => node[field] === wanted)).find(Boolean);
  if (node) chooseNode(node);
  else choose([], html("h2", {}, hint(`No task or kernel is named ${wanted}.`)));
}

showVerdict();
showFindings();
showLegend();
const timeline = new Timeline();
showCriticalPath(criticalPath(), STEPS_AT_ONCE);
replace("inspector", html("p", { class: "hint" },
  findings.length > 0 && "Choose a finding to see its tasks and the graph around them. ",
  "Choose a task in the timeline to see why it waited."));

byId("search").onsubmit = find;
byId("pan-left").onclick = () => timeline.move(-0.5, 1);
byId("pan-right").onclick = () => timeline.move(0.5, 1);
byId("zoom-in").onclick = () => timeline.move(0, 1 / 3);
byId("zoom-out").onclick = () => timeline.move(0, 3);
byId("zoom-all").onclick = () => timeline.move(0, Infinity);
