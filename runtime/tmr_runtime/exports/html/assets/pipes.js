// One core's pipes as lanes, with the source's order running down. Flags are arrows between them.

const PIPE_NAMES = ["S", "MTE2", "MTE1", "M", "V", "FIX", "MTE3"];

function pipesOf({ kind, pipes: { steps, first, second, missing } }) {
  const used = new Set(steps.flatMap(({ pipe, flag }) => [pipe, flag?.source, flag?.destination]));
  const lanes = PIPE_NAMES.filter((name) => used.has(name));
  const [width, gutter, pitch] = [420, 36, 22];
  const wide = (width - gutter) / Math.max(lanes.length, 1);
  const height = (steps.length + 2) * pitch;
  const x = (pipe) => gutter + (lanes.indexOf(pipe) + 0.5) * wide;
  const y = (number) => (steps.findIndex((step) => step.number === number) + 1.8) * pitch;

  function arrow(flag, fromY, toY, style) {
    const [from, to] = [x(flag.source), x(flag.destination)];
    const angle = Math.atan2(toY - fromY, to - from) * 180 / Math.PI;
    return svg("g", { class: style },
      svg("title", {}, `flag ${flag.event} from ${flag.source} to ${flag.destination}`),
      svg("path", { d: `M${from} ${fromY}L${to} ${toY}` }),
      svg("polygon", { points: "0,0 -9,-4 -9,4", transform: `translate(${to} ${toY}) rotate(${angle})` }));
  }

  // A wait takes the latest set that no other has taken, or else the next.
  const open = new Map();
  const flags = steps.filter((step) => step.flag).map((step) => {
    const name = JSON.stringify(step.flag), other = open.get(name);
    if (!other || other.name === step.name) return void open.set(name, step);
    open.delete(name);
    const [set, wait] = step.name === "set_flag" ? [step, other] : [other, step];
    return arrow(step.flag, y(set.number), y(wait.number), "flag");
  });

  function mark(step) {
    const at = y(step.number), isFaulty = step.number === first || step.number === second;
    const [middle, across] = step.pipe === "ALL"
      ? [(gutter + width) / 2, width - gutter - 8] : [x(step.pipe), Math.min(wide - 6, 120)];
    return svg("g", { class: isFaulty ? "step faulty" : "step" },
      svg("title", {}, `${step.name} ${step.line ?? ""}`),
      svg("text", { x: gutter / 2, y: at + 4, class: "line" }, step.line?.split(":").at(-1)),
      step.flag ? svg("circle", { cx: middle, cy: at, r: 3.5 }) : [
        svg("rect", { x: middle - across / 2, y: at - 9, width: across, height: 18, rx: 3 }),
        svg("text", { x: middle, y: at + 4 }, clip(step.name, Math.floor(across / 7)))]);
  }

  const ends = {
    pipe_race: [y(first) + 9, y(second) - 9],
    flag_never_set: [y(second) - pitch / 2, y(second)],
    flag_left_set: [y(first), y(first) + pitch / 2],
  }[kind];
  return [
    html("h3", {}, "The core's pipes", hint(" by line; the dashed flag is missing")),
    svg("svg", { class: "graph pipes", viewBox: `0 0 ${width} ${height}`, role: "img",
      "aria-label": `The last steps on ${lanes.join(", ")}` },
    lanes.map((name) => svg("g", { class: "lane" },
      svg("text", { x: x(name), y: 14 }, name),
      svg("path", { class: "edge", d: `M${x(name)} ${pitch}V${height}` }))),
    steps.map(mark), flags, missing && ends && arrow(missing, ...ends, "flag missing")),
  ];
}
