import codecs
import errno
import gzip
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.exports.runs import HOSTILE, RUNS
from tests.support import read_events, write_rows
from tmr_runtime import FormatError, export
from tmr_runtime.formats.log.reading import without_extras

FORMATS = ["perfetto", "deps", "swimlane", "html", "program"]
each_format = pytest.mark.parametrize("format", FORMATS)


def contents(path):
    return {f.name: f.read_bytes() for f in path.iterdir()} if path.is_dir() else path.read_bytes()


@pytest.mark.parametrize(
    "save",
    [
        lambda text: codecs.BOM_UTF8 + text.encode(),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("utf-16-be"),
        lambda text: ("\n" + text.replace("\n", "\n \n")).encode(),
        lambda text: text.rstrip().encode(),
        lambda text: gzip.compress(text.encode()),
        lambda text: text.replace('{"event"', '{"level":"info","event"').encode(),
        lambda text: text.replace("\n", '\n{"event":"later.kind","t":"x"}\n', 1).encode(),
        lambda text: (text + '{"event":"fatal","user":true,"x":NaN}\n').encode(),
    ],
)
def test_a_log_reads_the_same_however_it_was_saved(save, exported, log_of, tmp_path):
    (tmp_path / "log").write_bytes(save(log_of("racy").read_text()))
    assert contents(exported(tmp_path / "log", "html")) == contents(exported("racy", "html"))


@each_format
@pytest.mark.parametrize("name", ["clean", "racy"])
def test_upper_case_kinds_and_dtypes_change_no_export(format, name, log_of, tmp_path):
    text = log_of(name).read_text()
    upper = re.sub(r'(?<="kind":")\w+|(?<="dtype":")\w+', lambda word: word[0].upper(), text)
    for output, saved in ("plain", text), ("upper", upper):
        (tmp_path / "log").write_text(saved)
        export(tmp_path / "log", format, tmp_path / output)
    assert contents(tmp_path / "upper") == contents(tmp_path / "plain")


@pytest.mark.parametrize("name", RUNS)
def test_the_schema_has_every_field_that_is_logged(name, log_of):
    own = [event for event in read_events(log_of(name)) if not event.get("user")]
    assert list(map(without_extras, own)) == own


@pytest.mark.parametrize(
    "word", ["event", "kernel", "retains", "succ", "source", "verdict", "finding"]
)
def test_a_misspelling_in_a_log_is_named(word, log_of, tmr, tmp_path):
    first, text = log_of("racy").read_text().split("\n", 1)
    wrong = word[:2] + word[3:]
    text = f"{first}\n" + text.replace(f'"{word}"', f'"{wrong}"', 1)
    (tmp_path / "log").write_text(text)
    ran = tmr("export", tmp_path / "log", "--format", "program", "-o", tmp_path / "out")
    line = text.count("\n", 0, text.index(f'"{wrong}"')) + 1
    assert ran.status == 2
    assert re.match(rf"tmr: \S+:{line}: .*\b{wrong}\b", ran.err)


@each_format
@pytest.mark.parametrize(
    "pack", [bytes, gzip.compress, lambda data: data.decode().encode("utf-16")]
)
def test_a_cut_log_exports_and_says_so(format, pack, log_of, tmr, tmp_path):
    data = pack(log_of("clean").read_bytes())
    (tmp_path / "log").write_bytes(data[: len(data) // 2 | 1])
    command = "export", tmp_path / "log", "--format", format, "-o", tmp_path / "out"
    ran, answer = tmr(*command), tmr(*command, "--json").json
    assert (ran.status, answer["complete"]) == (0, False)
    assert 0 < answer["tasks"] < 13
    assert "cut short after line" in answer["note"]
    assert answer["note"] in ran.out
    assert answer["note"] in str(contents(tmp_path / "out"))


@each_format
def test_a_failed_run_exports_and_says_so(format, log_of, tmp_path):
    done = export(log_of("deadlock"), format, tmp_path / "out")
    assert "HEAP_RING_DEADLOCK" in done.note
    assert done.note in str(contents(tmp_path / "out"))
    assert export(log_of("hostile"), format, tmp_path / "out").note is None


@given(st.data(), st.sampled_from(FORMATS), st.sampled_from(["hostile", "mixed", "instant"]))
@settings(max_examples=60)
def test_a_log_may_be_cut_at_any_byte(log_of, tmp_path, data, format, name):
    whole = log_of(name).read_bytes()
    (tmp_path / "log").write_bytes(
        whole[: data.draw(st.integers(whole.find(b"\n"), len(whole) - 2))]
    )
    assert "cut short" in export(tmp_path / "log", format, tmp_path / format).note


@pytest.mark.parametrize(
    ("change", "line", "cause"),
    [
        (lambda lines: [], 1, "not a log"),
        (lambda lines: ["", "hello"], 2, "not a log"),
        (lambda lines: ['{"op":"program","version":1}'], 1, "not a log"),
        (lambda lines: ['{"event":"run.start","version":2}'], 1, "upgrade"),
        (lambda lines: [*lines[:4], lines[4][:30], *lines[5:]], 5, "not JSON"),
        (lambda lines: [*lines[:4], "hello"], 5, "not JSON"),
        (lambda lines: [*lines[:4], lines[4][:-1] + ",}"], 5, "not JSON"),
        (lambda lines: [*lines[:4], "[1]", *lines[4:]], 5, "Expected `object`"),
        (lambda lines: [*lines[:4], '{"event":"task.ready","t":0,"actor":"a"}'], 5, "`task`"),
        (lambda lines: [*lines[:4], "[" * 10**5, *lines[4:]], 5, "nest too deep"),
        (lambda lines: [*lines[:5], *lines[4:]], 6, "r1t1 comes next"),
        (lambda lines: [*lines[:9], lines[1]], 10, "time runs backwards"),
        (lambda lines: [*lines[:3], *lines], 4, "one run"),
    ],
)
def test_a_broken_log_is_refused_with_its_line(change, line, cause, log_of, tmr, tmp_path):
    log = tmp_path / "log"
    log.write_text("\n".join(change(log_of("racy").read_text().splitlines())))
    ran = tmr("export", log, "--format", "program", "-o", tmp_path / "out")
    assert ran.status == 2
    assert ran.err.startswith(f"tmr: {log}:{line}: ")
    assert cause in ran.err
    assert list(tmp_path.iterdir()) == [log]


junk = st.sampled_from(
    [None, True, -1, 0, 1 << 70, 0.5, "", "r1t0", "r3t9", "aiv0", "x", [], [0], [-1, 1 << 62], {}]
)


def spoil(value, data):
    """Drop, repeat or replace one part of ``value``."""
    key = data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    how = data.draw(st.integers(0, 9))
    if value[key] and isinstance(value[key], dict | list) and how < 8:
        spoil(value[key], data)
    elif how in (0, 8):
        del value[key]
    elif how == 9 and isinstance(value, list):
        value.insert(key, value[key])
    else:
        value[key] = data.draw(junk)


@given(st.data(), st.sampled_from(["racy", "stale", "deadlock", "predicated", "aliased"]))
@settings(max_examples=150)
def test_a_spoilt_log_gives_a_result_or_a_clear_error(log_of, tmp_path, data, name):
    events = read_events(log_of(name))
    spoil(events, data)
    log = write_rows(tmp_path / "log", events)
    for format in "perfetto", "swimlane", "html", "program":
        try:
            export(log, format, tmp_path / format)
        except FormatError as error:
            assert str(error).startswith(f"{log}:")


@given(st.binary(max_size=40), st.sampled_from([0, 1, 9]))
def test_stray_bytes_give_a_result_or_a_clear_error(log_of, tmp_path, stray, lines):
    log = tmp_path / "log"
    log.write_bytes(b"".join(log_of("racy").read_bytes().splitlines(True)[:lines]) + stray)
    try:
        assert export(log, "program", tmp_path / "out").note
    except FormatError as error:
        assert str(error).startswith(f"{log}:")


@each_format
def test_a_failed_export_leaves_the_old_output(format, exported, log_of, tmp_path):
    output = exported("clean", format)
    before, log = contents(output), tmp_path / "log"
    log.write_text(log_of("racy").read_text() + "broken")
    for target in output, tmp_path / "new":
        with pytest.raises(FormatError):
            export(log, format, target)
    assert contents(output) == before
    assert set(tmp_path.iterdir()) == {output, log}


@each_format
def test_a_full_disk_leaves_the_old_output(format, exported, log_of, tmr, tmp_path):
    resource = pytest.importorskip("resource")
    output, log = exported("racy", format), log_of("clean")
    before, limits = contents(output), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        ran = tmr("export", log, "--format", format, "-o", output)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert ran.status == 2
    assert str(output) in ran.err
    assert os.strerror(errno.EFBIG) in ran.err
    assert contents(output) == before
    assert list(tmp_path.iterdir()) == [output]


@each_format
@pytest.mark.parametrize("link", [None, Path.symlink_to, Path.hardlink_to])
def test_no_export_overwrites_its_input(format, link, log_of, tmr, tmp_path):
    whole = log_of("racy").read_bytes()
    clash = tmp_path / "name_map.json"
    log = tmp_path / "log" if link else clash
    log.write_bytes(whole)
    if link:
        link(clash, log)
    ran = tmr("export", log, "--format", format, "-o", tmp_path if format == "swimlane" else clash)
    assert (ran.status, log.read_bytes()) == (2, whole)
    assert "own input" in ran.err


def test_swimlane_leaves_other_files_in_its_folder(log_of, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    export(log_of("racy"), "swimlane", tmp_path)
    assert len(contents(tmp_path)) == 4


def test_names_stay_text_in_the_terminal(log_of, tmr, tmp_path):
    *events, fatal = read_events(log_of("deadlock"))
    log = write_rows(tmp_path / "log", [*events, fatal | {"name": HOSTILE + "\x1b[2J"}])
    assert HOSTILE + r"\x1b[2J" in tmr("export", log, "--format", "deps", "-o", tmp_path / "o").out


def test_an_unknown_format_lists_the_known_ones(log_of, tmp_path):
    with pytest.raises(ValueError, match="choose from perfetto"):
        export(log_of("racy"), "svg", tmp_path / "out")


def test_the_package_loads_no_exporter():
    code = "import json, sys, tmr_runtime; print(json.dumps(list(sys.modules)))"
    loaded = json.loads(subprocess.check_output([sys.executable, "-c", code]))
    assert not [name for name in loaded if name.startswith("tmr_runtime.formats.log")]
