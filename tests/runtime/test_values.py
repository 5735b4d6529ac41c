"""Ids, configurations, tensors and arguments."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tmr_runtime import Arg, Config, ErrorCode, FatalError, TaskId, TensorCreateInfo
from tmr_runtime.memory.externals import Snapshot, external_tensors

DATA = np.arange(120, dtype=np.int32).reshape(4, 5, 6)


def tensor_of(array=DATA):
    return external_tensors({"x": array}, None, None)["x"][0]


def data_of(tensor):
    strides = [4 * stride for stride in tensor.strides]
    return np.ndarray(tensor.shape, np.int32, DATA, 4 * tensor.offset, strides)


def test_task_ids():
    assert str(TaskId(1, 5)) == "r1t5"
    assert TaskId(1, 5).raw == (1 << 32) + 5
    assert TaskId(0, 9) < TaskId(1, 0)
    assert TaskId(0, 0).is_valid()
    assert not TaskId.invalid().is_valid()
    assert not tensor_of().owner_task_id.is_valid()


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("task_window", 2),
        ("task_window", 24),
        ("task_window", [8, 8, 8]),
        ("heap", 1023),
        ("heap", "4MiB"),
        ("dep_pool", (4, 4, 3, 4)),
        ("tensormap_pool", 0),
        ("clusters", True),
        ("track_readers", 1),
        ("manual_scope", "strict"),
        ("runtime", "other"),
    ],
)
def test_a_bad_setting_is_named(field, value):
    with pytest.raises(ValueError, match=field):
        Config(**{field: value})


def test_profiles():
    assert Config.profile("device", clusters=36) == Config(
        track_readers=False, overlap="device", clusters=36
    )
    assert Config.profile("manual-v0").manual_scope == "hybrid"
    assert Config(heap=[1024] * 4).profile_name == "default"
    assert Config(track_readers=False).profile_name == "custom"
    with pytest.raises(ValueError, match="choose from"):
        Config.profile("a5")


bounds = st.none() | st.integers(-7, 7)
keys = st.integers(-4, 3) | st.builds(slice, bounds, bounds, st.none() | st.integers(1, 3))


@given(st.lists(keys, min_size=1, max_size=3).map(tuple))
def test_slices_are_numpys(key):
    sliced, expected = tensor_of()[key], np.atleast_1d(DATA[key])
    assert sliced.shape == expected.shape
    if expected.size:
        assert (data_of(sliced) == expected).all()
        assert (np.ravel(eval(str(sliced), {"x": DATA})) == expected.ravel()).all()


def test_named_views():
    x = tensor_of()
    assert (data_of(x.view((2, 2, 3), (1, 3, 2))) == DATA[1:3, 3:5, 2:5]).all()
    assert (data_of(x[1:].reshape((-1, 10))) == DATA[1:].reshape(-1, 10)).all()
    assert (data_of(x.transpose(0, 2)) == DATA.swapaxes(0, 2)).all()
    assert (data_of(x.permute((1, 2, 0))[..., 1]) == DATA.transpose(1, 2, 0)[..., 1]).all()
    assert data_of(x[3].as_strided((2,), (7,), 1)).tolist() == [1, 8]
    assert x.view((0, 5, 6), (99, 0, 0)).shape == (0, 5, 6)


def test_no_view_inherits_manual_dep():
    x = tensor_of().with_manual_dep()
    assert x.manual_dep
    assert not any(v.manual_dep for v in [x[0], x.reshape([120]), x.transpose(0, 1)])
    assert x.view((1, 1, 1), (0, 0, 0), manual_dep=True).manual_dep


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda x: x.view((2, 2, 2), (3, 0, 0)), "out of bounds"),
        (lambda x: x.view((2, 2, 2), (-1, 0, 0)), "out of bounds"),
        (lambda x: x.view((2, 2), (0, 0)), "3 sizes"),
        (lambda x: x.view((2.5, 2, 2), (0, 0, 0)), "whole numbers"),
        (lambda x: x[4], "no index"),
        (lambda x: x[::-1], "positive"),
        (lambda x: x[0, 0, 0, 0], "too many"),
        (lambda x: x.reshape((7,)), "120 elements"),
        (lambda x: x[:, :2].reshape((48,)), "not contiguous"),
        (lambda x: x.reshape((1, 1, 1, 1, 1, 120)), "1 to 5"),
        (lambda x: x.as_strided((2,), (0,), 0), "positive"),
        (lambda x: x.as_strided((2,), (1,), 119), "out of bounds"),
        (lambda x: x.permute((0, 0, 1)), "once"),
        (lambda x: x.transpose(0, 3), "cannot be swapped"),
        (lambda x: np.asarray(x), "holds no data"),
        (lambda x: TensorCreateInfo([2], "str"), "dtype"),
        (lambda x: TensorCreateInfo([]), "1 to 5"),
        (lambda x: TensorCreateInfo([2], "int8", initial_value=300), "does not fit"),
        (lambda x: Arg().add_input(DATA), "NumPy array"),
        (lambda x: Arg().add_inout(TensorCreateInfo([2])), "only add_output"),
        (lambda x: Arg().add_scalar(1).add_input(x), "tensors come first"),
        (lambda x: Arg().add_scalar(x), "takes numbers"),
        (lambda x: Arg().add_dep(3), "task ids"),
        (lambda x: Arg().set_dependencies(TaskId(0, 0)), "list of task ids"),
    ],
)
def test_misuse_names_the_line(mistake, message):
    with pytest.raises(FatalError, match=message) as raised:
        mistake(tensor_of())
    assert raised.value.code == ErrorCode.INVALID_ARGS
    assert f"test_values.py:{mistake.__code__.co_firstlineno}:" in str(raised.value)


def test_a_fatal_error_survives_pickling():
    error = FatalError(ErrorCode.SCOPE_DEADLOCK, "stuck", "a.py:1")
    error.schedule = "live"
    copy = pickle.loads(pickle.dumps(error))
    assert (str(copy), copy.code, copy.schedule) == (str(error), 1, "live")


def test_fresh_arguments_keep_their_layout_and_their_sharing():
    base = np.arange(12.0)
    snapshot = pickle.loads(pickle.dumps(Snapshot([base[:8], "tag", base[4:].reshape(2, 4).T])))
    low, tag, high = snapshot.fresh()
    low[4] = -1
    assert (tag, high[0, 0], high.strides) == ("tag", -1, (8, 32))
    assert base[4] == snapshot.fresh()[0][4] == 4
