// Why a task or an accessor waited, in sentences.

function whyItWaited(node) {
  const lines = node.pauses.flatMap((pause) => [heldUp(pause), pause.lack && whoHeldIt(pause.lack)]);
  if (node.stuck) {
    lines.push(node.pauses.length ? null : "The run ended in this call, which never got through.");
  } else if (node.id) {
    if (run.buildsGraphFirst) lines.push("No task starts until the orchestration has ended.");
    lines.push(waitForProducers(node), ...heldBySchedule(node), waitForCore(node));
    lines.push(...waitsOnCores(node));
    if (node.completed === null && !node.runs.length && !lines.some(Boolean)) {
      lines.push("The log ends before it could run.");
    }
  }
  if (lines.some(Boolean)) return lines.filter(Boolean);
  return [node.id ? "It waited for no room, no producer and no core." : "It did not wait."];
}

function heldUp({ title, start, end, finished }) {
  const length = finished ? `was held up for ${time(end - start)}` : "never got through";
  return linked(`The call ${length}: a ${title}.`);
}

function holderNames({ holders, count }) {
  const names = holders.slice(0, 2).map(([order]) => label(nodes[order]));
  const rest = count > 2 ? ` and ${number(count - 2)} more` : "";
  return count ? names.join(", ") + rest : "no task";
}

function whoHeldIt({ gauge, needed, free, holders, count, oldest }) {
  const { unit } = gauges.find(({ name }) => name === gauge);
  const lack = `It needed ${amount(needed, unit)} of the ${gauge}, `
    + `with ${amount(free, unit)} free. `;
  if (!count) return `${lack}No task held any.`;
  const share = ([order, held]) =>
    [nodeButton(nodes[order]), unit !== "slots" && ` (${amount(held, unit)})`];
  const [first, head] = [nodes[holders[0][0]], nodes[oldest]];
  return [
    lack, "The room was held by ", joined(holders.map(share), ", "),
    count > holders.length && ` and ${number(count - holders.length)} more`, `. ${first.name} `,
    first.retired === null ? "never retired" : ["retired at ", instant(first.retired)],
    head && head !== first && [", and could not before ", nodeButton(head), ", its ring's oldest"],
    ".",
  ];
}

const producersOf = (node) => node.inputs.filter((link) => link.live);

function waitForProducers(node) {
  const done = (link) => link.pred.completed ?? Infinity;
  const awaited = producersOf(node).filter((link) => done(link) > node.submitted);
  const last = best(awaited, done);
  if (!last) return null;
  const producer = [nodeButton(last.pred), ` (${last.why})`];
  if (done(last) === Infinity) return ["It was still waiting for ", producer, " when the log ends."];
  return [
    `After its submit it waited ${time(done(last) - node.submitted)} for `, producer,
    awaited.length > 1 ? `, the last of ${number(awaited.length)} unfinished producers.` : ".",
  ];
}

/** A token's holds say so themselves. A seed's choices show as delays that nothing else explains. */
function heldBySchedule(node) {
  const lines = node.holds.map(({ step, unit, until, kept }) => {
    const what = `its ${step}${unit === null ? "" : ` of unit ${unit}`}`;
    const other = until === null ? "all else" : nodeButton(nodes[until]);
    return [`Held back by the schedule: ${what} was kept until `, other, " had finished",
      kept ? "." : ", as far as the program allowed, which was not that long."];
  });
  if (lines.length || !run.reorders || node.ready === null) return lines;
  const sent = (run.buildsGraphFirst ? nodes.at(-1) : node).submitted + run.costs.submit;
  const due = best([sent, ...producersOf(node).map((link) => link.pred.completed)], (t) => t);
  const first = node.runs.length > 0 && firstSpan(node);
  const lateStart = first ? first.start - first.dispatched - run.costs.dispatch : 0;
  const delay = Math.max(node.ready - due, 0) + Math.max(lateStart, 0);
  return delay ? [`Held back by the schedule for ${time(delay)}, while other work went first.`] : [];
}

function waitForCore(node) {
  if (!node.runs.length) return null;
  const [first, last] = [firstSpan(node), best(node.runs, (span) => span.dispatched)];
  // Under the live schedule the scheduler's own step takes time, and that is no wait for a core.
  const wasHeldUp = (span) => span.dispatched > node.ready && (run.schedule !== "live"
    || span.previous?.end > node.ready);
  if (!wasHeldUp(last)) return null;
  const span = wasHeldUp(first) ? first : last;
  const who = span === first ? "it" : "its last block";
  return [
    `Once ready, ${who} waited ${time(span.dispatched - node.ready)} for a free core`,
    span.previous ? [`: ${span.track.title} last ran `, nodeButton(span.previous.node), "."] : ".",
  ];
}

/** One line for each thing that its blocks and lanes waited for, with the longest such wait. */
function waitsOnCores(node) {
  const byTitle = gathered(node.runs.flatMap((span) => span.pauses), (pause) => [pause.title]);
  const length = (pause) => (pause.finished ? pause.end - pause.start : Infinity);
  return [...byTitle.values()].slice(0, 10).map((alike) => {
    const pause = best(alike, length);
    const outcome = pause.finished ? `took ${time(length(pause))}` : "never ended";
    const others = alike.length > 1 ? `, the longest of ${number(alike.length)}` : "";
    const told = `On ${pause.unit.track.title}, a ${pause.title} ${outcome}${others}.`;
    return [told, excerpt(pause.line)];
  });
}
