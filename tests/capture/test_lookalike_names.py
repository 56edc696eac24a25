"""Users' tables and functions whose names start as the database's own do."""

import sqlite3

import duckdb
import psycopg
import pytest

from tests.support.recording import record

WORLD = """
CREATE TABLE pg_payments (id int); CREATE TABLE report (id int);
CREATE FUNCTION make_report() RETURNS void LANGUAGE sql AS $$ INSERT INTO report SELECT id FROM pg_payments $$;
CREATE FUNCTION list_payments() RETURNS TABLE (id int) LANGUAGE sql AS $$ SELECT id FROM pg_payments $$;
"""


@pytest.mark.parametrize("autocommit", [False, True])
@pytest.mark.parametrize(
    "sql",
    [
        "INSERT INTO report SELECT id FROM pg_payments WHERE EXISTS (SELECT FROM pg_class, pg_tables)",
        "SELECT make_report(), make_date(2026, 1, 1), to_regclass('report'), has_table_privilege('report', 'select')",
        "INSERT INTO report SELECT id FROM list_payments()",
    ],
)
def test_postgres(postgres_url, sql, autocommit):
    with psycopg.connect(postgres_url) as db:
        db.execute(WORLD)
    with record(postgres_url.rpartition("/")[2]) as seen, psycopg.connect(postgres_url, autocommit=autocommit) as db:
        db.execute(sql)
    assert seen.flow == "public.pg_payments > public.report"
    assert seen.columns == {"public.pg_payments.id > public.report.id"}


def test_duckdb(tmp_path):
    with duckdb.connect(tmp_path / "wh.duckdb") as db:
        db.execute("CREATE TABLE pg_payments (id int)")
    with record("wh.main") as seen, duckdb.connect(tmp_path / "wh.duckdb") as db:
        db.execute(
            "SELECT list_sum([1]) FROM pg_payments, pg_class, duckdb_tables, sqlite_master, pragma_database_list"
        )
    assert seen.flow == "pg_payments >"


def test_sqlite(tmp_path):
    sqlite3.connect(tmp_path / "wh.db").execute("CREATE TABLE pg_payments (id)")
    with record() as seen:
        sqlite3.connect(tmp_path / "wh.db").execute("SELECT 1 FROM pg_payments, sqlite_master, pragma_database_list")
    assert seen.flow == "pg_payments >"
