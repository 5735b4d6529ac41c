"""Results are compared with a scene's golden, or a PyPTO folder's, and witnesses show numbers."""

from pathlib import Path

import numpy as np
import pytest

from tests.cpp import folders
from tmr_orchestrations import check, explore

EXAMPLE = Path(__file__).parents[2] / "docs/example"
DOUBLE = str(EXAMPLE / "double.cpp")
SCENE = f"""
import numpy as np
from simpler.task_interface import ArgDirection as D
from simpler_setup import SceneTestCase, TaskArgsBuilder, TensorArg, scene_test

@scene_test(level=2, runtime="tensormap_and_ringbuffer")
class TestDouble(SceneTestCase):
    CALLABLE = {{
        "orchestration": {{"source": "once.cpp", "signature": [D.IN, D.OUT]}},
        "incores": [{{"func_id": 0, "source": {DOUBLE!r}, "core_type": "aiv"}}],
    }}
    CASES = [{{"name": "one", "platforms": ["a2a3"]}}]

    def generate_args(self, params):
        x = np.arange(64, dtype=np.float32)
        return TaskArgsBuilder(TensorArg("x", x), TensorArg("y", np.zeros_like(x)))

    def compute_golden(self, args, params):
        args.y[:] = 2 * args.x
"""
ONCE = """#include "pto_orchestration_api.h"
extern "C" void aicpu_orchestration_entry(const ChipTaskArgs &args) {
    CoreTaskArgs task;
    task.add_input(args.tensor(0));
    task.add_output(args.tensor(1));
    rt_submit_aiv_task(0, task);
}"""
OFF = "        args.y[3] += 0.25; args.y[9] += 0.5\n"


@pytest.fixture
def scene(tmp_path, sources):
    (sources / "once.cpp").write_text(ONCE)

    def write(more=""):
        text = SCENE.replace('"once.cpp"', repr(str(sources / "once.cpp")))
        (tmp_path / "test_double.py").write_text(text + more)
        return tmp_path / "test_double.py"

    return write


def test_a_mismatch_names_the_count_the_worst_element_and_its_writer(scene, tmr):
    assert check(scene()).verified
    ran = tmr("check", scene(OFF))
    assert ran.status == 1
    for words in "y: 2 of 64", "y[9] = 18.0", "has 18.5", "double (r0t0)", "double.cpp:":
        assert words in ran.out


@pytest.mark.parametrize(
    ("more", "status", "verified"),
    [
        (f"{OFF}    ATOL = 0.5", "passed", True),
        (f"{OFF}    RTOL = 0.03", "failed", False),
        (f"{OFF}    SKIP_GOLDEN = True", "passed", None),
        ("        args.x[:] = 7", "passed", True),
        ("        args.y[0] = np.nan\n    ATOL = 1e9", "failed", False),
        ("        1 / 0", "incomplete", None),
        (f"{OFF}    def compare_outputs(self, a, b, *_): assert a.y[5] == b.y[5]", "passed", True),
        (f"{OFF}    def compare_outputs(self, a, b, *_): assert a.y[3] == b.y[3]", "failed", False),
    ],
    ids=range(8),
)
def test_the_scene_says_how_it_is_compared(scene, more, status, verified):
    result = check(scene(more))
    assert (result.status, result.verified) == (status, verified)


def test_above_the_limit_it_passes_and_says_that_nothing_was_compared(scene):
    assert check(scene(OFF), compare_up_to=512).verified is False
    result = check(scene(OFF), compare_up_to=511)
    assert (result.status, result.verified) == ("passed", None)
    assert "too large to be compared" in result.summary


GOLDEN = f"""{folders.GOLDEN}
__outputs__ = ["out"]
def compute_golden(tensors, params):
    tensors["out"][: tensors["count"][0]] = 3
"""


def test_a_pypto_folder_is_compared_with_its_golden_on_the_values_that_it_ran_with(tmp_path):
    def checked(golden, **options):
        files = {"golden.py": golden}
        return check(folders.written(tmp_path / "built", folders.SOURCES, files), **options)

    assert checked(GOLDEN).verified
    assert checked(GOLDEN, assume={"count": 5}).verified
    np.save(tmp_path / "count.npy", 4)
    assert checked(GOLDEN, data=tmp_path).verified
    assert checked(GOLDEN.replace("= 3", "= 3.01")).verified is False
    assert checked(GOLDEN.replace("= 3", "= 3.01") + "ATOL = 0.1").verified


def test_a_manifests_witness_shows_both_numbers_and_replays():
    (finding,) = check(EXAMPLE / "reuse.toml").findings
    assert (finding.confirmed, "y[0] is 3.0 in submit order, 40.0" in finding.seen) == (True, True)
    assert not explore(EXAMPLE / "reuse.toml", runs=5).ok
