import contextlib

import psycopg
import pytest
import sqlalchemy

from contrail.capture import recorder
from contrail.capture.databases.remote import Remote
from contrail.sql import TableName
from tests.support.recording import record


@pytest.fixture
def engine(postgres_url):
    """PostgreSQL through pg8000, under another name and unwatched, so that it stands for a driver with no probe."""
    with psycopg.connect(postgres_url) as db:
        db.execute("CREATE TABLE src (id int); CREATE TABLE dst (id int); CREATE TABLE other (id int)")
    with record():
        engine = sqlalchemy.create_engine(postgres_url.replace(":", "+pg8000:", 1), echo=False, hide_parameters=True)
        engine.dialect.driver = "unheard_of"
        engine.dialect.connect = recorder.paused()(engine.dialect.connect)
    yield engine
    engine.dispose()


def test_a_driver_without_a_probe_is_seen_through_its_engine(engine):
    with record(f"{engine.url.database}.public") as seen:
        with engine.begin() as connection:
            connection.exec_driver_sql("INSERT INTO dst (id) SELECT id FROM src")
            with contextlib.suppress(ZeroDivisionError), connection.begin_nested():
                connection.exec_driver_sql("INSERT INTO other VALUES (1)")
                raise ZeroDivisionError
        with engine.connect() as connection:
            connection.exec_driver_sql("INSERT INTO other VALUES (2)")
    assert (seen.flow, seen.columns) == ("src > dst", {"src.id > dst.id"})
    assert {name.namespace for name in seen.observation.inputs} == {f"postgres://127.0.0.1:{engine.url.port}"}


def test_autocommit_needs_no_commit(engine):
    autocommitting = engine.execution_options(isolation_level="AUTOCOMMIT")
    with record(f"{engine.url.database}.public") as seen, autocommitting.connect() as connection:
        connection.exec_driver_sql("INSERT INTO other VALUES (1)")
    assert (seen.flow, seen.outputs["other"].rows) == ("> other", 1)


@pytest.mark.parametrize(
    ("url", "dataset"),
    [
        (("snowflake", "acme-prod", 443, "dwh/raw", None), ("snowflake://acme-prod", "DWH.RAW.t")),
        (("bigquery", "project", None, "sales", None), ("bigquery", "project.sales.t")),
        (("trino", "Trino.local", None, "hive/web", None), ("trino://trino.local:8080", "hive.web.t")),
        (("mssql", "db", None, "shop", None), ("mssql://db:1433", "shop.dbo.t")),
        (("mariadb", "db", None, "shop", "shop"), ("mysql://db:3306", "shop.t")),
        (("db2", "db", 50000, "shop", "etl"), ("db2://db:50000", "shop.etl.t")),
    ],
)
def test_other_databases_are_named_as_openlineage_names_them(url, dataset):
    assert Remote.at(*url).dataset(TableName(("t",))) == dataset
