"""What was read of a scene is kept, until anything changes that it was read from."""

import os
from pathlib import Path

import numpy as np
import pytest

from tests.cpp.support import ENTRY, orchestration
from tmr_orchestrations import check
from tmr_orchestrations.targets.device_python import asking

SCENE = """
import os, sys
from pathlib import Path
import numpy as np
from simpler.task_interface import ArgDirection as D
from simpler_setup import SceneTestCase, TaskArgsBuilder, TensorArg, scene_test
from simpler_setup.goldens.mine import GOLDEN

HERE = Path(__file__).parent
sys.path[:0] = [str(HERE / "first"), str(HERE / "second")]
from helper import HELPED

def expected():
    from_files = int((HERE / "number.txt").read_text()) + np.load(HERE / "array.npy")[0]
    from_folders = (HERE / "optional").exists() + len(list((HERE / "items").iterdir()))
    return 1 + GOLDEN + HELPED + from_files + from_folders + int(os.environ.get("MORE", 0))

@scene_test(level=2, runtime="tensormap_and_ringbuffer")
class TestOne(SceneTestCase):
    CALLABLE = {
        "orchestration": {"source": SOURCE, "function_name": "aicpu_orchestration_entry"},
        "incores": [{"func_id": 0, "source": "writer.cpp", "core_type": "aiv"}],
    }
    CASES = [{"name": "one", "platforms": ["a2a3"]}]

    def generate_args(self, params):
        return TaskArgsBuilder(*(TensorArg(name, np.zeros(1, np.int32)) for name in "xy"))

    def compute_golden(self, args, params):
        args.y[0] = expected()
"""
WRITER = f"{ENTRY} {{ **(int **)*words = 1; dcci(words, ENTIRE_DATA_CACHE); }}"


def put(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def replace(name, old, new):
    """As a tool that keeps a file's time would."""
    before = Path(name).stat()
    put(name, Path(name).read_text().replace(old, new))
    os.utime(name, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.fixture
def checked(tmp_path, sources, monkeypatch):
    """Gives whether the scene is verified, and whether it had to be read for that."""
    body = "CoreTaskArgs task; task.add_output(y); rt_submit_aiv_task(0, task);"
    source = orchestration(sources, body, name="one_writer.cpp")
    (shared := source.with_name("one.cpp")).write_text(WRITER)  # so that it is compiled once
    monkeypatch.chdir(tmp_path)
    for name, text in {
        "simpler_setup/goldens/mine.py": "GOLDEN = 0",
        "st/test_x.py": f"SOURCE = {str(source)!r}\n{SCENE}",
        "st/first/unused.py": "",
        "st/second/helper.py": "HELPED = 0",
        "st/number.txt": "0",
    }.items():
        put(name, text)
    Path("st/items").mkdir()
    Path("st/writer.cpp").symlink_to(shared)
    np.save("st/array.npy", [0])
    readings, read = [], asking.run_tethered
    monkeypatch.setattr(asking, "run_tethered", lambda words: readings.append(1) or read(words))

    def once():
        readings.clear()
        return check("st/test_x.py").verified, bool(readings)

    return once


def test_each_thing_that_a_scene_reads_is_part_of_its_key(checked, monkeypatch):
    """The edits make its golden wrong and right again, in turn."""
    edits = {
        "scene": lambda: replace("st/test_x.py", "return 1 +", "return 0 +"),
        "golden": lambda: replace("simpler_setup/goldens/mine.py", "0", "1"),
        "helper": lambda: replace("st/second/helper.py", "0", "1"),
        "shadow": lambda: put("st/first/helper.py", "HELPED = 0"),
        "text": lambda: replace("st/number.txt", "0", "3"),
        "array": lambda: np.save("st/array.npy", [-3]),
        "absent file": lambda: put("st/optional", ""),
        "variable": lambda: monkeypatch.setenv("MORE", "-1"),
        "folder": lambda: put("st/items/new", ""),
    }
    assert [checked(), checked()] == [(True, True), (True, False)]
    for number, (name, edit) in enumerate(edits.items()):
        edit()
        assert [checked(), checked()] == [(number % 2 == 1, read) for read in (True, False)], name


def test_an_edited_kernel_runs_though_the_scene_is_kept(checked):
    Path("st/writer.cpp").unlink()
    put("st/writer.cpp", '#include "value.h"\n' + WRITER.replace("= 1", "= VALUE"))
    put("st/value.h", "#define VALUE 1")
    assert checked() == (True, True)
    replace("st/value.h", "1", "2")
    assert checked() == (False, False)


def test_a_scene_that_asks_another_program_is_never_kept(checked):
    replace("st/test_x.py", "return 1 +", "return int(os.popen('echo 1').read()) +")
    assert [checked(), checked()] == [(True, True)] * 2
