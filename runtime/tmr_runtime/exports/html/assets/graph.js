// The graph around the chosen nodes, drawn from the top down.

const GRAPH = { width: 384, columns: 3, boxWidth: 100, boxHeight: 36, pitch: 66 };

/** The chosen nodes and a few neighbours of each: those that they share, then the nearest. */
function neighbourhood(chosen) {
  const around = (node) =>
    [node.inputs.map((link) => link.pred), node.outputs.map((link) => link.succ)];
  const sets = chosen.map((node) => new Set(around(node).flat()));
  const shown = new Set(chosen);
  for (const node of chosen) {
    const distance = (other) =>
      Math.abs(other.order - node.order) + (sets.every((set) => set.has(other)) ? 0 : nodes.length);
    for (const side of around(node)) {
      side.sort((a, b) => distance(a) - distance(b));
      side.slice(0, chosen.length > 1 ? 2 : 3).forEach((other) => shown.add(other));
    }
  }
  const all = new Set([...chosen, ...sets.flatMap((set) => [...set])]);
  return { shown: [...shown].sort((a, b) => a.order - b.order), hidden: all.size - shown.size };
}

/** Each node goes in the first row with room that is below all that it waits for. */
function layOut(shown, links) {
  const rows = [];
  const rowOf = new Map();
  for (const node of shown) {
    const above = links.filter((link) => link.succ === node).map((l) => rowOf.get(l.pred) ?? -1);
    let row = Math.max(-1, ...above) + 1;
    while ((rows[row] ??= []).length === GRAPH.columns) row++;
    rows[row].push(node);
    rowOf.set(node, row);
  }
  const places = new Map();
  rows.forEach((members, row) => members.forEach((node, column) => {
    const x = GRAPH.width / 2 + (column - (members.length - 1) / 2) * (GRAPH.boxWidth + 20);
    places.set(node, { x, y: 2 + row * GRAPH.pitch, row });
  }));
  return { places, height: (rows.length - 1) * GRAPH.pitch + GRAPH.boxHeight + 4 };
}

/** An edge that skips rows bends as little as will take it past the boxes in between. */
function curve(from, to, places) {
  const [top, bottom] = [from.y + GRAPH.boxHeight, to.y - 1];
  const between = [...places.values()].filter(({ row }) => from.row < row && row < to.row);
  const middle = (from.x + to.x) / 2;
  if (!between.length) return `M${from.x},${top} L${to.x + (from.x - to.x) / 5},${bottom}`;
  const clear = GRAPH.boxWidth / 2 + 10;
  const gaps = [middle, ...between.flatMap(({ x }) => [x + clear, x - clear])]
    .filter((gap) => between.every(({ x }) => Math.abs(x - gap) >= clear));
  const x = best(gaps, (gap) => -Math.abs(gap - middle));
  const bend = GRAPH.pitch - GRAPH.boxHeight;
  const side = (box) => box.x + Math.sign(x - box.x) * GRAPH.boxWidth / 3;
  return `M${side(from)},${top} Q${x},${top + bend / 3} ${x},${top + bend} `
    + `V${bottom - bend} Q${x},${bottom - bend / 2} ${side(to)},${bottom}`;
}

const arrowhead = (id) =>
  svg("marker", {
    id, viewBox: "0 0 8 8", refX: 7, refY: 4, orient: "auto",
    markerWidth: 8, markerHeight: 8, markerUnits: "userSpaceOnUse",
  }, svg("path", { d: "M0,0 L8,4 L0,8 Z" }));

/** A launch is drawn as a node too, but cannot be chosen. */
function boxOf(node, { x, y }, isChosen) {
  const { boxWidth: width, boxHeight: height } = GRAPH;
  const choosing = node.order !== undefined && {
    role: "button",
    tabindex: 0,
    onclick: () => chooseNode(node),
    onkeydown: (event) => {
      if (event.key === "Enter" || event.key === " ") chooseNode(node);
    },
  };
  return svg("g", { class: isChosen ? "node selected" : "node", "data-task": node.name, ...choosing },
    svg("title", {}, label(node)),
    svg("rect", { x: x - width / 2, y, width, height, rx: 5 }),
    svg("text", { x, y: y + 15 }, clip(node.kernel, 14)),
    svg("text", { x, y: y + 30 }, clip(node.name, 14)));
}

/** From a hang's line "a (r1t0) waits for b (r1t1), which waits for a (r1t0)". */
function drawCycle(text) {
  const members = text.split(/,? (?:which )?waits for /).slice(0, -1).map((words) => {
    const [, kernel, name] = words.match(/^(.*) \((.*?)(?: on .*)?\)$/) ?? [words, words, ""];
    return nodesByName.get(name) ?? { kernel, name };
  });
  const { boxWidth, boxHeight, pitch } = GRAPH;
  const x = boxWidth / 2 + 2;
  const top = (place) => 2 + place * pitch;
  const arrow = (d) => svg("path", { class: "missing", d, "marker-end": "url(#cycle-head)" });
  const [first, last] = [top(0) + boxHeight / 2, top(members.length - 1) + boxHeight / 2];
  const onward = members.slice(1).map((_, place) => [
    arrow(`M${x},${top(place) + boxHeight} V${top(place + 1) - 1}`),
    svg("text", { x: x + 34, y: top(place) + boxHeight + 19 }, "waits for"),
  ]);
  const height = last + boxHeight / 2 + 2;
  return svg("svg", { class: "graph cycle", viewBox: `0 0 220 ${height}`, height },
    arrowhead("cycle-head"), onward,
    arrow(`M${x + boxWidth / 2},${last} h40 V${first} h-39`),
    svg("text", { x: x + boxWidth / 2 + 74, y: (first + last) / 2 + 4 }, "waits for"),
    members.map((node, place) => boxOf(node, { x, y: top(place) }, false)));
}

/** `missing`, if given, names what is absent between the two chosen nodes. */
function graphAround(chosen, missing) {
  const { shown, hidden } = neighbourhood(chosen);
  const links = shown.flatMap((node) => node.inputs.filter((link) => shown.includes(link.pred)));
  if (missing) links.push({ pred: chosen[0], succ: chosen[1], why: missing, absent: true });
  const { places, height } = layOut(shown, links);
  const edges = links.map((link) => svg("path", {
    class: link.absent ? "missing" : "edge",
    d: curve(places.get(link.pred), places.get(link.succ), places),
    "marker-end": link.absent ? "url(#missing-head)" : "url(#edge-head)",
  }, svg("title", {}, link.why)));
  const boxes = shown.map((node) => boxOf(node, places.get(node), chosen.includes(node)));
  return [
    svg("svg", { class: "graph", viewBox: `0 0 ${GRAPH.width} ${height}` },
      arrowhead("edge-head"), arrowhead("missing-head"), edges, boxes),
    missing && html("p", { class: "missing-key" },
      `- - ▸ ${missing}: ${chosen[0].name} → ${chosen[1].name}`),
    hidden > 0 && html("p", { class: "hint" }, `${many(hidden, "more neighbour")} not drawn`),
  ];
}
