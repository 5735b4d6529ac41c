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
  const boxes = shown.map((node) => {
    const { x, y } = places.get(node);
    const { boxWidth: width, boxHeight: height } = GRAPH;
    return svg("g", {
      class: chosen.includes(node) ? "node selected" : "node",
      "data-task": node.name,
      role: "button",
      tabindex: 0,
      onclick: () => chooseNode(node),
      onkeydown: (event) => {
        if (event.key === "Enter" || event.key === " ") chooseNode(node);
      },
    },
    svg("title", {}, label(node)),
    svg("rect", { x: x - width / 2, y, width, height, rx: 5 }),
    svg("text", { x, y: y + 15 }, clip(node.kernel, 14)),
    svg("text", { x, y: y + 29, opacity: 0.7 }, clip(node.name, 14)));
  });
  return [
    svg("svg", { class: "graph", viewBox: `0 0 ${GRAPH.width} ${height}` },
      arrowhead("edge-head"), arrowhead("missing-head"), edges, boxes),
    missing && html("p", { class: "missing-key" },
      `- - ▸ ${missing}: ${chosen[0].name} → ${chosen[1].name}`),
    hidden > 0 && html("p", { class: "hint" }, `${many(hidden, "more neighbour")} not drawn`),
  ];
}
