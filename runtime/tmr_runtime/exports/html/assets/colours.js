// What each colour of the timeline means, and the legend that says so.

/** Light enough for dark captions. Reds, oranges, yellows and greys are kept for what follows. */
const PALETTE = ["#74aef0", "#7ccb8c", "#b99aee", "#5fd0d4", "#ee9fd4", "#b4c85a", "#c4a184",
  "#c9dcfb", "#c2eecb", "#e6d3fb"];

const MEANINGS = {
  kernel: ["other kernels", "#b9c0ca"],
  launch: ["launch", "#dfe4ea"],
  call: ["submit or accessor", "#6b7788"],
  coreless: ["alloc, dummy or skipped task", "#2f8f83"],
  stall: ["stall for room", "#f59a2f"],
  accessor: ["accessor's wait", "#f2d24b"],
  handover: ["wait on a core", "#ffe3c2"],
  stuck: ["never ended", "#f07272"],
};

/** A colour of page.css, in the present theme. */
const themed = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);

/** The busiest first. There are few colours that people can tell apart, and those get them. */
const kernels = [...gathered(unitRuns, (span) => [span.kernel])]
  .map(([name, spans]) => ({ name, busy: spans.reduce((sum, s) => sum + s.end - s.start, 0) }))
  .sort((a, b) => b.busy - a.busy)
  .map(({ name }) => name);
const kernelColours = new Map(kernels.slice(0, PALETTE.length).map((name, n) => [name, PALETTE[n]]));

function colourOf(span) {
  if (span.finished === false) return MEANINGS.stuck[1];
  return kernelColours.get(span.kernel) ?? MEANINGS[span.kind][1];
}

function showLegend() {
  const spans = tracks.flatMap((track) => track.spans);
  const used = new Set([...spans, ...unitRuns.flatMap((span) => span.pauses)].map(colourOf));
  const key = (name, colour) => html("span", { class: "key" },
    html("i", { style: `background: ${colour}` }), name);
  const kernelButton = (name) => linkButton(() => go({ kernel: name }), clip(name, 30));
  const rest = kernels.slice(PALETTE.length);
  const idle = coreTracks.filter((track) => !track.spans.length).length;
  const { kernel: [, grey], ...states } = MEANINGS;
  replace("legend",
    [...kernelColours].map(([name, colour]) => key(kernelButton(name), colour)),
    rest.length > 0 && key(linkButton(() => go({ kernels: "all" }),
      many(rest.length, "other kernel")), grey),
    Object.values(states).filter(([, colour]) => used.has(colour)).map((state) => key(...state)),
    idle > 0 && hint(`${many(idle, "idle core")} not shown`));
}
