"""``tmr export``"""

from pathlib import Path

from tmr_orchestrations.cli.terminal import Answer
from tmr_runtime import export
from tmr_runtime.wording import many


def main(log: Path, format: str, output: Path) -> Answer:
    done = export(log, format, output)
    fields = {"format": format, "output": str(output), "tasks": done.tasks, "error": None}
    fields |= {"complete": done.note is None, "note": done.note}
    lines = [f"warning: {done.note}"] if done.note else []
    lines.append(f"wrote {output}: {many(done.tasks, 'task')}")
    return Answer(True, fields, ["\n".join(lines)])
