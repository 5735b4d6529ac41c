// What is chosen. It is kept in the address, so Back works, and a link can point at a finding.

const nodesById = new Map(nodes.filter((node) => node.id).map((node) => [node.id, node]));
const nodesByName = new Map(nodes.map((node) => [node.name, node]));

const chooseNode = (node) => go(node.id ? { task: node.id } : { accessor: node.name });
const chooseFinding = (finding, more = {}) => go({ finding: finding.place + 1, ...more });
const nodeButton = (node, text = label(node)) => linkButton(() => chooseNode(node), text);

/** A word that ends in a digit, and is no part of a path, a token or a tensor's name. */
const NUMBERED_NAME = /(?<![\w./:-])([a-z]\w*\d)(?![\w[/-]|\.\w)/i;

/** One of our messages, in which the names of tasks can be clicked. */
const linked = (text) => text.split(NUMBERED_NAME).map((part, place) =>
  (place % 2 && nodesByName.has(part) ? nodeButton(nodesByName.get(part), part) : part));

/** The nodes to outline and the panel's contents, or nothing if the address names nothing. */
function viewOf(address) {
  const node = nodesById.get(address.get("task")) ?? nodesByName.get(address.get("accessor"));
  const finding = findings[address.get("finding") - 1];
  if (node) return { nodes: [node], panel: describeNode(node) };
  if (finding) return findingView(finding, address.get("pair"));
  if (address.has("kernel")) return kernelView(address.get("kernel"));
  if (address.has("kernels")) return { nodes: [], panel: describeKernels() };
  if (address.has("search")) return searchView(address.get("search"));
  const unknown = ["task", "accessor", "finding"].find((key) => address.has(key));
  const words = `This run has no ${unknown} “${address.get(unknown)}”`;
  return unknown && { nodes: [], panel: html("h2", {}, words) };
}

let chosenFinding;
let opener; // where the keyboard was before it went to the panel

function go(fields) {
  const address = new URL(location.href);
  address.hash = new URLSearchParams(fields);
  if (address.hash !== location.hash) history.pushState({ hasBack: true }, "", address);
  showChoice();
}

function showChoice() {
  const view = viewOf(new URLSearchParams(location.hash.slice(1)));
  const focused = document.activeElement;
  const wasInPanel = byId("panel").contains(focused);
  if (!wasInPanel && focused !== document.body) opener = focused;

  document.body.classList.toggle("has-choice", Boolean(view));
  replace("inspector", view?.panel ?? html("p", { class: "hint" },
    findings.length > 0 && "Choose a finding to see its tasks and the graph around them. ",
    "Choose a task in the timeline to see why it waited."));
  document.querySelector("aside").scrollTop = 0;
  byId("back").disabled = !history.state?.hasBack;
  byId("reveal").hidden = !view?.nodes.length;
  chosenFinding = view?.finding;
  markChosenFinding();
  timeline.select(view?.nodes ?? []);

  if (!view && wasInPanel) (opener?.isConnected ? opener : byId("query")).focus();
  else if (wasInPanel && (!focused.isConnected || focused.disabled)) byId("inspector").focus();
}
