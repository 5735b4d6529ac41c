"""Does to a program's rows what a printed fix says, going by its words alone."""

import copy
import itertools
import re

from tests.support import accessor, alloc, arg, task

WHO = r"(?:\S+ \()?(?P<who>\w+)\)?(?: at \w+)?"
IDS = r"(?P<ids>[\w, ]+)"
PLACE = r"just before (?:manual )?scope number (?P<scope>\d+), keeping a separate one"
SPARE = "spare"  # a tensor that no task touches, which the program must have
_STEPS = {}


def applied(rows, fix):
    program = _Program(copy.deepcopy(rows))
    for clause in re.split("; ", fix.partition("; or, ")[0]):
        step, match = next((step, m) for p, step in _STEPS.items() if (m := re.match(p, clause)))
        step(program, **match.groupdict())
    return program.rows


def _reads(pattern):
    return lambda step: _STEPS.setdefault(pattern, step)


class _Program:
    def __init__(self, rows):
        self.rows, self._added, self._accessor = rows, None, None

    def _row(self, name):
        return next(row for row in self.rows if row.get("name") == name)

    def _new_name(self):
        taken = {row.get("name") for row in self.rows}
        return next(name for n in itertools.count() if (name := f"fix{n}") not in taken)

    def _ids(self, ids):
        return [
            self._added if name in ("that kernel", "the new alloc") else name
            for name in ids.split(", ")
        ]

    def _insert(self, row, before, offset=0):
        place = next(number for number, each in enumerate(self.rows) if each is before)
        self.rows.insert(place + offset, row)

    def _scope(self, number):
        return [row for row in self.rows if row["op"] == "scope_begin"][int(number) - 1]

    @_reads(rf"pass {IDS} in deps= of {WHO}$")
    @_reads(rf"add_dep\({IDS}\) to the arguments of {WHO}$")
    def _add_dep(self, ids, who):
        self._row(who)["deps"] = [*self._row(who).get("deps", []), *self._ids(ids)]

    @_reads(rf"call get_tensor_data with deps=\[{IDS}\] before {WHO}, on a tensor that no task")
    def _get_first(self, ids, who):
        self._insert(accessor("get", self._new_name(), SPARE, deps=self._ids(ids)), self._row(who))

    @_reads(rf"before {WHO}, submit a dummy task with add_dep\({IDS}\) and add_output of")
    def _dummy_on_view(self, who, ids):
        self._accessor = row = self._row(who)
        view = {key: row[key] for key in ("offset", "shape", "strides") if key in row}
        args = [arg("output_existing", row["tensor"], **view)]
        dummy = {"op": "dummy", "name": self._new_name(), "args": args, "deps": self._ids(ids)}
        self._insert(dummy, row)

    @_reads(rf"before {WHO}, submit a dummy task with add_dep\({IDS}\) and a new output of one")
    def _dummy_with_output(self, who, ids):
        self._accessor, name = self._row(who), self._new_name()
        args = [arg("output", f"{name}.0", shape=[1], dtype="int32")]
        dummy = {"op": "dummy", "name": name, "args": args, "deps": self._ids(ids)}
        self._insert(dummy, self._accessor)
        self._insert(accessor("set", self._new_name(), f"{name}.0"), self._accessor)

    @_reads("then drop the accessor's deps=$")
    def _drop_deps(self):
        self._accessor["deps"] = []

    @_reads(rf"pass (?P<name>\S+) to {WHO} with add_inout, not add_output$")
    def _retag(self, name, who):
        for argument in self._row(who)["args"]:
            if (argument["tensor"], argument["kind"]) == (name, "output_existing"):
                argument["kind"] = "inout"

    @_reads(rf"also pass (?P<name>\S+)\[0, 0\] to {WHO} with add_no_dep$")
    def _pass_operand(self, name, who):
        self._row(who)["args"].append(arg("no_dep", name, offset=0, shape=[1], strides=[1]))

    @_reads(
        rf"right after {WHO}, submit a kernel that clears (?P<name>\S+), with add_inout(?P<rest>.*)"
    )
    def _clear(self, who, name, rest):
        self._added, creator = self._new_name(), self._row(who)
        row = task(self._added, arg("inout", name), deps=re.findall(r"dependency on (\w+)", rest))
        if "opposite predicate" in rest:
            row["predicate"] = creator["predicate"] | {"op": "<=", "passed": True}
        self._insert(row, creator, offset=1)

    @_reads(rf"move {WHO}, which makes .*, out to .*, {PLACE}")
    def _move(self, who, scope):
        self.rows.remove(row := self._row(who))
        self._insert(row, self._scope(scope))

    @_reads(rf"drop every task's dependency on {WHO}$")
    def _drop_dependents(self, who):
        for row, key in itertools.product(self.rows, ["deps", "wait_deps"]):
            if row["op"] == "task" and key in row:
                row[key] = [name for name in row[key] if name != who]

    @_reads(rf"create (?P<names>.+) with alloc_tensors in .*, {PLACE}")
    def _create(self, names, scope):
        moved = []
        for row in self.rows:
            for argument in [a for a in row.get("args", []) if a["kind"] == "output"]:
                if argument["tensor"] in re.split(", | and ", names):
                    moved.append(argument)
                    row["args"] = [other for other in row["args"] if other is not argument]
        self._added = self._new_name()
        self._insert(alloc(self._added, *moved), self._scope(scope))

    @_reads(rf"pass (?P<names>.+) to {WHO} with add_output, and keep every dependency on it$")
    def _pass_as_output(self, names, who):
        self._row(who)["args"] += [arg("output_existing", n) for n in re.split(", | and ", names)]

    @_reads("keep .* and every dependency on it")
    def _keep(self):
        pass

    @_reads(rf"move {WHO} into a kernel, or out of the run$")
    def _remove(self, who):
        self.rows.remove(self._row(who))
