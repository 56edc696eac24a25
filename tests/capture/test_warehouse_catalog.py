"""What is asked of a warehouse, and how often. DuckDB's information schema stands for its catalog."""

import threading

import duckdb
import pytest

from contrail.capture import recorder
from contrail.capture.databases import warehouse
from contrail.capture.databases.sql_catalog import Catalog, SqlWarehouse, any_of
from contrail.capture.databases.watch import Watch
from contrail.model import systems
from tests.support.recording import record

WORLD = """
CREATE SCHEMA raw; CREATE SCHEMA other;
CREATE TABLE raw.src (id int, amount int); CREATE TABLE raw.dst (id int, total int); CREATE TABLE raw.keys (id int);
CREATE TABLE other.src (code int, price int);
USE raw; CREATE VIEW recent AS SELECT s.id, amount FROM src AS s JOIN keys AS k ON s.id = k.id;
"""
COPY = "INSERT INTO dst SELECT * FROM src"
COPIED = {"raw.src.id > raw.dst.id", "raw.src.amount > raw.dst.total"}
TABLES = """
SELECT c.table_schema, c.table_name, if(v.table_name IS NULL, 'TABLE', 'VIEW'), column_name, data_type, view_definition
FROM information_schema.columns c LEFT JOIN information_schema.views v USING (table_schema, table_name)
WHERE {} ORDER BY ordinal_position
"""
CATALOG = Catalog(lambda names: TABLES.format(any_of(names, "c.table_schema", "c.table_name")))


class Server:
    def __init__(self):
        self.db = duckdb.connect()
        self.db.execute(WORLD)
        self.questions = []

    def ask(self, query):
        self.questions.append(query)
        return self.db.cursor().execute(query).fetchall()

    def run(self, *texts, transactional=False):
        watch = Watch(SqlWarehouse(systems.REDSHIFT, "redshift://dwh", "shop", "raw", CATALOG, self.ask))
        for sql in texts:
            with recorder.paused():
                self.db.execute(sql)
            watch.executed(sql, None, transactional)
        watch.committed()


@pytest.fixture
def server():
    return Server()


def test_one_question_serves_a_whole_text_and_every_connection(server):
    with record("shop") as seen:
        server.run(COPY, f"{COPY} WHERE true")
        server.run("SELECT * FROM dst")
    assert (seen.columns, seen.observation.gaps, len(server.questions)) == (COPIED, [], 1)


def test_the_tables_behind_a_view_are_one_more_question(server):
    with record("shop") as seen:
        server.run("INSERT INTO dst SELECT * FROM recent")
    [definition] = seen.observation.definitions
    assert {table.name for table in definition.inputs} == {"shop.raw.src", "shop.raw.keys"}
    assert (seen.flow, len(server.questions)) == ("raw.recent > raw.dst", 2)


def test_a_changed_table_is_asked_about_again(server):
    with record("shop") as seen:
        server.run("SELECT * FROM dst", "ALTER TABLE dst RENAME COLUMN total TO spent")
        server.run(COPY)
    assert "raw.src.amount > raw.dst.spent" in seen.columns


def test_names_follow_the_search_path(server):
    with record("shop") as seen:
        server.run("SET search_path TO 'other'", "INSERT INTO raw.dst SELECT * FROM src")
    assert seen.columns == {"other.src.code > raw.dst.id", "other.src.price > raw.dst.total"}


def test_what_only_the_tasks_session_can_see_is_taken_from_its_statements(server):
    with record("shop") as seen:
        server.run(
            "BEGIN",
            "CREATE TEMP TABLE staged AS SELECT * FROM src",
            "DROP TABLE dst",
            "CREATE TABLE dst (a int, b int)",
            "INSERT INTO dst SELECT * FROM staged",
            transactional=True,
        )
    assert (seen.columns, seen.observation.gaps) == ({"raw.src.id > raw.dst.a", "raw.src.amount > raw.dst.b"}, [])
    assert len(server.questions) == 1


@pytest.mark.parametrize("trouble", ["silent", "refuses", "hangs"])
def test_a_table_that_is_not_described_is_a_gap_in_that_database(server, trouble, monkeypatch):
    released = threading.Event()
    monkeypatch.setattr(warehouse, "GIVE_UP_SECONDS", 0.1)
    server.ask = {"silent": lambda _: [], "refuses": lambda _: 1 / 0, "hangs": lambda _: released.wait()}[trouble]
    with record("shop") as seen:
        server.run(COPY)
    released.set()
    assert seen.observation.gaps == [(warehouse.UNDESCRIBED, "statement", "redshift", ("redshift://dwh:5439",))]
    assert seen.flow.startswith("raw.src > raw.dst")
