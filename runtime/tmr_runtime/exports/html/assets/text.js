// Elements and numbers. What a log says only ever becomes text nodes, never markup.

const byId = (id) => document.getElementById(id);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

/** Flattens, and drops what a failed condition left behind. */
const present = (children) => children.flat(Infinity).filter(Boolean);
/** Lets a long path wrap at its slashes. */
const wrappable = (child) => (typeof child !== "string" ? child : child.split(/(?<=\w\/)/)
  .map((part, place) => [place > 0 && document.createElement("wbr"), part]));
const html = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, present(children).map(wrappable));
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const replace = (id, ...children) => byId(id).replaceChildren(...present(children));
const hint = (...children) => html("span", { class: "hint" }, children);

const number = (value, digits = 0) =>
  value.toLocaleString("en-US", { maximumFractionDigits: digits });
const many = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const percent = (share) => `${number(100 * share, 1)}%`;
const clip = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

/** `resolution` is the least difference, in ns, that must show. */
function time(ns, resolution = ns / 1000) {
  const [size, unit] = ns >= 1e9 ? [1e9, "s"] : ns >= 1e6 ? [1e6, "ms"] : [1e3, "µs"];
  const digits = Math.ceil(Math.log10(size / Math.max(resolution, 1)));
  return `${number(ns / size, Math.max(digits, 0))} ${unit}`;
}

const instant = (ns) => time(ns, 1);

function amount(value, unit) {
  if (unit !== "bytes") return number(value);
  const power = Math.min(Math.floor(Math.log2(value || 1) / 10), 4);
  return `${number(value / 1024 ** power, 1)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** A list of the first few items, which says how many it left out. */
function shortList(items, show, most = 8) {
  const rest = items.length - most;
  return html("ul", {},
    items.slice(0, most).map((item) => html("li", {}, show(item))),
    rest > 0 && html("li", {}, hint(`and ${number(rest)} more`)));
}
