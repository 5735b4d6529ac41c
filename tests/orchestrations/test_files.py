"""Program files, suppression files, ``deps.json`` and tokens: as saved, broken and fuzzed."""

import codecs
import copy
import gzip
import json
import os
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import HEADER, alloc, arg, manual, new, task, tensor, write_rows
from tmr_runtime import FormatError, TaskId
from tmr_runtime.checks.checker import check
from tmr_runtime.formats import files
from tmr_runtime.formats.deps.reading import read_deps
from tmr_runtime.formats.files import write_atomically
from tmr_runtime.formats.suppressions import read_suppressions
from tmr_runtime.record.token import AccessorId, Hold, Token, Work

ROWS = [
    HEADER | {"name": "démo", "config": {"task_window": 8}},
    tensor("x"),
    *manual(
        alloc("a", new("y", initial_value=0)),
        task("A", arg("inout", "x"), arg("input", "y", offset=1, shape=[2], strides=[2])),
        task("Bé", arg("output_existing", "x", touches=[{"shape": [2]}]), deps=["a"], block_num=2),
        {"op": "get", "name": "g", "tensor": "y", "index": [0]},
    ),
]
SUPPRESS = (
    'version = 1\n\n[[suppress]]\nkind = "waw"\nfirst = "A"\nsecond = "B*"\nreason = "café"\n'
)


def deps_arg(kind, tensor_id):
    view = {"dtype": "FLOAT32", "shape": [8], "start_offset": "0", "strides": [1]}
    return {"type": kind, "tensor_id": str(tensor_id), **view}


def deps_task(number, *args):
    return {"task_id": str(number), "scope": "auto", "kernel_ids": [-1, 0, -1], "args": list(args)}


def deps_edge(pred, succ, source="explicit", argument=-1):
    return {"pred": str(pred), "succ": str(succ), "arg": argument, "source": source}


DEPS = {
    "tasks": [deps_task(n, deps_arg("INOUT", 2**63 + 5)) for n in range(3)],
    "tensors": [],
    "edges": [deps_edge(0, 1)],
    "from_a_later_version": {"a": [1]},
}

TEXTS = {
    "program": "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS),
    "suppress": SUPPRESS,
    "deps": json.dumps(DEPS, indent=1) + "\n",
}
FORMS = {
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 big-endian": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "UTF-16 with no mark": lambda text: text.encode("utf-16-le"),
    "blank lines": lambda text: ("\n \n" + text.replace("\n", "\n\n")).encode(),
    "no last newline": lambda text: text.rstrip().encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
    "gzipped UTF-16": lambda text: gzip.compress(text.encode("utf-16")),
    "the other case": lambda text: re.sub(
        r'"(inout|input|output|output_existing|float32|manual|waw|INOUT|FLOAT32)"',
        lambda word: word[0].swapcase(),
        text,
    ).encode(),
}


@pytest.fixture
def checked(tmr, tmp_path):
    """``tmr check`` with these bytes as the file of that kind."""

    def run(kind, data):
        path = tmp_path / ("deps.json" if kind == "deps" else kind)
        path.write_bytes(data if isinstance(data, bytes) else data.encode())
        if kind != "suppress":
            return tmr("check", path, "--json")
        return tmr("check", write_rows(tmp_path / "p.jsonl", ROWS), "--suppress", path, "--json")

    return run


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", TEXTS)
def test_every_way_of_saving_gives_the_same_result(checked, kind, form):
    plain = checked(kind, TEXTS[kind])
    assert plain.json["silenced" if kind == "suppress" else "findings"][0]["kind"] == "waw"
    assert checked(kind, FORMS[form](TEXTS[kind])) == plain


def program(*rows):
    return "\n".join(
        row if isinstance(row, str) else json.dumps(row) for row in [HEADER, tensor("x"), *rows]
    )


def graph(**changes):
    return json.dumps(DEPS | changes, indent=1)


BROKEN = [
    ("program", "", ":1: a program file starts with"),
    ("program", '{"op":"program","version":2,"new":1}', ":1: .*version 2.*upgrade"),
    ("program", json.dumps(HEADER | {"config": {"task_windw": 8}}), ":1: .*task_windw"),
    ("program", json.dumps(HEADER | {"config": {"task_window": 9}}), ":1: .*power of two"),
    ("program", program('{"op":"task","name":"A"'), ":3: .*truncated"),
    ("program", program({"opp": "task"}), ":3: .*opp"),
    ("program", json.dumps(HEADER, indent=1), ":1: a program file starts with the line"),
    ("program", program({"op": "tsak"}), ":3: .*tsak"),
    ("program", program(task("A", dpes=[])), ":3: .*dpes"),
    ("program", program(task("A", arg("input", "x", ofset=1))), ":3: .*ofset"),
    ("program", program(task("A", arg("inptu", "x"))), ":3: .*inptu"),
    ("program", program(task("A", arg("input", "nope"))), ":3: .*nope"),
    ("program", program(task("A", deps=["B"]), task("B")), ":3: .*'B' names no earlier"),
    ("program", program(task("A"), "", task("A")), ":5: .*already"),
    ("program", program(tensor("x")), ":3: .*already"),
    ("program", program(tensor("y") | {"dtype": "float33"}), ":3: .*float33"),
    ("program", program(task("A", arg("input", "x", offset=1))), ":3: .*out of bounds"),
    ("program", program(task("A", arg("input", "x", shape=[2], touches=[{}]))), ":3: .*footprint"),
    ("program", program(task("A", block_num=10**9)), ":3: .*32767.*block_num"),
    ("program", program({"op": "scope_end"}), ":3: .*no scope_begin"),
    ("program", program(HEADER), ":3: a second header"),
    ("program", program("[" * 100_000), ":3: .*nest"),
    ("program", program().encode() + b'\n{"op":"caf\xe9"}\n', ":3: .*not UTF-8"),
    ("program", gzip.compress(program().encode())[:-12], ":2: .*cut short"),
    ("suppress", "version = 2", ":1: .*version 2"),
    ("suppress", "[[suppress]]\nkind = 'raw'\nreason = 'r'", ":1: .*version"),
    ("suppress", SUPPRESS + "[[suppress]]\nkind = 'raw'", ":8: .*reason"),
    ("suppress", SUPPRESS.replace("second", "secnd"), ":6: .*secnd"),
    ("suppress", SUPPRESS.replace("waw", "wow"), ":4: .*wow"),
    ("suppress", SUPPRESS.replace("[suppress]", "[supress]"), ":3: .*supress"),
    ("suppress", SUPPRESS + "argument = -1", ":8: .*argument"),
    ("suppress", SUPPRESS.replace('"A"', "A"), ": .*line 5"),
    ("suppress", "a = " + "[\n" * 5000, ": .*nest"),
    ("deps", TEXTS["deps"][:300], ":21: the file is cut short"),
    ("deps", graph().replace('"auto",', '"auto";', 1), ":5: .*malformed"),
    (
        "deps",
        graph(edges=[deps_edge(0, 1), deps_edge(1, 0)]),
        r":\d+: .*cycle: r0t\d -> .*edges\[1\]",
    ),
    ("deps", graph(edges=[deps_edge(2, 2)]), r":\d+: .*cycle"),
    ("deps", graph(edges=[deps_edge(0, 9)]), r":\d+: the successor 9 .*edges\[0\]"),
    ("deps", graph(tasks=DEPS["tasks"] * 2), r":72: .*twice.*tasks\[3\]"),
    ("deps", graph(tasks=[deps_task(1, deps_arg("SOME", 1))]), r":3: .*SOME.*tasks\[0\]"),
    ("deps", "{}", ":1: .*tasks"),
    ("deps", graph().replace('"auto"', "5", 1), r":5: .*tasks\[0\].scope"),
    ("deps", graph().replace('"auto"', "5", 1)[:300], r":\d+: .*scope"),
    ("deps", graph().replace('"auto"', "[" * 99, 1), ":1: Expected `str`"),
    ("deps", graph().replace('"auto"', '"auto", "x": ' + "[" * 10**5, 1), ".*nest"),
    ("deps", graph(tasks=[deps_task(0) | {"block_num": 40_000}]), ":12: .*32767"),
]


@pytest.mark.parametrize(("kind", "data", "message"), BROKEN, ids=lambda value: str(value)[-30:])
def test_a_broken_file_gets_its_name_line_and_cause(checked, kind, data, message):
    ran = checked(kind, data)
    assert ran.status == 2
    assert re.fullmatch(rf"tmr: \S+{kind}(.json)?{message}.*\n", ran.err)


def test_limits_on_line_length_and_unpacked_size(tmp_path):
    path = tmp_path / "file"
    path.write_bytes(gzip.compress(b"ok\n" + b"x" * (files.MAX_LINE + 1), 1))
    with pytest.raises(FormatError, match=":2: the line is longer than 16 MiB"):
        list(files.read_lines(path))
    with pytest.raises(FormatError, match="holds more than 2 MiB"):
        next(files.read_lines(path, limit=2 << 20))


def test_a_large_file_may_not_be_packed_as_only_a_bomb_is(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_UNPACKED", 1 << 20)
    bomb, real = tmp_path / "bomb", tmp_path / "real"
    bomb.write_bytes(gzip.compress(b"ok\n" * (1 << 20)))
    real.write_bytes(gzip.compress(b"".join(b"%d\n" % n for n in range(300_000)), 1))
    assert next(files.read_lines(real, files.MAX_UNPACKED_LOG)) == (1, "0")
    with pytest.raises(FormatError, match="holds more than 1 MiB"):
        next(files.read_lines(bomb, files.MAX_UNPACKED_LOG))


def test_a_call_that_the_rules_reject_is_code_5_and_not_a_broken_file(checked):
    ran = checked(
        "program",
        program({"op": "get", "name": "g", "tensor": "x", "index": [8], "site": "a.cpp:3"}),
    )
    assert (ran.status, ran.json["error"]["code"]) == (1, 5)
    assert ran.json["error"]["message"].startswith("a.cpp:3")


def test_tensors_too_large_for_memory_still_run(checked):
    huge = tensor("w", 1 << 20, 1 << 20)
    assert checked("program", program(huge, task("A", arg("inout", "w")))).status == 0


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "kept"
    path.write_text("old")
    with pytest.raises(KeyError), write_atomically(path) as file:
        file.write(b"new")
        raise KeyError
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


def test_an_entry_may_silence_one_argument_and_an_idle_one_is_reported(tmr, tmp_path):
    both = arg("inout", "x"), arg("inout", "y")
    path = write_rows(
        tmp_path / "p",
        [HEADER, tensor("x"), tensor("y"), *manual(task("A", *both), task("B", *both))],
    )
    (tmp_path / "s").write_text(SUPPRESS + "argument = 0\n[[suppress]]\nkind = 'raw'\nreason = 'r'")
    answer = tmr("check", path, "--suppress", tmp_path / "s", "--json").json
    assert [[f["tensor"] for f in answer[key]] for key in ("findings", "silenced")] == [
        ["y"],
        ["x"],
    ]
    assert answer["unused_suppressions"] == ["raw of * and *"]
    assert "1 group silenced" in answer["verdict"]


def test_a_starting_file_silences_kernels_with_odd_names_and_overwrites_nothing(tmr, tmp_path):
    odd = [task(name, arg("inout", "x")) for name in ('[a]*"', "\\\x7f\n😀")]
    path, starter = write_rows(tmp_path / "p", [HEADER, tensor("x"), *manual(*odd)]), tmp_path / "s"
    assert tmr("check", path, "--write-suppressions", starter).status == 1
    assert tmr("check", path, "--suppress", starter).status == 0
    assert tmr("check", path, "--write-suppressions", starter).status == 2


def test_a_starting_file_keeps_suppressions_that_came_through_a_pipe(tmr, tmp_path):
    first, second = tmp_path / "first.toml", tmp_path / "second.toml"
    tmr("check", "stale_read", "--write-suppressions", first)
    source, sink = os.pipe()
    os.write(sink, first.read_bytes())
    os.close(sink)
    tmr("check", "stale_read", "--suppress", f"/dev/fd/{source}", "--write-suppressions", second)
    os.close(source)
    assert read_suppressions(second) == read_suppressions(first) != ()


def test_an_import_never_says_clean(tmr, tmp_path):
    reader = deps_task(0, deps_arg("INPUT", 1))
    (tmp_path / "deps.json").write_text(graph(tasks=[reader], edges=[]))
    ran = tmr("check", tmp_path / "deps.json")
    assert (ran.status, "clean" in ran.out.replace(str(tmp_path), "")) == (0, False)
    assert "no races among the recorded accesses" in ran.out
    assert "1 read with no known writer" in ran.out


def test_an_import_says_when_it_found_nothing_to_check(tmr, tmp_path):
    for key in "args", "arsg":
        (tmp_path / "deps.json").write_text(graph().replace("args", key))
        assert ("no task has `args`" in tmr("check", tmp_path / "deps.json").out) == (key != "args")


def test_a_reused_address_is_a_new_allocation_even_without_its_own_creator_edge(tmp_path):
    def user(number):
        return deps_task(number, deps_arg("INOUT", 11), deps_arg("INOUT", 12))

    rows = [
        {"tensor_id": str(11 + n), "buffer_addr": str(1024 * n), "buffer_numel": "256"}
        for n in (0, 1)
    ]
    for second_creator, races in (101, 0), (100, 1):
        edges = [deps_edge(100, 1, "creator", 0), deps_edge(second_creator, 2, "creator", 0)]
        (tmp_path / "d").write_text(graph(tasks=[user(1), user(2)], edges=edges, tensors=rows))
        assert len(check(read_deps(tmp_path / "d")[0]).findings) == races


def test_every_graph_from_the_device_imports(corpus, tmr):
    answers = {
        path.parent.name: tmr("check", path, "--json").json
        for path in corpus.glob("device/*/deps.json")
    }
    racy = {
        name: {f["second"]["kernel"] for f in a["findings"]}
        for name, a in answers.items()
        if not a["ok"]
    }
    assert len(answers) == 10
    assert racy == {"batch_paged_attention-ringbuffer": {"kernel3"}}  # tiles of `out`, by scalars


def test_a_cut_edge_between_two_updates_is_reported(corpus, tmr, tmp_path):
    source = corpus / "device/paged_attention_manual_scope-small/deps.json"
    cut, pair = json.loads(source.read_text()), (str(TaskId(1, 4).raw), str(TaskId(1, 8).raw))
    cut["edges"] = [edge for edge in cut["edges"] if (edge["pred"], edge["succ"]) != pair]
    (tmp_path / "deps.json").write_text(json.dumps(cut))
    (finding,) = tmr("check", tmp_path / "deps.json", "--json").json["findings"]
    assert (finding["first"]["task"], finding["second"]["task"], finding["cause"]) == (
        "r1t4",
        "r1t8",
        "not_recorded",
    )
    assert "UP (r1t4) is ordered before UP (r1t12)" in tmr("why", source, "r1t4", "r1t12").out


works = st.builds(
    Work,
    st.builds(TaskId, st.integers(0, 3), st.integers(0, 10**6), st.integers(0, 2)),
    st.none() | st.integers(0, 9),
)
accessors = st.builds(AccessorId, st.integers(0, 99), st.integers(0, 2))
holds = st.builds(Hold, works, st.sampled_from(["start", "finish"]), st.none() | works | accessors)
tokens = st.builds(
    Token,
    st.sampled_from(["timed", "order"]) | st.integers(),
    st.lists(holds, max_size=3).map(tuple),
    st.booleans(),
    has_slots=st.booleans(),
)


@given(tokens)
def test_a_token_needs_no_quoting_and_reads_back(token):
    assert re.fullmatch(r"[\w:.-]+", str(token))
    assert Token.parse(str(token)) == token


@given(tokens, st.data())
def test_a_damaged_token_is_refused(token, data):
    text = str(token)
    cut = data.draw(st.integers(0, len(text) - 1))
    for damaged in text[:cut], text[:cut] + "#" + text[cut + 1 :], data.draw(st.text()):
        with pytest.raises(FormatError, match="the schedule token"):
            Token.parse(damaged)


def test_a_token_from_a_later_release_says_so():
    with pytest.raises(FormatError, match=r"version 3.*upgrade"):
        Token.parse("3:o:abcd")


junk = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-2, 9)
    | st.integers()
    | st.floats(allow_nan=False)
    | st.sampled_from(["x", "y", "a", "input", "output", "1", "int8", ""]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["shape", "op", "aic"]), inner, max_size=2)
    ),
    max_leaves=4,
)


def mutate(value, data):
    """Replace or drop one part of a JSON value, at any depth."""
    if isinstance(value, list | dict) and value and data.draw(st.integers(0, 5)):
        value = copy.copy(value)
        key = data.draw(
            st.sampled_from(list(value) if isinstance(value, dict) else range(len(value)))
        )
        value[key] = mutate(value[key], data)
        if not data.draw(st.integers(0, 9)):
            del value[key]
        return value
    return data.draw(junk)


@settings(max_examples=300)
@given(st.sampled_from(list(TEXTS)), st.data())
def test_fuzzed_files_give_a_result_or_a_clear_error(tmr, tmp_path, kind, data):
    text = TEXTS[kind].encode()
    if kind == "suppress" or not data.draw(st.integers(0, 3)):
        text = data.draw(st.sampled_from([text, *(form(TEXTS[kind]) for form in FORMS.values())]))
        cut = data.draw(st.integers(0, len(text)))
        text = (
            text[:cut]
            + data.draw(st.binary(max_size=4))
            + text[cut + data.draw(st.integers(0, 9)) :]
        )
    elif kind == "deps":
        text = json.dumps(mutate(DEPS, data)).encode()
    else:
        rows, line = json.loads(json.dumps(ROWS)), data.draw(st.integers(0, len(ROWS) - 1))
        rows[line] = mutate(rows[line], data)
        text = "\n".join(map(json.dumps, rows)).encode()
    path = tmp_path / ("deps.json" if kind == "deps" else kind)
    path.write_bytes(text)
    target = [write_rows(tmp_path / "p", ROWS), "--suppress"] if kind == "suppress" else []
    ran = tmr("check", *target, path, "--json")
    assert (
        str(path) in ran.err
        if ran.status == 2
        else not ran.json["error"] or ran.json["error"]["code"]
    )
