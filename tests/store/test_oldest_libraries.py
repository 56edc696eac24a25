"""Airflow 2.11 pins SQLAlchemy 1.4, so some of the store's tests run again on the oldest libraries that it allows."""

import subprocess

from tests.support.environments import ROOT, python_with

OLDEST = ["sqlalchemy==1.4.49", "alembic==1.13.0", "msgspec==0.18.6", "zstandard==0.22.0", "xxhash==3.4.1"]
FOR_TESTS = ["psycopg2-binary", "psycopg[binary]", "pytest", "pytest-timeout", "hypothesis"]
MODULES = [
    "store/test_history.py",
    "answers/test_hiding_and_purging.py",
    "store/test_store.py::test_retention_prunes_history_during_ingest",
]


def test_the_store_works_on_the_oldest_libraries():
    python = python_with("oldest-store", [*OLDEST, *FOR_TESTS], extras="postgres")
    command = [python, "-m", "pytest", "-q", "-p", "no:cacheprovider", *(f"tests/{name}" for name in MODULES)]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout[-4000:] + result.stderr[-2000:]
