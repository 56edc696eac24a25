import json

import pytest

from contrail.cli.commands import flush
from contrail.client import backend
from contrail.delivery.spool import REFUSED_SUFFIX, Spool
from contrail.support.errors import ContrailError
from tests.support.events import run


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path / "home"))
    for event in run("j", 0, ["a"], ["b"]):
        Spool.from_settings().put(event)
    return tmp_path / "home"


def stored(url=None, **options):
    with backend.connect(url, **options) as connected:
        return connected.ask("event_count")["events"]


def test_a_reader_of_the_embedded_store_drains_the_spool_first(home):
    assert (stored(), Spool.from_settings().backlog().files) == (2, 0)


def test_so_does_a_reader_of_the_store_in_another_airflow_home(home, monkeypatch):
    monkeypatch.setenv("AIRFLOW_HOME", str(home.parent / "other"))
    monkeypatch.chdir(home)
    assert stored("sqlite:///contrail/contrail.db") == 2


def test_the_embedded_store_may_be_postgres(home, postgres_url, monkeypatch):
    monkeypatch.setenv("AIRFLOW__CONTRAIL__STORE", postgres_url)
    assert stored() == 2


def test_another_store_takes_nothing_from_the_spool_and_is_not_made_by_a_reader(home):
    with pytest.raises(ContrailError, match="there is no store at"):
        stored(f"sqlite:///{home}/other.db")
    assert (stored(f"sqlite:///{home}/other.db", create=True), Spool.from_settings().backlog().files) == (0, 2)


def test_a_flush_prunes_as_a_reader_would(home, monkeypatch):
    for event in (each for day in range(-1000, -990) for each in run("old", day, ["a"], ["c"])):
        Spool.from_settings().put(event)
    with monkeypatch.context() as patch:
        patch.setenv("CONTRAIL_RETENTION_DAYS", "30")
        flush.command()
    assert stored() == 6  # j's only run, and the first and the last of old's


def test_a_refused_event_is_set_aside_with_a_warning(home, caplog):
    Spool.from_settings().put({"eventTime": "never"})
    assert (stored(), Spool.from_settings().backlog().files) == (2, 0)
    (kept,) = (home / "contrail" / "spool").glob(f"*{REFUSED_SUFFIX}")
    assert json.loads(kept.read_text()) == {"eventTime": "never"}
    assert kept.name in caplog.text


def test_the_store_is_the_option_or_the_variable_or_the_server_or_the_embedded_one(home, monkeypatch):
    assert backend.store_url() == f"sqlite:///{home}/contrail/contrail.db"
    for name in ("AIRFLOW__CONTRAIL__URL", "CONTRAIL_STORE"):
        monkeypatch.setenv(name, f"from {name}")
        assert (backend.store_url(), backend.store_url("named")) == (f"from {name}", "named")
