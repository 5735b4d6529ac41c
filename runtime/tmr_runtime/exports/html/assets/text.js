// Makes elements. What a log says only ever becomes text nodes, never markup.

const byId = (id) => document.getElementById(id);

/** Control codes, and what reorders text, spelt as in the terminal: a name cannot hide or pose. */
const visible = (text) =>
  text.replace(/[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g, (character) => {
    const code = character.charCodeAt(0).toString(16).padStart(2, "0");
    return { "\t": "\\t", "\n": "\\n", "\r": "\\r" }[character]
      ?? `\\${code.length > 2 ? "u" : "x"}${code}`;
  });

/** Flattens, and drops what a failed condition left behind. */
const present = (children) => children.flat(Infinity).filter(Boolean)
  .map((child) => (typeof child === "string" ? visible(child) : child));

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else element.setAttribute(name, value);
  }
  for (const child of present(children)) element.append(child);
  return element;
}

/** Lets a long path wrap at its slashes, and keeps an option's dashes with its name. */
const wrappable = (child) => (typeof child !== "string" ? child
  : child.split(/((?<=\w)\/|--[a-z-]{1,20})/).map((part, place) => {
    if (place % 2 === 0) return part;
    return part === "/" ? [part, document.createElement("wbr")]
      : fill(document.createElement("span"), { class: "option" }, [part]);
  }));
const html = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, present(children).map(wrappable));
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const replace = (id, ...children) => byId(id).replaceChildren(...present(children));

const hint = (...children) => html("span", { class: "hint" }, children);
const row = (name, ...value) => html("tr", {}, html("th", {}, name), html("td", {}, value));
const linkButton = (onclick, ...children) => html("button", { class: "link", onclick }, children);
const joined = (items, separator) => items.map((item, place) => [place > 0 && separator, item]);
const clip = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

/** Shows the first few items in `parent`, and returns it with a button that shows more. */
function growing(parent, items, show, first = 8) {
  const more = linkButton(() => {
    const before = parent.lastElementChild;
    extend(4 * shown);
    const next = before.nextElementSibling;
    (next.querySelector("button") ?? next).focus(); // this button may be gone now
  });
  let shown = 0;
  function extend(count) {
    fill(parent, {}, items.slice(shown, count).map((item, place) => show(item, shown + place)));
    shown = Math.min(count, items.length);
    more.textContent = `show more (${number(items.length - shown)} left)`;
    more.hidden = shown === items.length;
  }
  extend(first);
  return [parent, !more.hidden && more];
}

const list = (items, show) =>
  growing(html("ul", {}), items, (item, place) => html("li", {}, show(item, place)));
const section = (title, items, show) =>
  items.length > 0 && [html("h3", {}, title, hint(` ${number(items.length)}`)), list(items, show)];
