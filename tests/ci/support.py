import json
from pathlib import Path

RACY = """\
import numpy as np
from tmr_orchestrations import Scenario
from tmr_runtime import Arg, ScopeMode

def fill(x): x[:] = 1
def look(x): pass

async def orchestration(rt, x, fixed):
    async with rt.scope(ScopeMode.MANUAL):
        made = await rt.submit_aiv_task(fill, Arg().add_output(x))  # first
        after = [made.task_id] * fixed
        await rt.submit_aiv_task(look, Arg().add_input(x).add_dep(*after))  # second

cases = {"buggy": {"fixed": False}, "fixed": {"fixed": True}}
scenario = Scenario(orchestration, lambda fixed: [np.zeros(4), fixed], cases=cases)
"""
HOSTILE = "<b>&\"'\x00\x1b[2J\nno races\ud800\uffff[a](b){0}"


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
    return str(name)


def program(kernel="k", tasks=2, **fields):
    """With two or more tasks, it races."""
    rows = [{"op": "program", "version": 1}]
    rows += [{"op": "tensor", "name": "x", "shape": [4], "dtype": "float32"}]
    rows += [{"op": "scope_begin", "mode": "manual"}]
    args = [{"kind": "inout", "tensor": "x"}]
    task = {"op": "task", "kernels": {"aiv0": kernel}, "args": args} | fields
    rows += [task | {"name": f"t{number}"} for number in range(tasks)]
    return "".join(json.dumps(row) + "\n" for row in [*rows, {"op": "scope_end"}])


def line_of(text, marker):
    return text[: text.index(marker)].count("\n") + 1
