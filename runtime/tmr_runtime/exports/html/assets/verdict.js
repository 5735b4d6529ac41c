// The top of the page, as verdict.py words it.

function showVerdict() {
  const { tone, headline, failures, caveats } = run.verdict;
  const stats = run.stats;
  const stalls = Object.entries(stats?.stalled_by_cause ?? {})
    .map(([cause, ns]) => `${time(ns)} on ${cause}`);
  const facts = [
    ["tasks", number(nodes.filter((node) => node.id && !node.stuck).length)],
    run.verdict.results && ["results", run.verdict.results],
    [run.schedule === "live" ? "wall time" : "virtual time", time(run.end)],
    stats && ["core use", Object.entries(stats.core_use)
      .map(([kind, share]) => `${percent(share)} ${kind.toUpperCase()}`).join(", ")],
    stats && ["stalled", stalls.join(", ") || "never"],
    ["profile", run.profile],
    ["schedule", run.schedule],
  ];
  byId("verdict").className = tone;
  replace("verdict",
    html("p", { class: "hint" }, run.name),
    html("h1", {}, headline),
    failures.map(describeFailure),
    caveats.map((caveat) => html("p", {}, caveat)),
    describeGaps(run.verdict.not_checked),
    html("div", { id: "facts" },
      facts.filter(Boolean).map(([name, value]) => html("span", {}, hint(name), ` ${value}`))));
}

function describeGaps(gaps) {
  if (gaps.length < 2) return gaps.map((gap) => html("p", {}, `not checked: ${gap}`));
  return [html("p", {}, "not checked:"), html("ul", {}, gaps.map((gap) => html("li", {}, gap)))];
}

/** Its labelled rows are aligned with spaces, for a terminal. Here they wrap, as a table. */
function describeFailure(message) {
  const [opening, ...rest] = message.split("\n");
  const rows = rest.map((line) => {
    const [, name, text] = line.match(/^ {2}([a-z]+) {2,}(.*)$/s) ?? [line, "", line.trim()];
    return row(name, linked(text), name === "cycle" && drawCycle(text));
  });
  return html("div", { class: "failure" }, html("p", {}, linked(opening)), html("table", {}, rows));
}
