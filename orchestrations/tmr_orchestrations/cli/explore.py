"""``tmr explore``"""

import attrs
import trio

from tmr_actors.analyses.explorer import survey
from tmr_actors.analyses.pool.processes import processes
from tmr_actors.analyses.pool.runner import NotPortableError
from tmr_orchestrations.cli.check import answer_for
from tmr_orchestrations.cli.options import Options, UsageError
from tmr_orchestrations.cli.terminal import Answer, progress
from tmr_orchestrations.targets.loading import load_target


def main(options: Options, runs: int, jobs: int, seed: int, show_all: bool) -> Answer:
    target = load_target(options, check=True, reruns=True)
    try:
        with (
            processes(min(jobs, runs), target.new_script) as (executor, new_script),
            progress("schedules", runs) as advance,
        ):
            done = trio.run(survey, new_script, target.settings, runs, seed, executor, advance)
    except NotPortableError as error:
        raise UsageError(str(error)) from None
    answer = answer_for(done, target, options, show_all)
    lines = [
        f"seeded schedules, after the check and its witnesses: {done.runs:,}",
        f"distinct outcomes: {len(done.outcomes):,}; kinds of failure: {len(done.failures):,}",
    ]
    if len(done.outcomes) > 1:
        commonest = sorted(done.outcomes, key=lambda outcome: -outcome.count)[:5]
        lines += [f"  {o.count:5,} like --schedule {o.schedule}" for o in commonest]
    fields = answer.fields | {"runs": done.runs, "outcomes": list(map(attrs.asdict, done.outcomes))}
    return Answer(answer.ok, fields, [*answer.paragraphs, "\n".join(lines)])
