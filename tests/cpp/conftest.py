import shutil

import pytest


@pytest.fixture(autouse=True)
def needs_a_compiler(any_compiler):
    pass


@pytest.fixture(params=["g++", "clang++"])
def each_compiler(request, monkeypatch):
    if not shutil.which(request.param):
        pytest.skip(f"there is no {request.param}")
    monkeypatch.setenv("CXX", request.param)


@pytest.fixture(scope="session")
def sources(tmp_path_factory):
    """A folder that stays the same for the session, so that a source is compiled only once."""
    return tmp_path_factory.mktemp("with a space")
