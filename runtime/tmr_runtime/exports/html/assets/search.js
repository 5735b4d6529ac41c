// Finds tasks, kernels and findings by any part of what the page says of them, in either case.

const searchable = (parts) => visible([...new Set(parts)].filter(Boolean).join(" ")).toLowerCase();

const sourceOf = (site) => excerpts.get(site)?.lines ?? [];

const textOfNode = (node) => (node.text ??= searchable([
  label(node), node.id, node.site, node.callers, ...sourceOf(node.site), ...node.args,
  node.skipped && "skipped", ...node.inputs.map((link) => link.why),
  ...node.runs.flatMap((span) => [span.kernel, span.track.title]),
  ...[...node.pauses, ...node.runs.flatMap((span) => span.pauses)].flatMap((pause) =>
    [pause.title, pause.lack?.gauge, !pause.finished && "never ended"]),
]));

const textOfFinding = (finding) => searchable([
  `${finding.severity}[${finding.kind}]`, finding.summary, finding.why, finding.fix, finding.seen,
  finding.root?.fix, finding.reuse, finding.witness, finding.likely_tiles && TILES,
  ...[finding.first, finding.second].flatMap((side) =>
    [side.kernel, side.region, side.site, side.line, ...side.callers,
      ...sourceOf(side.site), ...sourceOf(side.line)]),
]);

function matchesOf(query) {
  const words = query.toLowerCase().split(/\s+/);
  const matches = (text) => words.every((word) => text.includes(word));
  const named = kernels.filter((name) => matches(searchable([name])));
  // A kernel's name is also all over other tasks' sources, arguments and advice.
  const keeps = (kernelsOfItem, textOf) => (item) => (named.length
    ? kernelsOfItem(item).some((name) => matches(searchable([name]))) : matches(textOf(item)));
  return {
    kernels: named,
    gauges: gauges.filter(({ name }) => matches(name)),
    findings: rootsFirst.filter(keeps(FILTERS.kernel, textOfFinding)),
    nodes: nodes.filter(keeps(kernelsOf, textOfNode)),
  };
}

/** Goes straight to a task that is named exactly, or is all that matches. */
function search(query) {
  if (!query) return go({});
  const exactly = (text) => nodesByName.get(text) ?? nodesById.get(text);
  const found = matchesOf(query);
  const node = exactly(query) ?? exactly(query.toLowerCase())
    ?? (found.nodes.length === 1 && !found.findings.length && found.nodes[0]);
  if (!node) return go({ search: query });
  chooseNode(node);
  timeline.scrollToSelection();
}

const kernelLink = (name) => linkButton(() => go({ kernel: name }), name);
const nodeLine = (node) => [nodeButton(node), " ", hint(instant(firstSpan(node).start))];

function searchView(query) {
  const found = matchesOf(query);
  const sections = [
    section("Kernels", found.kernels, kernelLink),
    section("Charts", found.gauges, (gauge) => linkButton(() => scrollToGauge(gauge), gauge.name)),
    section("Findings", found.findings, findingButton),
    section("Tasks and accessors", found.nodes, nodeLine),
  ];
  const title = sections.some(Boolean) ? "Matches for" : "Nothing in this run matches";
  return { nodes: found.nodes, panel: [html("h2", {}, `${title} “${query}”`), sections] };
}

function kernelView(name) {
  const tasks = nodes.filter((node) => kernelsOf(node).includes(name));
  const found = rootsFirst.filter((finding) => FILTERS.kernel(finding).includes(name));
  const panel = [
    html("h2", {}, name, hint(" kernel")),
    section("Findings", found, findingButton),
    section("Tasks", tasks, nodeLine),
  ];
  return { nodes: tasks, panel };
}

const describeKernels = () => [
  html("h2", {}, "Kernels", hint(" the busiest first")),
  growing(html("ul", {}), kernels, (name) => html("li", {}, kernelLink(name)), 100),
];
