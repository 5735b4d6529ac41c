"""In programs with signals too, each fix works as worded: its race goes, and nothing hangs."""

import copy
import re

import attrs
from hypothesis import given, settings

from tests.actors.test_signal_order import EXAMPLES, as_file, counting, programs
from tests.signals import CELLS
from tmr_orchestrations import check

EDGE = r"add_dep\((?P<ids>[\w, ]+)\) to the arguments of \w+ \(T(?P<later>\d)\)"
LINE = r"at \w+:(\d+)"
MOVE = rf"move the \w+ of \S+ {LINE} to (before|after) (?:that \w+|its wait {LINE})"
HAND_OVER = rf"a new cell: let .* after the \w+ of \S+ {LINE}, and .* before the \w+ of \S+ {LINE}"


def numbered(tasks):
    """Each operation gets a line of its own, which stays with it when it is moved."""
    lines = iter(range(1, 100))
    return [(d, [[(*op, next(lines)) for op in own] for own in blocks]) for d, blocks in tasks]


def place_of(tasks, line):
    units = (own for _, blocks in tasks for own in blocks)
    return next((own, n) for own in units for n, op in enumerate(own) if op[-1] == int(line))


def applied(tasks, finding):
    """``None`` for a fix that changes what a wait means, which only its author can carry out."""
    tasks, fix = copy.deepcopy(tasks), finding.fix.rpartition("meant to write them, ")[2]
    if edge := re.match(EDGE, fix):
        tasks[int(edge["later"])][0].extend(map(int, re.findall(r"\d", edge["ids"])))
    elif moves := re.findall(MOVE, fix):
        for line, side, wait in moves:
            beside = "its wait" if side == "after" else "its notify"
            anchor = wait or re.search(f"{beside} {LINE}", finding.why)[1]
            own, place = place_of(tasks, line)
            operation = own.pop(place)
            own.insert(place_of(tasks, anchor)[1] + (side == "after"), operation)
    elif hand_over := re.search(HAND_OVER, fix):
        (sender, sent), (waiter, received) = (place_of(tasks, n) for n in hand_over.groups())
        sender.insert(sent + 1, ("add", CELLS, 1, 100))
        waiter.insert(received, (">=", CELLS, 1, 101))
    else:
        assert finding.cause in ("weak_wait", "blocks_unordered"), fix
        return None
    return tasks


def lines_of(finding):
    return {finding.first.line, finding.second.line}


@settings(max_examples=2 * EXAMPLES)
@given(programs(counting).map(numbered))
def test_a_fix_orders_its_two_lines_and_makes_no_deadlock(tmp_path_factory, tasks):
    path = tmp_path_factory.getbasetemp() / "fixed.jsonl"
    before = check(as_file(tasks, path))
    roots = [attrs.evolve(root.findings[0], fix=root.fix) for root in before.root_causes]
    for finding in [] if before.error else [*before.findings, *roots]:
        if fixed := applied(tasks, finding):
            after = check(as_file(fixed, path))
            assert after.error is None, finding
            assert lines_of(finding) not in map(lines_of, after.findings), finding
