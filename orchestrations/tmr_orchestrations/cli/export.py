"""``tmr export``"""

import sys
from pathlib import Path

from tmr_orchestrations.cli.terminal import Answer, as_text
from tmr_runtime import export
from tmr_runtime.base.wording import many
from tmr_runtime.formats.atomic import same_file


def main(log: Path, format: str, output: Path) -> Answer:
    done = export(log, format, output)
    fields = {"format": format, "output": str(output), "tasks": done.tasks, "error": None}
    fields |= {"complete": done.note is None, "note": done.note}
    lines = [f"warning: {done.note}"] if done.note else []
    lines.append(f"wrote {output}: {many(done.tasks, 'task')}")
    if same_file(output, "/dev/stdout"):  # the export is being piped, and must stay clean
        print(as_text(lines[0]), file=sys.stderr)
        lines = []
    return Answer(True, fields, ["\n".join(lines)])
