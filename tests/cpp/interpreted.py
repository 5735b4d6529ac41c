"""Random programs as C++: ``interpreter.cpp`` makes the calls that a file of words describes."""

import contextlib
import os
from unittest import mock

from tests.cpp.support import SAMPLES
from tests.programs import kernel_of
from tmr_actors import CppOrchestration


@contextlib.contextmanager
def in_cpp(rows, path):
    calls = [(salt, row) for salt, row in enumerate(rows) if row["op"] != "tensor"]
    lines = (" ".join(map(str, [row["op"], *words_of(row, salt)])) for salt, row in calls)
    path.write_text("\n".join(lines))
    kernels = {salt: kernel_of(row, salt) for salt, row in calls if row["op"] == "task"}
    with mock.patch.dict(os.environ, PROGRAM=str(path)):
        yield CppOrchestration(SAMPLES / "interpreter.cpp", kernels=kernels)


def words_of(row, salt):
    def view(fields):
        geometry = *fields.get("shape", (4, 6)), *fields.get("strides", (6, 1))
        return [fields["tensor"], fields.get("offset", 0), *geometry, +fields.get("manual_dep", 0)]

    def names(key):
        return [len(row.get(key, [])), *row.get(key, [])]

    if row["op"] in ("get", "set"):
        return [*view(row), *names("deps"), *[salt] * (row["op"] == "set")]
    if row["op"] != "task":
        return {"alloc": [row.get("name")], "scope_begin": [+(row.get("mode") == "manual")]}.get(
            row["op"], []
        )
    lanes = [salt if lane in row["kernels"] else -1 for lane in ("aic", "aiv0", "aiv1")]
    launch = row.get("block_num", 1), +row.get("sync_start", 0)
    words = [
        row["name"],
        *lanes,
        *launch,
        *names("deps"),
        *names("wait_deps"),
        +("predicate" in row),
    ]
    arguments = ([a["kind"], *([] if a["kind"] == "output" else view(a))] for a in row["args"])
    return [*words, len(row["args"]), *(word for argument in arguments for word in argument)]


def essence(finding):
    """All but the words, which differ on purpose."""
    sides = [(s.name, s.kernel, s.action, s.argument) for s in (finding.first, finding.second)]
    return finding.kind, finding.severity, finding.cause, finding.count, finding.witness, sides
