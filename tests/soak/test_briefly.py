"""A few programs of each kind, so that the soak itself keeps working."""

import pytest

from tests.soak.rings import rings_in_cpp, rings_in_python
from tests.soak.waits import waits_in_cpp, waits_in_python


def assert_is_varied(kind, programs):
    completed, race_free = map(sum, zip(*map(kind, range(programs)), strict=True))
    assert completed > programs / 2
    assert 0 < race_free < programs


@pytest.mark.parametrize("kind", [rings_in_python, waits_in_python])
def test_from_python(kind):
    assert_is_varied(kind, 60)


@pytest.mark.usefixtures("any_compiler")
@pytest.mark.parametrize("kind", [rings_in_cpp, waits_in_cpp])
def test_from_cpp(kind):
    assert_is_varied(kind, 8)
