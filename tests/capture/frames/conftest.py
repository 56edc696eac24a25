import pytest

from tests.support.frames import seed


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    seed()
    return tmp_path
