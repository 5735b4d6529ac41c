import contextlib
import io
import json
import os
from pathlib import Path

import attrs
import pytest
from hypothesis import HealthCheck, settings

from tests.support import HAS_COMPILER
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


@pytest.fixture(scope="session", autouse=True)
def build_cache(tmp_path_factory, worker_id):
    """One cache for the whole session, which its processes share. It is new, unless one is set."""
    base = tmp_path_factory.getbasetemp()
    fresh = (base if worker_id == "master" else base.parent) / "cache"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TMR_CACHE", os.environ.get("TMR_CACHE") or str(fresh))
        yield


@pytest.fixture
def any_compiler():
    if not HAS_COMPILER:
        pytest.skip("there is no C++ compiler: install g++ or clang++")


@pytest.fixture
def dask_executor():
    from distributed import Client, LocalCluster

    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client.get_executor()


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
