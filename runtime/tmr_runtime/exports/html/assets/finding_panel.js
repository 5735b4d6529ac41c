// The side panel for a finding.

const MISSING = {
  raw: "missing edge",
  war: "missing edge",
  waw: "missing edge",
  needs_reader_tracking: "order missing on today's device",
  scope_escape: "nothing keeps the output alive",
  unpinned_use: "nothing keeps the output alive",
};

/** `pair`, if given, numbers another member of the group to look at instead of its example. */
function findingView(finding, pair) {
  const other = finding.pairs[pair - 1];
  const chosen = other ?? finding.nodes;
  const isOneSided = JSON.stringify(finding.first) === JSON.stringify(finding.second);
  const sides = isOneSided ? [finding.first] : [finding.first, finding.second];
  const graph = finding.pipes ? pipesOf(finding) : chosen.length > 0 && [
    html("h3", {}, `The graph around ${chosen.length > 1 ? "them" : "it"}`),
    graphAround(chosen, chosen.length === 2 && MISSING[finding.kind]),
  ];
  const panel = [
    html("h2", {}, kindOf(finding)),
    finding.likely_tiles && html("p", { class: "caveat" }, TILES),
    other && [
      html("p", {}, "One of the group: ", joined(other.map((node) => nodeButton(node)), " and ")),
      graph,
      html("h3", {}, "The group's example"),
    ],
    html("p", {}, finding.summary),
    sides.filter((side) => side.task).map((side) => describeSide(finding, side)),
    html("h3", {}, "What to do"),
    advice(finding),
    !other && graph,
    relatives(finding),
    finding.count > 1 && alike(finding),
  ];
  return { nodes: chosen, finding, panel };
}

function describeSide(finding, side) {
  const { action, task, task_id, region, site, line, callers, scalars, origin } = side;
  const node = finding.nodes.find((n) => n.id === task_id && n.name === task);
  const where = (before, place) => place
    && [html("p", { class: "hint" }, before, place), excerpt(place)];
  return html("div", { class: "side" },
    html("p", {}, html("b", {}, action), " ", node ? nodeButton(node) : task, " ",
      html("code", {}, region)),
    where("", site),
    callers.length > 0 && html("p", { class: "hint" }, `called from ${callers.join(", from ")}`),
    scalars.length > 0 && html("p", { class: "hint" }, `scalars ${scalars.join(", ")}`),
    where("in the kernel, ", line),
    origin && html("p", { class: "hint" }, `from ${origin}`));
}

function advice(finding) {
  const { why, fix, root, reuse, basis_note, outgrown, seen, confirmed, witness } = finding;
  const heap = finding.witness_heap ? `--heap ${finding.witness_heap} ` : "";
  return html("table", {},
    row("why", linked(why)),
    row("fix", linked(root?.fix ?? fix)),
    reuse && row("reuse", linked(reuse)),
    basis_note && row("basis", basis_note),
    outgrown && row("note", outgrown),
    seen && row("seen", confirmed && html("b", {}, "Confirmed: "), seen),
    witness && !seen && row("try", html("code", {}, `${heap}--schedule ${witness}`)));
}

function relatives(finding) {
  const isShared = (other) => other.root?.role === "shared";
  if (!isRoot(finding)) {
    return [html("h3", {}, isShared(finding) ? "One of its root causes" : "Its root cause"),
      findingButton(finding.lead)];
  }
  return [
    section("That fix also removes", finding.followers.filter((f) => !isShared(f)), findingButton),
    section("With the other fixes, it removes", finding.followers.filter(isShared), findingButton),
  ];
}

function alike(finding) {
  const { count, pairs } = finding;
  const caveat = pairs.length
    ? `${number(pairs.length)} are listed, which between them name every task in the group.`
    : "The log does not list them.";
  return html("div", { id: "alike" },
    html("h3", {}, `${number(count)} like this`, hint(" the fix applies to each")),
    pairs.length < count && html("p", { class: "hint" }, caveat),
    list(pairs, (pair, place) =>
      linkButton(() => chooseFinding(finding, { pair: place + 1 }), pair.map(label).join(" → "))));
}
