"""``tmr run``"""

import attrs
import trio
from rich.table import Table

from tmr_actors.emulator import conduct
from tmr_actors.exploring.trial import verification_error
from tmr_orchestrations.cli import describe
from tmr_orchestrations.cli.options import Options
from tmr_orchestrations.cli.targets import load_target
from tmr_orchestrations.cli.terminal import Answer, progress


def main(options: Options) -> Answer:
    target = load_target(options, check=False, reruns=False)
    script = target.subject.script()
    with progress("tasks completed") as advance:
        run = trio.run(conduct, script, attrs.evolve(target.settings, on_completed=advance))
    wrong = None if run.error else verification_error(target.subject, script)
    paragraphs: list[str | Table] = [describe.outcome(target, run, wrong)]
    if not run.error:
        closing = f"races were not checked: `tmr check` does that\n{paragraphs[0]}"
        paragraphs = [*describe.statistics(run.stats), closing]
    return Answer(not run.error and not wrong, describe.run_fields(target, run, wrong), paragraphs)
