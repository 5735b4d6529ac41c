"""Finding a compiler, its errors, and the cache."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cpp.support import ONE_TASK, manifest, orchestration
from tmr_actors.cpp.build import libraries
from tmr_actors.cpp.build.compiler import Compiler
from tmr_orchestrations import check, run
from tmr_runtime import BuildError

COUNTED = "for (int n = 0; n < COUNT; ++n) rt_submit_dummy_task(CoreTaskArgs());"


@pytest.fixture
def compiles(monkeypatch):
    """The sources that have really been compiled."""
    seen = []

    def spy(self, *words, run=Compiler.run, **options):
        seen.extend(word for word in words if word.endswith("orch.cpp") and "-S" in words)
        return run(self, *words, **options)

    monkeypatch.setattr(Compiler, "run", spy)
    return seen


def test_the_cache_goes_by_content_includes_and_flags(tmp_path, compiles):
    for folder in "near", "far":
        (tmp_path / folder).mkdir()
    source = orchestration(tmp_path, COUNTED, '#include "count.h"')

    def tasks(**keys):
        return run(manifest(tmp_path, source, include=["near", "far"], **keys)).tasks, len(compiles)

    (tmp_path / "far/count.h").write_text("#define COUNT 1")
    assert tasks() == tasks() == (1, 1)
    (tmp_path / "far/count.h").write_text("#define COUNT 2")
    assert tasks() == (2, 2)
    (tmp_path / "near/count.h").write_text("#define COUNT MINE")
    assert tasks(define=["MINE=3"]) == (3, 3)
    assert tasks(define=["MINE=4"]) == (4, 4)
    assert tasks(define=["MINE=3"]) == (3, 4)


def test_a_source_that_is_edited_while_it_compiles_spoils_no_entry(tmp_path, monkeypatch):
    def edit_then_compile(self, *words, run=Compiler.run, **options):
        if "-S" in words:
            orchestration(tmp_path, COUNTED.replace("COUNT", "2"))
        return run(self, *words, **options)

    path = manifest(tmp_path, orchestration(tmp_path, COUNTED.replace("COUNT", "1")))
    with monkeypatch.context() as patch:
        patch.setattr(Compiler, "run", edit_then_compile)
        assert run(path).tasks == 2
    orchestration(tmp_path, COUNTED.replace("COUNT", "1"))
    assert run(path).tasks == 1


def test_a_shared_new_cache_flags_in_cxx_and_a_damaged_entry(tmp_path, monkeypatch):
    """These are one test because each needs the host built anew, which is slow."""
    monkeypatch.setenv("CXX", f"{shutil.which('g++') or shutil.which('clang++')} -DCOUNT=2")
    monkeypatch.setenv("TMR_CACHE", str(cache := tmp_path / "a cache"))
    path = manifest(tmp_path, orchestration(tmp_path, COUNTED))
    command = [sys.executable, "-m", "tmr_orchestrations", "run", path]
    both = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [process.wait() for process in both] == [0, 0]
    entries = list(cache.glob("*/*"))
    assert all(entry.is_file() for entry in entries)
    library = min(entries, key=lambda entry: entry.stat().st_size)
    library.write_bytes(library.read_bytes()[:1000])
    assert run(path).tasks == 2


def test_no_text_passes_through_a_shell(tmp_path):
    folder = tmp_path / "a b; $(touch gotcha) 'é"
    folder.mkdir()
    body = 'always_assert(std::string(TEXT) == "$(touch gotcha); `x` y");' + ONE_TASK
    orchestration(folder, body, name="-o x.cpp")
    assert check(manifest(folder, "-o x.cpp", define=['TEXT="$(touch gotcha); `x` y"'])).ok
    assert not [*tmp_path.rglob("gotcha"), *Path().glob("gotcha")]


@pytest.mark.usefixtures("each_compiler")
def test_a_compile_error_is_the_compilers_own_lines_and_status_2(tmr, tmp_path):
    ran = tmr("check", manifest(tmp_path, orchestration(tmp_path, "\nrt_sumbit(0);")))
    assert (ran.status, ran.out, "Traceback" in ran.err) == (2, "", False)
    assert "orch.cpp:5:1: error: " in ran.err


@pytest.mark.parametrize(
    ("body", "before", "keys", "cause"),
    [
        ("", "", {"entry": "main_loop"}, 'no extern "C" function named main_loop'),
        ("absent(1);", "void absent(int);", {}, r"uses absent\(int\), which it does not define"),
        ("", '#include "aicpu/worker_chip_message_queue.h"', {}, "live host process"),
        ("", '#include "aicpu/worker_chip_orch_endpoint.h"', {}, "live host process"),
        ("CoreTaskArgs a; a.add_input(x.slice(0, 0, 1));", "", {}, "keeps pointers"),
        ("alloc_tensors(TensorCreateInfo(at, 1)).get_ref(0);", "", {}, "deleted"),
    ],
)
def test_what_cannot_be_built_says_why(tmp_path, body, before, keys, cause):
    with pytest.raises(BuildError, match=cause):
        check(manifest(tmp_path, orchestration(tmp_path, body, before), **keys))


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"PATH": "", "CXX": ""}, "no C++ compiler on PATH: install g++"),
        ({"CXX": "absent-c++"}, "no such compiler: install g++"),
        ({"CXX": "false"}, "does not answer as a C++ compiler"),
        ({"TMR_CACHE": os.devnull}, "set TMR_CACHE"),
    ],
)
def test_a_machine_that_cannot_build_is_told_what_it_lacks(
    tmr, tmp_path, monkeypatch, variables, cause
):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    ran = tmr("check", manifest(tmp_path, orchestration(tmp_path, "")))
    assert (ran.status, cause in ran.err, ran.err.count("\n")) == (2, True, 1)


def test_the_headers_do_not_take_names_that_orchestrations_define():
    text = "".join(path.read_text() for path in libraries.INCLUDE.rglob("*.h"))
    theirs = "get_sys_cnt_aicpu cycles_to_us PLATFORM_PROF CYCLE_COUNT PROF_INC _PROFILING"
    assert [name for name in theirs.split() if name in text] == []
