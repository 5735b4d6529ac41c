"""``tmr export``"""

from pathlib import Path

from tmr_orchestrations.cli.terminal import Answer
from tmr_runtime import export


def main(log: Path, format: str, output: Path) -> Answer:
    done = export(log, format, output)
    fields = {"format": format, "output": str(output), "tasks": done.tasks, "error": None}
    fields |= {"complete": done.note is None, "note": done.note}
    lines = [f"warning: {done.note}"] if done.note else []
    lines.append(f"wrote {output}: {done.tasks:,} task{'' if done.tasks == 1 else 's'}")
    return Answer(True, fields, ["\n".join(lines)])
