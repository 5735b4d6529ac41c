"""Runs the manual's code blocks, page by page, in an empty folder.

A block with a ``title`` is saved under that name, for the commands that follow; if the title is a
file of ``docs/example``, the block must match that file. A ``python`` block must print the ``text``
block after it, and a ``console`` block its own output, where ``...`` stands for anything.
"""

import doctest
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import HAS_COMPILER

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r'^```(\w*)(?: title="(.+?)")?\n(.*?)^```$', re.DOTALL | re.MULTILINE)
LOOSELY = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def output_of(command, folder, **variables):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("PTO2_", "PYTEST_", "MAKE"))}
    ran = subprocess.run(
        ["bash", "-c", command],
        cwd=folder,
        env=kept | {"PATH": path, "PYTHONDONTWRITEBYTECODE": "1"} | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    return ran.stdout


def assert_prints(command, expected, folder):
    printed = output_of(command, folder)
    assert doctest.OutputChecker().check_output(expected, printed, LOOSELY), f"{command}\n{printed}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_code_blocks(page, tmp_path):
    text = page.read_text()
    if "$ jq " in text and not shutil.which("jq"):
        pytest.skip("there is no jq on PATH")
    if re.search("```cpp|docs/example|docs/pypto-build", text) and not HAS_COMPILER:
        pytest.skip("there is no C++ compiler")
    for folder in "docs/example", "docs/pypto-build":
        shutil.copytree(ROOT / folder, tmp_path / folder)
    blocks = iter(BLOCK.findall(text))
    for language, title, code in blocks:
        if title.startswith("docs/example/"):
            assert code == (ROOT / title).read_text()
        elif title:
            (tmp_path / title).write_text(code)
        elif language == "python":
            (tmp_path / "block.py").write_text(code)
            assert_prints("python block.py", next(blocks)[2], tmp_path)
        elif language == "console":
            for command, expected in re.findall(
                r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", code, re.MULTILINE
            ):
                assert_prints(command, expected, tmp_path)
        elif language == "sh":  # these install and run this very suite, as .ci/run does for real
            planned = output_of(code, ROOT, MAKEFLAGS="n")
            assert "tmr check docs/example/sum.toml" in planned
            assert "pytest" in planned
        else:
            assert language == "mermaid"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
