"""Our own C++ has no files that depend on each other. A header and its source count as one."""

import graphlib
import re
from pathlib import Path

import tmr_actors

CPP = Path(tmr_actors.__file__).parent / "cpp"
SEARCHED = CPP / "child", CPP / "include/kernels", CPP / "include/orchestration"


def test_no_cpp_files_include_each_other_in_a_circle():
    includes = {}
    for file in (path for suffix in ("h", "hpp", "cpp") for path in CPP.rglob(f"*.{suffix}")):
        for name in re.findall(r'(?m)^#include "(.*)"', file.read_text()):
            header = next(f / name for f in (file.parent, *SEARCHED) if (f / name).exists())
            if header.with_suffix("") != file.with_suffix(""):
                includes.setdefault(file.with_suffix(""), set()).add(header.with_suffix(""))
    assert len(list(graphlib.TopologicalSorter(includes).static_order())) > 40
