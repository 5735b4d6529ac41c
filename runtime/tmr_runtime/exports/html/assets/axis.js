// The axis of time. Every label is exact, at any zoom.

/** Whole numbers of ns, so that no label has to be rounded. */
const TICK_STEPS = Array.from({ length: 19 }, (_, power) => [1, 2, 5].map((n) => n * 10 ** power))
  .flat();

/**
 * Far into a long run, neighbouring ticks differ only in their last digits. The labels then count
 * from an origin, which is the first of them.
 */
function tickLabels(ticks, step) {
  if (ticks.at(-1) / step < 1e4) return ticks.map((t) => exactTime(t, unitOf(ticks.at(-1))));
  const [origin, ...later] = ticks;
  const spaced = exactTime(origin).replace(/(?<=\.(\d{3})+)(?=\d)/g, "\u202f");
  return [spaced, ...later.map((t) => `+${exactTime(t - origin, unitOf(ticks.at(-1) - origin))}`)];
}

const timeAxis = {
  side: 0, size: 28, space: 100, incrs: TICK_STEPS,
  stroke: () => themed("faint"),
  grid: { stroke: () => themed("grid"), width: 1 },
  ticks: { stroke: () => themed("line"), width: 1, size: 6 },
  values: (_, ticks, __, ___, step) => tickLabels(ticks, step),
};
