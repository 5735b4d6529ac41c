"""Scene tests and PyPTO folders, read with no simpler installed."""

import importlib.util
import json
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

from tests.cpp.support import ENTRY, orchestration
from tests.support import Log
from tmr_orchestrations import UsageError, check, run, size, why

needs_torch = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="there is no torch")

# It submits x[0] + scalar(0) writers of y, which race if there are two or more.
BODY = """LOG_INFO("%d %d", rt_available_cluster_count(), get_tensor_data<int32_t>(x, 0, nullptr));
CoreTaskArgs task; task.add_output(y);
for (int n = 0; n < get_tensor_data<int32_t>(x, 0, nullptr) + from_u64<float>(args.scalar(0)); ++n)
    rt_submit_aiv_task(3, task);"""
WRITER = f"{ENTRY} {{ **(int **)*words = 1; }}"
CHIP = """
import numpy as np
from simpler.task_interface import ArgDirection as D, CallConfig
from simpler.worker import Worker
from simpler_setup.scene_test import _outputs_dir
from simpler_setup import Scalar, SceneTestCase, TaskArgsBuilder, TensorArg, scene_test

print("noise")
CHIP = {
    "name": "chip",
    "orchestration": {"source": SOURCE, "function_name": "aicpu_orchestration_entry"},
    "incores": [{"func_id": 3, "source": "kernels/writer.cpp", "core_type": "aiv"}],
}
"""
ONE = """
from simpler_setup.goldens.mine import FIRST
from .sizes import TIGHT

@scene_test(level=2, runtime="tensormap_and_ringbuffer")
class TestOne(SceneTestCase):
    CALLABLE = CHIP
    CASES = [
        {"name": "huge", "platforms": ["a2a3"], "manual": True},
        {"name": "one", "platforms": ["a2a3sim", "a2a3"], "params": {"more": 0.0}},
        {"name": "two", "platforms": ["a5"], "params": {"more": 1.0}},
        {"name": "tight", "platforms": ["a5sim"], "params": {"more": 9.0}, "config": TIGHT},
    ]

    def generate_args(self, params):
        x = np.full(4, FIRST, np.int32)
        more = Scalar("more", params["more"])
        return TaskArgsBuilder(TensorArg("n", x), TensorArg("out", x), more)
"""
TWO_CHIPS = """
from simpler.task_interface import CommBufferSpec, DataType, TaskArgs, TensorArgType
from simpler_setup.scene_test import _rehosted_ref

def host(orch, callables, given, config):
    buffers = [CommBufferSpec(name="window", dtype="int32", count=4, nbytes=16)]
    with orch.allocate_domain(name="d", workers=[0, 1], window_size=64, buffers=buffers) as domain:
        group = [TaskArgs(), TaskArgs()]
        for rank, args in enumerate(group):
            args.add_tensor(_rehosted_ref(given, "n"), TensorArgType.TAG)
            window = domain[rank].buffers["window"].tensor((4,), DataType.INT32)
            args.add_tensor(window, TensorArgType.OUTPUT)
            args.add_scalar(4.0 * domain[rank].domain_rank)
        orch.submit_next_level_group(callables.chip, group, config, workers=[0, 1])

@scene_test(level=3, runtime="tensormap_and_ringbuffer")
class TestBoth(SceneTestCase):
    CALLABLE = {"orchestration": host, "callables": [CHIP]}
    CASES = [{"name": "pair", "platforms": ["a2a3"]}]

    def generate_args(self, params):
        return TaskArgsBuilder(TensorArg("n", np.ones(1, np.int32)))
"""


@pytest.fixture
def source(sources):
    return orchestration(sources, BODY, name="writers.cpp")


@pytest.fixture
def scene(tmp_path, source):
    """Writes a scene test into a checkout that has goldens of its own."""
    for name, text in {
        "simpler_setup/__init__.py": "raise ImportError('simpler is not built')",
        "simpler_setup/goldens/__init__.py": "",
        "simpler_setup/goldens/mine.py": "FIRST = 1",
        "tests/st/sizes.py": "TIGHT = {'runtime_env': "
        "{'ring_task_window': [4, 0, 0, 0], 'ring_heap': 0}}",
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)

    (shared := source.with_name("writer.cpp")).write_text(WRITER)  # so that it is compiled once
    (tmp_path / "tests/st/kernels").mkdir()
    (tmp_path / "tests/st/kernels/writer.cpp").symlink_to(shared)

    def write(text):
        (tmp_path / "tests/st/test_x.py").write_text(f"SOURCE = {str(source)!r}\n{CHIP}{text}")
        return str(tmp_path / "tests/st/test_x.py")

    return write


def logged(target, **options):
    log = Log()
    run(target, log=log.logger, declared=True, **options)
    return next(event["event"] for event in log.events if event.get("user"))


def test_a_platform_picks_its_cases_and_leaves_other_scenes_out(scene, tmr):
    path = scene(ONE)
    assert logged(path, platform="a5") == "36 1"
    answer = tmr("check", Path(path).parent, "--platform", "a5", "--all-cases", "--json").json
    assert [checked["case"] for checked in answer["checks"]] == ["two", "tight"]
    ran = tmr("check", scene(ONE.replace("a5", "a2a3")), "--platform", "a5")
    assert (ran.status, "a5" in ran.err) == (2, True)


def test_a_scene_gives_its_arguments_names_platform_and_ring_sizes(scene, tmr):
    path = scene(ONE)
    answer = tmr("check", path, "--json").json
    assert (answer["ok"], answer["tasks"], answer["profile"]) == (True, 1, "device")
    (finding,) = check(f"{path}:TestOne", case="two").findings
    assert (finding.tensor, finding.second.kernel) == ("out", "writer")
    assert [logged(path, case=case) for case in ("one", "two")] == ["24 1", "36 1"]
    assert check(path, case="tight").error.code == 1
    assert logged(path, case="tight", task_window=16) == "8 1"
    assert not {"simpler", "simpler_setup"} & set(sys.modules)


def test_each_launch_has_its_share_of_one_check(scene):
    path = scene(TWO_CHIPS.replace("TAG", "INPUT"))
    result = check(path)
    assert (result.ok, [(chip.ok, chip.tasks) for chip in result.chips]) == (
        False,
        [(True, 1), (False, 5)],
    )
    assert (result.findings[0].tensor, result.tasks) == ("window", 6)
    assert json.dumps(result.to_json())
    assert check(path, chip=0).ok
    assert size(path).minimum.task_window == [8, 4, 4, 4]
    assert why(path, "r0t0", "r0t1", chip=1).race


def test_the_host_knows_its_memory_through_any_view(scene):
    text = TWO_CHIPS.replace("TAG", "INOUT").replace('(given, "n")', '(given, "n")[:1]')
    run(scene(text), log=(log := Log()).logger)
    sources = [event["call"].get("source") for event in log.all("tensor.external")]
    assert [source["tensor"] for source in sources if source] == ["n", "n"]


@pytest.mark.parametrize(
    ("text", "suffix", "options", "cause"),
    [
        (ONE, "", {"case": "big"}, "no case 'big': choose from huge, one, two, tight"),
        (ONE, ":TestTwo", {}, "no scene named 'TestTwo'"),
        (ONE + TWO_CHIPS, "", {}, "test_x.py:TestOne, test_x.py:TestBoth"),
        ("", "", {}, "no class that is decorated"),
        (ONE.replace("def generate_args", "def test_run"), "", {}, "TestOne has no generate_args"),
        (ONE.replace('"out"', '"n"'), "", {}, "two arguments the name 'n'"),
        ("while True: pass", "", {"time_limit": 0.2}, r"raise --time-limit \(at test_x.py:"),
        ("import absent", "", {}, r"No module named 'absent' \(at test_x.py:\d+\)"),
        ("Worker()", "", {}, "simpler.worker.Worker has no stand-in"),
        ("import os; os._exit(3)", "", {}, "ended Python"),
        (ONE.replace("np.int32", "str"), "", {}, "the tensor n is of a type"),
    ],
    ids=range(11),
)
def test_a_scene_that_cannot_be_used_says_why(scene, text, suffix, options, cause):
    with pytest.raises(UsageError, match=cause):
        check(scene(text) + suffix, **options)


def with_torch(*lines):
    made = textwrap.indent("\n".join(lines), " " * 8)
    return "import torch\n" + ONE.replace("        x = np.full(4, FIRST, np.int32)", made)


@needs_torch
def test_weights_keep_only_their_shapes_and_random_inputs_repeat(scene):
    path = scene(
        with_torch(
            "weights = torch.cat([torch.randn(1 << 18, 1 << 16).to(torch.bfloat16)] * 8)",
            "x = torch.randint(2, 50, [4], dtype=torch.int32)",
        ).replace('TensorArg("out", x)', 'TensorArg("out", weights)')
    )
    assert logged(path) == logged(path) != "24 1"


@needs_torch
def test_a_small_tensor_that_a_dropped_one_is_written_into_is_unknown(scene):
    path = scene(
        with_torch("x = torch.ones(4, dtype=torch.int32)", "x[:2] = torch.ones(1 << 20)[:2]")
    )
    assert check(path).ok
    assert "only its shape was kept" in str(check(path, compare_up_to=0).error)


@needs_torch
@pytest.mark.parametrize("taken", ["x.item()", "x.tolist()[0]"])
def test_a_scene_that_needs_a_dropped_value_gets_it(scene, taken):
    lines = "x = torch.zeros(1)", "x[:] = torch.ones(1 << 20)[:1]"
    assert logged(scene(with_torch(*lines, f"x = np.full(4, {taken}, np.int32)"))) == "24 1"


def test_a_scenes_kernels_are_run(scene, tmp_path):
    (tmp_path / "tests/st/kernels/writer.cpp").write_text(
        'extern "C" void kernel_entry(long *words) { __atomic_add_fetch(*(int **)*words, 1, 0); }'
    )
    assert (
        check(scene(ONE), case="two").verdict
        == "no races under device; 2 tasks observed, 0 declared"
    )


def test_a_table_that_is_copied_from_another_scene_keeps_its_paths(scene, tmp_path):
    scene(ONE)
    (tmp_path / "tests/test_copy.py").write_text(
        "import copy\nfrom simpler_setup import scene_test\nfrom tests.st import test_x\n"
        "@scene_test()\nclass TestCopy:\n"
        "    CALLABLE, CASES = copy.deepcopy(test_x.CHIP), test_x.TestOne.CASES\n"
        "    generate_args = test_x.TestOne.generate_args"
    )
    assert check(tmp_path / "tests/test_copy.py").tasks_checked["observed"] == 1


def test_a_kernel_whose_source_is_missing_is_named(scene, tmp_path, tmr):
    (tmp_path / "tests/st/kernels/writer.cpp").unlink()
    ran = tmr("check", scene(ONE))
    assert (ran.status, "there is no file" in ran.out, "writer.cpp" in ran.out) == (2, True, True)


def signed(scene, tmp_path, signature, kernel, case="one"):
    """The findings, with these directions for n and out, and this body for the kernel."""
    text = f'CHIP["orchestration"]["signature"] = [{signature}]\n{ONE}'
    entry = f"{ENTRY} {{ volatile int *out = *(int **)*words;"
    (tmp_path / "tests/st/kernels/writer.cpp").write_text(f"{entry} {kernel} }}")
    return check(scene(text), case=case).findings


ALL = "for (int n = 0; n < 4; ++n) out[n] = 1;"


@pytest.mark.parametrize(
    ("direction", "kernel", "found"),
    [
        ("OUT", ALL, []),
        ("OUT", "out[0] = out[3] = 1;", [("unwritten_output", "out[1:3]")]),
        ("INOUT", "out[0] = out[3] = 1;", []),
        ("OUT", f"(void)out[2]; {ALL}", [("uninitialized_read", "out[2]")]),
        ("IN", "out[0] = out[0] + 1;", [("discarded_write", "out[0]")]),
        ("IN", "out[0] = 1;\nif (out[0] != 1) __builtin_trap();", []),
    ],
)
def test_a_signature_says_what_the_host_copies(scene, tmp_path, direction, kernel, found):
    findings = signed(scene, tmp_path, f"D.IN, D.{direction}", kernel)
    assert [(f.kind, f.second.region) for f in findings if f.severity == "error"] == found


def test_a_scene_that_compares_for_itself_may_leave_part_of_an_output(scene, tmp_path):
    text = f'CHIP["orchestration"]["signature"] = [D.IN, D.OUT]\n{ONE}    compare_outputs = print'
    assert [(f.kind, f.severity) for f in check(scene(text)).findings] == [
        ("unwritten_output", "warning")
    ]


@pytest.mark.parametrize(
    ("change", "cause"), [("core_type='aic'", "wrong_core"), ("func_id=4", "unknown_id")]
)
def test_a_kernel_must_be_registered_for_its_core(scene, change, cause):
    (finding,) = check(scene(f"CHIP['incores'][0].update({change})\n{ONE}")).findings
    assert (finding.kind, finding.cause) == ("unregistered_kernel", cause)


def test_a_tensor_with_too_many_dimensions_is_refused(scene):
    assert "6 dimensions" in str(check(scene(ONE.replace("full(4,", "full([1] * 6,"))).error)


def test_a_generator_with_no_seed_repeats(scene):
    path = scene(ONE.replace("FIRST, np", "np.random.default_rng().integers(2, 200), np"))
    assert logged(path) == logged(path)


@pytest.mark.parametrize(
    ("manual", "chosen"),
    [('"a2a3"', "(one)"), ('["a2a3sim"]', "(huge)"), ('["a5", "a2a3"]', "(one)")],
)
def test_a_case_may_be_manual_on_some_platforms(scene, manual, chosen):
    text = ONE.replace('"manual": True', f'"params": {{"more": 0.0}}, "manual": {manual}')
    assert chosen in run(scene(text)).summary


def test_a_scenes_own_variables_size_its_rings_and_find_its_includes(scene, tmp_path):
    (tmp_path / "tests/st/far").mkdir()
    (tmp_path / "tests/st/far/body.h").write_text(WRITER)
    (tmp_path / "tests/st/kernels/writer.cpp").write_text("#include <body.h>")
    text = f"""CHIP["incores"][0]["extra_include_dirs"] = ["$PLACE"]
{ONE}    RUNTIME_ENV = {{"PTO2_RING_TASK_WINDOW": "4", "PTO2_RING_HEAP": "1KiB", "PLACE": "far"}}"""
    assert check(scene(text)).tasks_checked["observed"] == 1
    assert check(scene(text.replace('"more": 0.0', '"more": 9.0'))).error.code == 1


def test_older_names_and_numpy_scalars(scene):
    text = ONE.replace("TensorArg(", "Tensor(").replace("level=2", "level=SceneTestLevel.CHIP")
    text = text.replace('params["more"])', "np.float32(9.5))")  # as the integer 9, a tiny float
    assert check(scene(f"from simpler_setup import SceneTestLevel, Tensor\n{text}")).tasks == 1


def test_a_constant_of_simplers_fails_only_where_its_value_is_needed(scene):
    text = f"from simpler.worker import SIZE, PART\nCOUNT = SIZE // PART + 1\n{ONE}"
    assert check(scene(text)).ok
    with pytest.raises(UsageError, match=r"simpler.worker.SIZE has no stand-in.*test_x.py:\d+"):
        check(scene(f"{text}\nrange(COUNT)"))


def test_data_takes_the_place_of_a_scenes_values(scene, tmp_path):
    (data := tmp_path / "data").mkdir()
    np.save(data / "n.npy", [3, 0, 0, 0])
    np.save(data / "more.npy", 2)
    assert check(scene(ONE), data=data).tasks == 5
    (data / "more.npy").unlink()
    np.save(data / "n.npy", [3])
    two = check(scene(TWO_CHIPS.replace("TAG", "INPUT")), data=data)
    assert [chip.tasks for chip in two.chips] == [3, 7]
