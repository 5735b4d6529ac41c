"""Manifests, as people save them and as they get them wrong."""

import gzip

import ml_dtypes
import numpy as np
import pytest

from tests.cpp.support import ONE_TASK, SAMPLES, TENSORS, manifest, orchestration
from tmr_orchestrations import check

GOOD = """# café
version = 1
source = "orch.cpp"
scalars = [4, 1.0, -1]
tensors = [
  {name = "x", shape = [2, 2], dtype = "int32", values = [[1, 2], [3, 4]]},
  {name = "y", file = "y.npy", dtype = "bfloat16"},
]
kernels = [{id = 0, name = "add"}]
config = {task_window = 64}
"""
BODY = """uint32_t last[] = {1, 1};
always_assert(get_tensor_data<int32_t>(x, 2, last) == 4 && get_tensor_data(y, 1, last) == 0x4000);
always_assert(args.scalar(0) == 4 && args.scalar(1) == 0x3f800000 && args.scalar(2) == ~0ull);"""


@pytest.fixture
def checked(tmr, sources):
    orchestration(sources, BODY + ONE_TASK)
    np.save(sources / "y.npy", np.array([1, 2], ml_dtypes.bfloat16))
    np.save(sources / "objects.npy", np.array([print]))

    def run(data, *words):
        (sources / "m.toml").write_bytes(data if isinstance(data, bytes) else data.encode())
        return tmr("check", sources / "m.toml", *words)

    return run


@pytest.mark.parametrize(
    "saved",
    [
        GOOD,
        GOOD.encode("utf-8-sig"),
        GOOD.replace("\n", "\r\n").encode("utf-16"),
        GOOD.replace("\n", "\r"),
        gzip.compress(GOOD.encode()),
        GOOD.replace("int32", "INT32").replace("bfloat16", "BFLOAT16"),
        GOOD.replace("[[1, 2], [3, 4]]", "[1, 2, 3, 4.0]"),
    ],
    ids=range(7),
)
def test_every_way_of_saving_gives_the_same_result(checked, saved):
    answer = checked(saved, "--json").json
    assert (answer["ok"], answer["profile"]) == (True, "device")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("version = 1", "version = 2", "version 2; this release reads 1: upgrade"),
        ("version = 1", "", "missing required field `version`"),
        ("scalars", "scalers", "unknown field `scalers`; a manifest has version, tensors"),
        ("orch.cpp", "gone.cpp", "gone.cpp - at `$.source`"),
        ("# café", 'include = ["gone"]', "gone - at `$.include[0]`"),
        ("[2, 2]", '"2x2"', "at `$.tensors[0].shape`"),
        ("[2, 2]", "[2, -2]", "negative size - at `$.tensors[0]`"),
        ("[2, 2]", "[4, 1]", "have the shape [2, 2], not [4, 1] - at `$.tensors[0]`"),
        ("shape = [2, 2], ", "", "needs a shape and a dtype"),
        ("int32", "int33", "'int33' is not a numeric"),
        ("int32", "int", "'int' needs a width, as in 'int32' - at `$.tensors[0]`"),
        ("int32", "float", "'float' needs a width, as in 'float32'"),
        ("int32", "float64", "the device has no float64 - at `$.tensors[0].dtype`"),
        ("[3, 4]]", "[3]]", "lists of equal length"),
        ("[3, 4]]", "[3, 4.5]]", "do not all fit in int32"),
        ("[3, 4]]", "[3, 3000000000]]", "do not all fit in int32"),
        ("[[1, 2], [3, 4]]", '"unknwon"', "not 'unknwon'"),
        ('name = "y"', 'name = "x"', "already a tensor named 'x' - at `$.tensors[1]`"),
        ("y.npy", "gone.npy", "gone.npy cannot be read: No such file"),
        ("y.npy", "orch.cpp", "not a NumPy .npy file"),
        ("y.npy", "objects.npy", "Python objects"),
        (', dtype = "bfloat16"', "", "give y a dtype"),
        ("bfloat16", "int32", "unlike the entry"),
        ('name = "add"}', 'name = "add"}, {id = 0}', "already a kernel with the id 0"),
        ('name = "add"', 'source = "add.cpp"', "add.cpp, is no file - at `$.kernels[0]`"),
        ("[4, 1.0", '["4", 1.0', "at `$.scalars[0]`"),
        ("[4, 1.0", f"[{1 << 64}, 1.0", "at `$.scalars[0]`"),
        ("task_window = 64", "task_window = 63", "power of two, not 63 - at `$.config`"),
        ("task_window", "window", "no field 'window'"),
        ("= 64}", "= 64", "line 10"),
        ("# café", "a = " + "[" * 5000, "nest too deep"),
        ("# café", "a." * 5000 + "a = 1", "more than 64 parts"),
        ("# café", "suppress = []", "give it to --suppress"),
    ],
    ids=lambda text: text[:20],
)
def test_a_fault_gets_the_file_the_key_and_the_cause(checked, old, new, cause):
    ran = checked(GOOD.replace(old, new))
    assert (ran.status, ran.err.count("\n"), "m.toml: " in ran.err) == (2, 1, True)
    assert cause in ran.err


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--assume", "x"], "as in n=4"),
        (["--assume", "x=four"], "as in n=4"),
        (["--case", "a"], "no cases"),
        (["--chip", "1"], "--chip takes 0 to 0"),
        (["--max-calls", "0"], "max_calls"),
    ],
)
def test_a_bad_option(checked, words, cause):
    ran = checked(GOOD, *words)
    assert (ran.status, cause in ran.err) == (2, True)


def test_a_log_never_overwrites_the_source(checked, sources):
    assert "would overwrite" in checked(GOOD, "--log", sources / "orch.cpp").err


def test_an_option_for_cpp_is_not_silently_ignored_elsewhere(tmr):
    assert "--assume is for C++" in tmr("check", "stale_read", "--assume", "x=1").err


def test_values_may_be_unknown(tmp_path):
    tensors = [TENSORS[0] | {"values": "unknown"}, TENSORS[1]]
    source = orchestration(tmp_path, "get_tensor_data(x, 1, at);")
    assert "values are unknown" in str(check(manifest(tmp_path, source, tensors=tensors)).error)


def test_a_bare_source_gets_a_manifest_that_runs(tmr, tmp_path):
    source = tmp_path / "mine.cpp"
    source.write_text(
        (SAMPLES / "reports.cpp").read_text().replace("aicpu_orchestration_entry", "go")
    )
    ran = tmr("check", source)
    assert (ran.status, "mine.toml" in ran.err) == (2, True)
    source.with_suffix(".toml").write_text(ran.err.partition("\n\n")[2])
    assert check(source.with_suffix(".toml"), assume={"y": 0}).findings[0].tensor == "y"
