"""``tmr check --watch``, in a process of its own."""

import signal
import subprocess
import sys

from tests.ci.support import RACY


def test_it_checks_again_when_a_module_of_the_target_changes(tmp_path):
    (tmp_path / "racy.py").write_text(
        "from choice import FIXED\n" + RACY.replace('"fixed": False', '"fixed": FIXED')
    )
    (choice := tmp_path / "choice.py").write_text("FIXED = False")
    words = [sys.executable, "-m", "tmr_orchestrations", "check", "racy.py", "--watch"]
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*words, "--log", "run.jsonl"], cwd=tmp_path, **pipes) as watcher:
        try:
            assert "exit status 1; watching" in watcher.stderr.readline()
            (tmp_path / "notes.txt").write_text("which the check does not read")
            choice.write_text("FIXED = True")
            assert watcher.stderr.readline() == "tmr: choice.py has changed\n"
            assert "exit status 0; watching" in watcher.stderr.readline()
        finally:
            watcher.send_signal(signal.SIGTERM)
    assert watcher.returncode == 143
