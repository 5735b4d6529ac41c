import functools

import pytest

from tests.exports.runs import RUNS
from tmr_runtime import export


@pytest.fixture(scope="session")
def log_of(tmp_path_factory):
    """The log of one of ``RUNS``. Tests share it, so they must not change it."""
    folder = tmp_path_factory.mktemp("logs")

    @functools.cache
    def make(name):
        RUNS[name](folder / f"{name}.jsonl")
        return folder / f"{name}.jsonl"

    return make


@pytest.fixture
def exported(log_of, tmp_path):
    """Exports one of ``RUNS``, or the log at a path."""

    def make(log, format):
        output = tmp_path / f"out.{format}"
        export(log_of(log) if isinstance(log, str) else log, format, output)
        return output

    return make
