import pytest

from tmr_orchestrations import check
from tmr_runtime.findings.snippets import excerpt


def test_a_site_of_a_run_knows_its_own_file():
    (line,) = excerpt(check("stale_read").findings[0].second.site).lines
    assert "await rt.get_tensor_data(" in line


def test_a_call_is_followed_to_its_closing_bracket(tmp_path):
    text = '\ufeffsubmit(")", // :)\r\n\ttask);\x1b[2J\r\nnext();\r\n'
    (tmp_path / "a.cpp").write_bytes(text.encode())
    assert excerpt("a.cpp:1", tmp_path).lines == ['submit(")", // :)', r"    task);\x1b[2J"]
    assert excerpt("a.cpp:3", tmp_path) == (tmp_path / "a.cpp", 3, ["next();"])


@pytest.mark.parametrize(
    "site",
    [None, "a.py", "a.py:0", "a.py:2", f"a.py:{10**30}", "\0:1", "../b.py:1", "link.py:1", ".:1"],
)
def test_there_is_none_for_a_line_that_is_not_in_the_folder(site, tmp_path):
    (folder := tmp_path / "sources").mkdir()
    for file in folder / "a.py", tmp_path / "b.py":
        file.write_text("text\n")
    (folder / "link.py").symlink_to(tmp_path / "b.py")
    assert excerpt(site, folder) is None
