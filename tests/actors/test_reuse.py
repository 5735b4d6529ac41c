"""What is said of reused bytes, against what really happens to them in a run."""

import collections
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.playing import play, sizes_in, sizing_of, with_one
from tests.programs import WILD, random_rows
from tests.support import HEADER, alloc, arg, flatten, manual, new, scope, task, write_rows
from tmr_actors.instruments.protocol import Instrument
from tmr_runtime.calls.call import Task
from tmr_runtime.findings.rules import LIFETIMES
from tmr_runtime.order.graph import Graph
from tmr_runtime.order.reuse import Reuse
from tmr_runtime.record.token import Hold, Token, Work


class Tenants(Instrument):
    """Notes who is given each output's first byte next, and which calls end only after that."""

    def __init__(self):
        self._at, self._taken_by, self._ended = collections.defaultdict(list), {}, []

    def task_submitted(self, slot):
        ring = slot.task.id.ring
        for address in range(slot.address, slot.address + slot.heap_bytes, 1024):
            self._taken_by |= dict.fromkeys(self._at.pop((ring, address), ()), slot.task.name)
        address = slot.address
        for output in slot.task.outputs:
            self._at[ring, address].append(output.tensor.buffer)
            address += output.tensor.buffer.padded_bytes

    def task_completed(self, task):
        self._ended.append((task, dict(self._taken_by)))

    def accessor_done(self, call, value):
        self.task_completed(call)


def overwrites(rows, **settings):
    """In one run: each late call and the output that it uses, with the task that has its bytes."""
    tenants = Tenants()
    ran = play(rows, instruments=[tenants], **settings)
    assert ran.code is None
    return {
        (call.name, access.buffer.name): taken_by[access.buffer]
        for call, taken_by in tenants._ended
        for access in ran.recording.accesses(call)
        if access.buffer in taken_by
    }


def as_late_as_can_be(call):
    holds = (Hold(Work(call.id), "start", None),) if isinstance(call, Task) else ()
    return str(Token("order", holds))


def careless_rows(seed):
    """A random program with lifetime bugs, and with blocks of several sizes."""
    pick, rows = random.Random(seed), []
    for number, row in enumerate(random_rows(seed, careless=True, **WILD)):
        if row["op"] == "scope_end" and pick.random() < 0.7:
            padding = alloc(f"pad{number}", new(f"p{number}", 256 * pick.randint(1, 3)))
            row = [row, *manual(padding)]
        rows.append(row)
    return flatten(rows)


@settings(max_examples=20)
@given(st.integers(), st.sampled_from(["minimum", "safe"]))
def test_a_use_is_said_to_be_overwritten_just_when_some_schedule_does_that(seed, name):
    rows = careless_rows(seed)
    sizes = sizes_in(sizing_of(rows), name) | {"dep_pool": 999, "tensormap_pool": 999}
    ran = play(rows, **sizes)
    reuse = Reuse(Graph(ran.recording))
    found = list(reuse.overwrites(reuse.room_of(ran.recording.config)))
    said = {(o.use.access.call.name, o.use.access.buffer.name): o.by.name for o in found}
    seen = overwrites(rows, schedule=seed, **sizes)
    for call in {use.access.call.name: use.access.call for use in reuse.uses}.values():
        seen |= overwrites(rows, schedule=as_late_as_can_be(call), **sizes)
    assert said == seen
    assert not (said and name == "safe")


@settings(max_examples=15)
@given(st.integers())
def test_a_findings_witness_reuses_the_bytes_in_the_heap_that_it_names(seed):
    rows = careless_rows(seed)
    for finding in play(rows).findings:
        if finding.kind in LIFETIMES and finding.witness_heap:
            heap = [int(size) for size in finding.witness_heap.split(",")]
            seen = overwrites(rows, heap=heap if heap[1:] else heap[0], schedule=finding.witness)
            assert any(
                f"bytes of {output} go to" in finding.reuse and by in finding.reuse
                for (_, output), by in seen.items()
            )


def layers(count=4, **view):
    """Each layer makes its result in its own scope, and the next one reads it."""
    rows = []
    for n in range(count):
        before = [arg("input", f"result{n - 1}", **view)] * bool(n)
        made = alloc(f"made{n}", new(f"scratch{n}", 256), new(f"result{n}", 512))
        rows += scope(made, scope(task(f"layer{n}", *before, arg("inout", f"result{n}"))))
    return rows


def escape(rows, **settings):
    return next(f for f in play(rows, **settings).findings if f.kind == "scope_escape")


def test_an_escape_names_the_task_that_gets_its_bytes_with_no_data():
    tight, roomy = escape(layers(), heap=3072), escape(layers())
    assert (tight.reused_by, tight.witness_heap) == ("made1", None)
    assert "the bytes of result0 go to alloc (made1) before layer1 reads it" in tight.reuse
    assert (roomy.reused_by, roomy.witness_heap) == (None, "3072")
    assert f"try    --heap 3072 --schedule {roomy.witness}" in str(roomy)


@pytest.mark.parametrize(("offset", "by"), [(0, "next"), (256, None)])
def test_only_the_bytes_that_are_used_count(offset, by):
    late = task("late", arg("input", "t", offset=offset, shape=[8], strides=[1]))
    rows = [*scope(task("first", new("t", 512))), *scope(alloc("next", new("u"))), late]
    assert escape(rows, heap=2048).reused_by == by


def test_size_leads_with_the_bug_and_offers_the_safe_sizes(tmr, tmp_path):
    path = write_rows(tmp_path / "p.jsonl", [HEADER, *layers()])
    found, page = tmr("size", path, "--json").json, tmr("size", path).out
    assert (found["minimum"]["heap"][1], found["safe"]["heap"][1]) == (3072, 6144)
    assert (found["ok"], found["confirmed"]) == (True, False)
    assert page.startswith("warning: ")
    assert "confirmed" not in page
    assert "PTO2_RING_HEAP=1024,6144,1024,1024" in page
    assert "PTO2_RING_HEAP=1024,3072" not in page
    for heap in 3072, 4096, 5120:
        assert overwrites(layers(), **with_one(found["safe"], "heap", 1, heap))


def test_a_silenced_bug_still_makes_the_minimum_unsafe(tmr, tmp_path):
    path, known = write_rows(tmp_path / "p.jsonl", [HEADER, *layers()]), tmp_path / "known.toml"
    tmr("check", path, "--write-suppressions", known)
    found = tmr("size", path, "--suppress", known, "--json").json
    assert (found["lifetimes"], found["confirmed"], found["safe"]["heap"][1]) == ([], False, 6144)


@pytest.mark.parametrize(
    ("a", "b", "heap", "ending"),
    [
        ("layer1", "made1", 3072, "go to alloc (made1) before layer1 reads it"),
        ("layer0", "layer2", 6144, "1024 to 3072 of ring 1's heap, which harms neither call"),
        ("layer0", "layer2", 9216, None),
    ],
)
def test_why_knows_when_two_outputs_share_bytes(tmr, tmp_path, a, b, heap, ending):
    command = "why", write_rows(tmp_path / "p.jsonl", [HEADER, *layers()]), a, b, "--heap", heap
    shared = tmr(*command, "--json").json["shared_bytes"]
    assert shared.endswith(ending) if ending else shared is None
    assert ("share bytes" in tmr(*command).out) == bool(ending)
