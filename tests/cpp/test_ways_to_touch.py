"""However C++ touches a tensor, the access is seen exactly, or else the check is incomplete."""

import functools
import os

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.cpp.support import SAMPLES, cases_of
from tmr_actors import CppOrchestration, run
from tmr_runtime import IncompleteError
from tmr_runtime.findings.rules import RACES

WAYS = cases_of(SAMPLES / "ways.h")
OWN_CODE = list(WAYS)[1 : WAYS["write_strncpy"]]
LIBRARY = list(WAYS)[WAYS["write_strncpy"] :]
SIZE = 2048  # two pages

pytestmark = [
    pytest.mark.usefixtures("each_compiler"),
    pytest.mark.parametrize("in_kernel", [False, True], ids=["orchestration", "kernel"]),
]


@functools.cache
def built(compiler):
    return CppOrchestration(SAMPLES / "ways.cpp", kernels=[SAMPLES / "ways_kernel.cpp"])


def outcome(in_kernel, way, first, rival):
    """Whether it races with a store to element ``rival``, and what makes the check incomplete."""
    words = int(in_kernel), WAYS[way], first, rival
    try:
        result = run(built(os.environ["CXX"]), np.arange(SIZE, dtype=np.int32), *words)
        findings, gaps = result.findings, result.incomplete
    except IncompleteError as stop:
        findings, gaps = stop.findings, [stop.gap]
    return any(finding.kind in RACES for finding in findings), [gap.cause for gap in gaps]


def test_every_way_is_seen_or_said_to_be_unseen(in_kernel):
    for way in OWN_CODE:
        assert outcome(in_kernel, way, 4, 7) == (True, []), way
    for way in LIBRARY:
        has_race, causes = outcome(in_kernel, way, 4, 7)
        assert (has_race, causes) == (True, []) or causes == ["unseen_access"], way


@settings(max_examples=10)
@given(st.sampled_from(OWN_CODE), st.sampled_from([4, 1020, 1022, SIZE - 4]), st.integers(-2, 5))
def test_just_the_elements_that_it_touches_race(in_kernel, way, first, beside):
    rival = min(first + beside, SIZE - 1)
    assert outcome(in_kernel, way, first, rival) == (first <= rival < first + 4, [])
