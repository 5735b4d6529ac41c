import contextlib
import io
import json
import os
from pathlib import Path

import attrs
import pytest
from hypothesis import HealthCheck, settings

from tmr_orchestrations.cli.app import app

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def corpus():
    default = Path(__file__).parents[2] / "shared" / "corpus"
    path = Path(os.environ.get("TMR_CORPUS", default))
    if not path.is_dir():
        pytest.skip("the test corpus is absent: set TMR_CORPUS to its folder")
    return path


@attrs.frozen
class Ran:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def tmr(monkeypatch):
    """Runs the command in this process."""
    for name in "TASK_WINDOW", "HEAP", "DEP_POOL":
        monkeypatch.delenv(f"PTO2_RING_{name}", raising=False)

    def run(*args):
        out, err = io.StringIO(), io.StringIO()
        with (
            contextlib.redirect_stdout(out),
            contextlib.redirect_stderr(err),
            pytest.raises(SystemExit) as ended,
        ):
            app([str(arg) for arg in args], prog_name="tmr")
        return Ran(ended.value.code, out.getvalue(), err.getvalue())

    return run
