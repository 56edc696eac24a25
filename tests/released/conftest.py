import gzip
import time
from datetime import datetime

import psycopg
import pytest

from tests.released import FROZEN, NOW


@pytest.fixture(autouse=True)
def _clock_of_then(monkeypatch):
    monkeypatch.setattr(time, "time_ns", lambda: int(datetime.fromisoformat(NOW).timestamp()) * 10**9)


@pytest.fixture(params=["db", "sql"], ids=["sqlite", "postgres"])
def suffix(request):
    return request.param


@pytest.fixture
def restore(suffix, request, tmp_path, monkeypatch):
    """Copy a frozen store, and return its URL. It is the embedded store of an Airflow home in `tmp_path`."""

    def restored(name):
        content = gzip.decompress((FROZEN / f"{name}.{suffix}.gz").read_bytes())
        if suffix == "db":
            (tmp_path / "store.db").write_bytes(content)
            url = f"sqlite:///{tmp_path}/store.db"
        else:
            url = request.getfixturevalue("postgres_url")
            with psycopg.connect(url) as connection:
                connection.execute(content)
        monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path))
        monkeypatch.setenv("AIRFLOW__CONTRAIL__STORE", url)
        return url

    return restored
