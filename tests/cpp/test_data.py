"""``--data``: arguments' values from files."""

import pickle

import ml_dtypes
import numpy as np
import pytest

from tests.cpp.support import ONE_TASK, manifest, orchestration
from tests.support import Log, zeros
from tmr_orchestrations import CppOrchestration, Scenario, UsageError, check, check_all

BODY = f"""at[0] = 1; {ONE_TASK}
LOG_INFO("%d %x", get_tensor_data<int32_t>(x, 1, at), get_tensor_data<uint16_t>(y, 1, at));"""
TENSORS = [
    {"name": "lengths", "shape": [2], "dtype": "int32"},
    {"name": "weights", "shape": [2], "dtype": "bfloat16"},
]


@pytest.fixture
def target(sources):
    return manifest(
        sources, orchestration(sources, BODY, name="data.cpp"), "data.toml", tensors=TENSORS
    )


def logged(target, data):
    log = Log()
    assert check(target, data=data, log=log.logger).ok
    return next(event["event"] for event in log.events if event.get("user"))


@pytest.mark.parametrize("lengths", [np.int32([5, 6]), [5, 6], [5.0, 6.0], np.array([5, 6], ">i4")])
@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, np.float64])
def test_a_file_may_have_any_type_that_holds_the_values(target, tmp_path, lengths, dtype):
    np.save(tmp_path / "lengths.npy", lengths)
    np.save(tmp_path / "weights__ssa_v0.npy", np.array([1, 2], dtype))
    assert logged(target, tmp_path) == "6 4000"


def test_a_scenario_takes_it_too(target, tmp_path):
    cpp = CppOrchestration(target.with_name("data.cpp"))
    np.save(tmp_path / "x.npy", [5, 6])
    assert (
        logged(Scenario(cpp, lambda: [zeros(2, dtype="i4"), zeros(2, dtype="u2")]), tmp_path)
        == "6 0"
    )
    with pytest.raises(UsageError, match="--data is for C"):
        check("vector_example", data=tmp_path)
    assert check_all(["vector_example", "stale_read"], data=tmp_path).counts["not_checked"] == 0


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"lengths": [1.5, 2]}, "lengths.npy holds float64 values that do not fit"),
        ({"lengths": [1 << 40, 2]}, "do not fit"),
        ({"lengths": ["a", "b"]}, "do not fit"),
        ({"lengths": [1, 2, 3]}, r"has the shape \[3\], and lengths has \[2\]"),
        ({"lengths": np.array([print, print])}, "lengths.npy cannot be read"),
        ({"other": [1, 2]}, "those are lengths and weights"),
        ({"weights": [1, 2], "length": [1, 2]}, "is it meant for lengths"),
        ({"lengths": [1, 2], "lengths__ssa_v0": [1, 2]}, "for one argument"),
    ],
    ids=range(8),
)
def test_a_file_that_cannot_be_meant_is_refused(target, tmp_path, files, cause):
    for name, values in files.items():
        np.save(tmp_path / f"{name}.npy", values)
    with pytest.raises(UsageError, match=cause):
        check(target, data=tmp_path)


def test_one_for_something_else_is_named(target, tmp_path):
    for name in "lengths", "expected":
        np.save(tmp_path / f"{name}.npy", [1, 2])
    assert "expected.npy" in check(target, data=tmp_path).summary


def test_a_torch_file_gives_its_tensor_and_never_runs_code(target, tmp_path):
    torch = pytest.importorskip("torch")
    torch.save(torch.tensor([[4, 5], [6, 7]]).T[0], tmp_path / "lengths.pt")
    torch.save(torch.tensor([1, 2], dtype=torch.bfloat16), tmp_path / "weights.pt")
    assert logged(target, tmp_path) == "6 4000"

    class Code:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    for save in torch.save, lambda code, path: path.write_bytes(pickle.dumps(code, 2)):
        save(Code(), tmp_path / "lengths.pt")
        with pytest.raises(UsageError, match=r"lengths\.pt cannot be read"):
            check(target, data=tmp_path)
    assert not (tmp_path / "ran").exists()
