// The list of findings: root causes first, with filters.

const TILES =
  "not known to be a bug: these may be disjoint tiles picked by scalars, or atomic updates";

const FILTERS = {
  kind: (finding) => [finding.kind],
  kernel: (finding) => [finding.first.kernel, finding.second.kernel,
    ...finding.nodes.flatMap(kernelsOf)].filter(Boolean),
  tensor: (finding) => [finding.tensor].filter(Boolean),
};

const isRoot = (finding) => finding.lead === finding;
const rootsFirst = [...findings.filter(isRoot), ...findings.filter((finding) => !isRoot(finding))];

const kindOf = (finding) => html("span", { class: `kind ${finding.severity}` },
  `${finding.severity}[${finding.kind}]`);
const doubt = (finding) => finding.likely_tiles && hint(" (may be tiles)");
const findingButton = (finding) =>
  linkButton(() => chooseFinding(finding), kindOf(finding), ` ${finding.summary}`, doubt(finding));

function showFindings() {
  byId("findings-section").hidden = !findings.length;
  byId("filters").hidden = findings.length < 2;
  replace("filters", Object.keys(FILTERS).map((name) =>
    html("select", { name, "aria-label": `Filter by ${name}`, onchange: filterFindings })));
  filterFindings();
}

function filterFindings() {
  const menus = [...byId("filters").children];
  const passing = (some) => rootsFirst.filter((finding) =>
    some.every(({ name, value }) => !value || FILTERS[name](finding).includes(value)));
  // A menu counts what each of its choices would leave, given the other menus.
  for (const menu of menus) {
    const { name, value } = menu;
    const left = gathered(passing(menus.filter((other) => other !== menu)), FILTERS[name]);
    const choices = [...left.keys()].sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
    menu.replaceChildren(new Option(`any ${name}`, ""), ...choices.map((choice) =>
      new Option(`${clip(visible(choice), 40)} (${number(left.get(choice).length)})`, choice)));
    menu.value = value;
  }
  const shown = passing(menus);
  replace("finding-count", countOf(shown));
  replace("findings", growing(html("div", {}), shown, card, 5));
}

function countOf(shown) {
  if (findings.length < 2) return "";
  const total = shown.reduce((sum, finding) => sum + finding.count, 0);
  const share = shown.length < findings.length ? `${number(shown.length)} of ` : "";
  const roots = shown.filter(isRoot).length;
  const order = roots < shown.length && roots > 0
    ? `${many(roots, "root cause")}, listed first` : "the likeliest first";
  const tiles = shown.filter((finding) => finding.likely_tiles).length;
  return `${share}${many(findings.length, "group")} (${number(total)} in all); ${order}`
    + (tiles ? `; ${number(tiles)} may be tiles` : "");
}

function card(finding) {
  const tag = (text) => html("span", { class: "tag" }, text);
  const followers = finding.followers?.length;
  return html("div", { class: `finding ${finding.severity}` },
    html("button", {
      "data-place": finding.place,
      "aria-pressed": finding === chosenFinding,
      onclick: () => chooseFinding(finding),
    }, kindOf(finding), ` ${finding.summary}`, hint(finding.likely_tiles ? TILES : finding.why)),
    html("div", { class: "tags" },
      finding.confirmed && tag("confirmed by a witness"),
      followers > 0 && tag(`root cause of ${many(followers, "more group")}`),
      !isRoot(finding) && linkButton(() => chooseFinding(finding.lead), "see its root cause"),
      finding.count > 1 && linkButton(() => {
        chooseFinding(finding);
        byId("alike").scrollIntoView({ block: "nearest" });
      }, `${number(finding.count)} like this`)));
}

function markChosenFinding() {
  for (const button of byId("findings").querySelectorAll("[data-place]")) {
    button.setAttribute("aria-pressed", findings[button.dataset.place] === chosenFinding);
  }
}
