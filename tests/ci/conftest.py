import pytest

from tmr_orchestrations.commands import suite


@pytest.fixture(autouse=True)
def in_empty_project(tmp_path, monkeypatch):
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def one_process(monkeypatch):
    """For tests that are not about isolation, since a process takes a second to start."""

    async def here(function, *args, **_):
        return function(*args)

    monkeypatch.setattr(suite, "in_own_process", here)
