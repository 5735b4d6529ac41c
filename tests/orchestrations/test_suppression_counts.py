"""A written suppression silences what it was written from, and no more."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import HEADER, arg, bind, manual, task, tensor, write_rows
from tmr_runtime import FormatError
from tmr_runtime.checks import checker
from tmr_runtime.findings.rules import Suppression
from tmr_runtime.formats.suppressions import read_suppressions, starting_entries, write_suppressions
from tmr_runtime.record.recording import Recording


def writers(*kernels):
    """Tasks that all race with each other. A tuple of names is a MIX task."""
    lanes = (
        dict(zip(["aiv0", "aic"], k if type(k) is tuple else [k], strict=False)) for k in kernels
    )
    tasks = [task(f"t{n}", arg("inout", "x"), kernels=k) for n, k in enumerate(lanes)]
    return [HEADER, tensor("x"), *manual(*tasks)]


def report(kernels, entries=()):
    calls, config = bind(*writers(*kernels))
    return checker.check(Recording(config, has_data=False, calls=calls, finished=True), entries)


def test_a_group_that_grows_is_shown_until_its_count_is_written_again(tmr, tmp_path):
    four, five, three = (write_rows(tmp_path / str(n), writers(*"k" * n)) for n in (4, 5, 3))
    old, new = tmp_path / "old.toml", tmp_path / "new.toml"
    tmr("check", four, "--write-suppressions", old)
    assert [tmr("check", p, "--suppress", old).status for p in (three, four, five)] == [0, 0, 1]
    grown = tmr("check", five, "--suppress", old, "--write-suppressions", new, "--json").json
    ((note, is_excused),) = [(f["outgrown"], f["likely_tiles"]) for f in grown["findings"]]
    assert note == "the suppression for waw of k and k allows 6, and now matches 10"
    assert (is_excused, grown["silenced"], grown["unused_suppressions"]) == (False, [], [])
    assert note in tmr("check", five, "--suppress", old).out
    (entry,) = read_suppressions(new)
    assert (entry.count, entry.reason.endswith("it grew from 6")) == (10, True)


def test_a_count_is_the_total_of_all_the_groups_that_an_entry_matches():
    for count, shown in (None, 0), (3, 0), (2, 3):
        entry = Suppression(kind="waw", count=count, reason="r")
        assert len(report("abc", [entry]).findings) == shown


LONG = "[\x01" * 3000
names = st.sampled_from(["a", "b", "a+b", "*", "[a]", "?", "\r\n", LONG, f"{LONG}x"])
programs = st.lists(names | st.tuples(names, names), min_size=2, max_size=5)


@settings(max_examples=40)
@given(st.lists(programs, min_size=1, max_size=2))
def test_what_is_written_reads_back_and_has_no_slack(tmp_path, chips):
    entries = starting_entries([], [report(chip).findings for chip in chips], [])

    write_suppressions(tmp_path / "s", entries)
    assert list(read_suppressions(tmp_path / "s")) == entries
    reports = [report(chip, entries) for chip in chips]
    assert not any(each.findings for each in reports)
    for entry in entries:
        taken = [sum(f.count for f in r.silenced if f.group.silenced_by == entry) for r in reports]
        assert max(taken) == entry.count


def test_a_mix_task_has_an_entry_of_its_own_and_a_lone_surrogate_is_any_character():
    entries = starting_entries([], [report(["x\ud800", "a", ("b", "a")]).findings], [])
    assert {(e.first, e.second, e.count) for e in entries} == {
        ("x?", "a", 1),
        ("x?", "a+b", 1),
        ("a", "a+b", 1),
    }


@pytest.mark.parametrize(
    ("reasons", "cause"), [(["r" * 4000] * 300, "1 MiB"), (["r" * 5000], "4096")]
)
def test_a_file_that_could_not_be_read_is_not_written(tmp_path, reasons, cause):
    with pytest.raises(FormatError, match=cause):
        write_suppressions(tmp_path / "s", [Suppression(kind="raw", reason=r) for r in reasons])
    assert not list(tmp_path.iterdir())
