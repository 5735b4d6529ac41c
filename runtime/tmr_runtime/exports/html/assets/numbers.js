// Counts, sizes and times as words, and the few sums that several parts need.

const number = (value, digits = 0) =>
  value.toLocaleString("en-US", { maximumFractionDigits: digits });
const many = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const percent = (share) => (share > 0 && share < 0.001 ? "<0.1%" : `${number(100 * share, 1)}%`);

/** The ns in the unit that suits a time, and that unit's name. */
const unitOf = (ns) => (ns >= 1e9 ? [1e9, "s"] : ns >= 1e6 ? [1e6, "ms"] : [1e3, "µs"]);

/** To the ns. */
const exactTime = (ns, [size, unit] = unitOf(ns)) => `${number(ns / size, 9)} ${unit}`;

const time = (ns) => exactTime(Math.round(Number(ns.toPrecision(4))));

/** A rounded moment, with the exact one for those who point at it. */
const instant = (ns) => html("span", { title: exactTime(ns) }, time(ns));

function amount(value, unit) {
  if (unit !== "bytes") return number(value);
  const power = Math.min(Math.floor(Math.log2(value || 1) / 10), 4);
  return `${number(value / 1024 ** power, 1)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** The item with the greatest score, and the first of those. */
const best = (items, score) =>
  items.reduce((a, b) => (score(b) > score(a) ? b : a), items[0]);

/** A map from each key to the items that have it. An item may have several. */
function gathered(items, keysOf) {
  const groups = new Map();
  for (const item of items) {
    for (const key of new Set(keysOf(item))) {
      if (!groups.has(key)) groups.set(key, []);
      groups.get(key).push(item);
    }
  }
  return groups;
}
