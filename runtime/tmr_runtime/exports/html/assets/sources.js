// Source lines, for the sites whose files were at hand when the page was written.

const excerpts = new Map(run.excerpts.map(([site, first, lines]) => [site, { first, lines }]));

function excerpt(site) {
  const { first, lines } = excerpts.get(site) ?? {};
  return lines && html("div", { class: "source" }, lines.map((line, place) =>
    html("div", {}, hint(String(first + place)), html("code", {}, line))));
}
