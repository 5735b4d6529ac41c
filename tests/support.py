"""Small kernels, and ways to build programs and read logs."""

import inspect
import json
import os
import shutil
import sys
from pathlib import Path

import attrs
import msgspec
import numpy as np
import structlog

from tmr_runtime import Config, FatalError
from tmr_runtime.base.config import PROFILES
from tmr_runtime.calls.call import Accessor, ScopeBegin, Task
from tmr_runtime.calls.scopes import Scopes, validate_accessor, validate_task
from tmr_runtime.checks.checker import check
from tmr_runtime.edges.dependencies import edges_of
from tmr_runtime.findings.report import Report
from tmr_runtime.findings.rules import RACES
from tmr_runtime.formats.program.reading import Binder
from tmr_runtime.record.recording import Recording
from tmr_runtime.record.rows import CallRow

HAS_COMPILER = sys.platform == "linux" and any(
    map(shutil.which, [*os.environ.get("CXX", "").split()[:1], "g++", "clang++"])
)
HEADER = {"op": "program", "version": 1}


def nothing(*args):
    pass


def increment(x):
    x += 1


def copy(source, target):
    target[...] = source


def fill(x, value):
    x[...] = value


async def notify(cell, *, block):
    block.notify(cell, 0)


async def wait(cell, *, block):
    await block.wait(cell, 0)


def zeros(*shape, dtype=np.float32):
    return np.zeros(shape or 8, dtype)


def here(lines_down=0):
    """The end of the site of the caller's line."""
    frame = inspect.currentframe().f_back
    return f"{Path(frame.f_code.co_filename).name}:{frame.f_lineno + lines_down}"


def pairs(result):
    return {(str(edge.pred), str(edge.succ)) for edge in result.edges}


class Log:
    """Pass ``log.logger`` to a run, then ask about its events."""

    def __init__(self):
        capture = structlog.testing.LogCapture()
        self.logger = structlog.wrap_logger(structlog.ReturnLogger(), processors=[capture])
        self.events = capture.entries

    def all(self, event, **fields):
        wanted = (fields | {"event": event}).items()
        return [e for e in self.events if all(e.get(key) == value for key, value in wanted)]

    def place(self, event, **fields):
        return self.events.index(self.all(event, **fields)[0])

    def time(self, event, **fields):
        return self.all(event, **fields)[0]["t"]


def read_events(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def write_rows(path, rows):
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


# Rows of program files.


def tensor(name, *shape):
    return {"op": "tensor", "name": name, "shape": shape or [8], "dtype": "float32"}


def arg(kind, name, **fields):
    return {"kind": kind, "tensor": name, **fields}


def new(name, *shape, **fields):
    return arg("output", name, shape=shape or [8], dtype="float32", **fields)


def task(name, *args, **fields):
    return {"op": "task", "name": name, "kernels": {"aiv0": name}, "args": args, **fields}


def alloc(name, *args):
    return {"op": "alloc", "name": name, "args": args}


def accessor(op, name, target, index=(0,), **fields):
    return {"op": op, "name": name, "tensor": target, "index": index, **fields}


def scope(*rows, mode="auto"):
    return [{"op": "scope_begin", "mode": mode}, *flatten(rows), {"op": "scope_end"}]


def manual(*rows):
    return scope(*rows, mode="manual")


def flatten(rows):
    return [row for item in rows for row in (item if isinstance(item, list) else [item])]


@attrs.frozen
class Checked:
    recording: Recording
    report: Report
    code: int | None
    stats: object = None
    error: Exception | None = None

    @property
    def findings(self):
        return self.report.findings

    @property
    def edges(self):
        calls, config = self.recording.calls, self.recording.config
        names = {call.id: call.name for call in calls if isinstance(call, Task)}
        return {(names[e.pred], names[e.succ]) for e in edges_of(calls, config)}

    @property
    def races(self):
        return {(f.first.name, f.second.name) for f in self.findings if f.kind in RACES}

    def users(self, kind):
        return {finding.second.name for finding in self.findings if finding.kind == kind}


def bind(*rows, profile="default", **overrides):
    """The calls of a program's rows, and its configuration."""
    rows = flatten(rows)
    if rows and rows[0]["op"] == "program":
        overrides = rows.pop(0).get("config", {}) | overrides
    config = Config(**PROFILES[profile] | overrides)
    binder = Binder(config)
    return [binder.bind(msgspec.convert(row, CallRow)) for row in rows], config


def analyse(*rows, **settings):
    """Check a program by the rules alone, with no actors. It stops at a call that they reject."""
    calls, config = bind(*rows, **settings)
    recording, scopes = Recording(config, has_data=False), Scopes(config)
    try:
        for call in calls:
            if isinstance(call, Task):
                validate_task(call, scopes, config)
                if call.predicate and call.predicate.passed:
                    recording.passed.add(call.id)
            elif isinstance(call, Accessor):
                validate_accessor(call, scopes)
            elif isinstance(call, ScopeBegin):
                scopes.check_nesting(call.scope)
            scopes.follow(call)
            recording.calls.append(call)
    except FatalError as error:
        return Checked(recording, check(recording), error.code)
    recording.finished = True
    return Checked(recording, check(recording), None)
