import pytest

from contrail.capture.databases import planner


@pytest.fixture
def analysed(monkeypatch):
    """The texts of SQL that had no plan yet."""
    texts = []
    analyse = planner.Planner.analyse
    monkeypatch.setattr(planner.Planner, "analyse", lambda self, sql, to: texts.append(sql) or analyse(self, sql, to))
    return texts
