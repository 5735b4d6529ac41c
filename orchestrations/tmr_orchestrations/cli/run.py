"""``tmr run``"""

import attrs
import trio
from rich.table import Table

from tmr_actors.emulator import conduct
from tmr_orchestrations.cli import describe
from tmr_orchestrations.cli.options import Options
from tmr_orchestrations.cli.terminal import Answer, progress
from tmr_orchestrations.targets.loading import load_target


def main(options: Options) -> Answer:
    target = load_target(options, check=False, reruns=False)
    script = target.new_script()
    with progress("tasks completed") as advance:
        run = trio.run(conduct, script, attrs.evolve(target.settings, on_completed=advance))
    mismatch = None if run.error else script.mismatch()
    paragraphs: list[str | Table] = [describe.outcome(target, run, mismatch)]
    if not run.error:
        closing = f"races were not checked: `tmr check` does that\n{paragraphs[0]}"
        paragraphs = [*describe.statistics(run.stats), closing]
    return Answer(
        not run.error and not mismatch, describe.run_fields(target, run, mismatch), paragraphs
    )
