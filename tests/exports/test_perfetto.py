import collections
import itertools

import pytest

from tests.exports.runs import HOSTILE, RUNS, load, own_events


@pytest.fixture
def trace(exported):
    return lambda name: load(exported(name, "perfetto"))["traceEvents"]


def having(events, **fields):
    return [e for e in events if all(e.get(key) == value for key, value in fields.items())]


def ns(microseconds):
    return round(microseconds * 1000)


def around(events, point):
    (found,) = (
        e
        for e in having(events, ph="X", tid=point["tid"])
        if e["ts"] < point["ts"] < e["ts"] + e["dur"]
    )
    return found


@pytest.mark.parametrize("name", RUNS)
def test_perfetto_would_keep_every_slice_and_arrow(name, trace, log_of):
    events = trace(name)
    tracks = {e["tid"]: e["args"]["name"] for e in having(events, name="thread_name")}
    for track in tracks:
        slices = having(events, ph="X", tid=track)
        waits = [e for e in slices if e["cat"] == "wait" and tracks[track] != "orchestrator"]
        for level in waits, [e for e in slices if e not in waits]:
            for a, b in itertools.pairwise(level):
                assert a["ts"] < a["ts"] + a["dur"] < b["ts"]
        for wait in waits:
            assert any(
                e["ts"] < wait["ts"] < wait["ts"] + wait["dur"] < e["ts"] + e["dur"] for e in slices
            )
    drawn = [
        (tracks[e["tid"]], e["name"], e["args"]["task"], e["args"]["block"], ns(e["ts"]))
        for e in having(events, cat="kernel")
    ]
    started = own_events(log_of(name), "task.start")
    assert sorted(drawn) == sorted(
        (e["actor"], e["kernel"], e["task"], e["block"], e["t"]) for e in started
    )
    arrows = []
    for tail, head in zip(having(events, ph="s"), having(events, ph="f"), strict=True):
        assert (tail["id"], tail["name"]) == (head["id"], head["name"])
        assert tail["ts"] < head["ts"]
        arrows.append(tuple(around(events, end)["args"]["task"] for end in (tail, head)))
    edges = own_events(log_of(name), "task.edge")
    signals = [ends for ends in arrows if len({task.partition("r")[0] for task in ends}) > 1]
    assert len(signals) == (4 * 3 if "chips" in name else 0)
    assert sorted(ends for ends in arrows if ends not in signals) == sorted(
        (e["pred"], e["succ"]) for e in edges
    )


def test_a_kernel_has_its_arguments_and_line(trace):
    first = having(trace("racy"), cat="kernel")[0]["args"]
    assert first["arguments"] == "input x[0:2]; output_existing parts[0:2]"
    assert "missing_dep.py:" in first["site"]
    assert having(trace("named"), cat="kernel")[0]["args"]["name"] == "r0t7"
    assert having(trace("hostile"), cat="kernel")[0]["name"] == HOSTILE


def test_arrows_give_their_reason(trace):
    assert {e["name"] for e in having(trace("racy"), ph="s")} == {"explicit"}
    reasons = " ".join(e["name"] for e in having(trace("clean"), ph="s"))
    assert "creator of sij" in reasons
    assert "tensormap waw on oi" in reasons


def test_the_slice_at_an_arrows_head_has_its_fields(trace, log_of):
    kept = [
        (e["args"]["task"], edge["pred"], edge["succ"], edge["retains"])
        for e in having(trace("clean"), ph="X")
        for edge in e["args"].get("edges", ())
    ]
    edges = own_events(log_of("clean"), "task.edge")
    assert edges
    assert sorted(kept) == sorted((e["succ"], e["pred"], e["succ"], e["retains"]) for e in edges)


def test_counters_reach_the_runs_peaks_and_return_to_zero(trace, log_of):
    levels = collections.defaultdict(list)
    for event in having(trace("stalled"), ph="C"):
        levels[event["name"]].append(event["args"]["used"])
    stats = own_events(log_of("stalled"), "run.end")[0]["stats"]
    peaks = {"tensormap pool": stats["tensormap"]["peak_entries"]}
    for ring in 1, 2:
        peaks[f"ring {ring} slots"] = stats["rings"][ring]["peak_slots"]
        peaks[f"ring {ring} heap"] = stats["rings"][ring]["peak_heap"]
    assert {name: max(values) for name, values in levels.items()} == peaks
    assert {values[-1] for values in levels.values()} == {0}


def test_waits_say_what_they_waited_for(trace, log_of):
    stalls = having(trace("stalled"), cat="wait")
    resumed = own_events(log_of("stalled"), "ring.resume")
    assert resumed
    for stall, resume in zip(stalls, resumed, strict=True):
        assert stall["name"] == f"stall on {resume['resource']} of ring {resume['ring']}"
        assert ns(stall["dur"]) == pytest.approx(resume["waited"], abs=4)
    assert [e["name"] for e in having(trace("instant"), cat="wait")] == ["wait for r0t13"]


def test_a_deadlock_shows_as_a_stall_that_never_ends(trace):
    events = trace("deadlock")
    (stall,), (end,) = having(events, cat="wait"), having(events, cat="end")
    assert stall["args"]["unfinished"]
    assert ns(stall["ts"] + stall["dur"]) == ns(end["ts"])
    assert "can never be submitted" in end["args"]["message"]


def test_tasks_that_reach_no_core_say_why(trace):
    assert [e["name"] for e in having(trace("predicated"), cat="task")] == ["skipped: increment"]
    assert [e["name"] for e in having(trace("failing"), cat="task")] == ["not run: increment"]


def test_a_finding_is_marked_at_its_later_side(trace):
    events = trace("racy")
    (mark,), (later,) = having(events, cat="finding"), having(events, name="copy")
    assert mark["name"] == "error[raw]"
    assert later["ts"] <= mark["ts"] <= later["ts"] + later["dur"]
    events = trace("stale")
    (mark,), (read,) = having(events, cat="finding"), having(events, name="get_tensor_data")
    assert mark["ts"] == read["ts"]
