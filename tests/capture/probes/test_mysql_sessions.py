"""What MySQL does depends on the session's mode and database, the user's privileges and each table's engine."""

import pymysql
import pytest

from contrail.capture.databases import mysql as catalog
from contrail.capture.databases import mysql_keys
from contrail.capture.databases.triggers import HIDDEN_TRIGGERS
from contrail.capture.databases.watch import FAILED_WITHOUT_ROLLBACK
from tests.support.recording import record

COPY = "INSERT INTO dst (id) SELECT id FROM src"
QUOTED = 'INSERT INTO dst (id) SELECT "id" FROM src'


@pytest.fixture
def work(mariadb_database):
    """Runs `before` unrecorded, and then records `steps`. `{db}` is the test's database, and `{db}_2` another."""
    name = mariadb_database["database"]
    world = ["CREATE TABLE src (id INT PRIMARY KEY)", "INSERT INTO src VALUES (1), (2)", "CREATE TABLE dst (id TEXT)"]

    def run(before, steps, **options):
        with pymysql.connect(**mariadb_database, autocommit=True) as db:
            for sql in (*world, "CREATE DATABASE {db}_2", *before):
                db.query(sql.format(db=name))
        options = {key: value.format(db=name) for key, value in options.items()}
        with record(name) as seen, pymysql.connect(**mariadb_database | options) as db:
            for sql in steps:
                if sql.startswith("!"):
                    with pytest.raises(pymysql.Error):
                        db.query(sql[1:])
                else:
                    db.cursor().execute(sql.format(db=name))
        return seen

    return run


@pytest.mark.parametrize(
    ("steps", "options", "is_a_name"),
    [
        ([], {}, False),
        ([], {"sql_mode": "ANSI"}, True),
        ([], {"init_command": "SET SESSION sql_mode = 'ANSI_QUOTES'"}, True),
        (["SET @a = 1, @@sql_mode = CONCAT(@@sql_mode, ',ANSI_QUOTES')"], {}, True),
        (['SET sql_mode = "ANSI_QUOTES"', QUOTED, "ROLLBACK", "SET sql_mode = 'TRADITIONAL'"], {}, False),
    ],
)
def test_double_quotes_hold_a_name_only_under_ansi_quotes(work, steps, options, is_a_name):
    seen = work([], [*steps, QUOTED, "COMMIT"], **options)
    assert (seen.flow, seen.columns) == ("src > dst", {"src.id > dst.id"} if is_a_name else set())


def test_a_mode_that_is_not_known_is_a_gap_only_with_double_quotes(work):
    seen = work([], ["SET @old = 'ANSI'", "SET sql_mode = @old", "SELECT '\"'", QUOTED])
    assert seen.observation.reasons == ["used double quotes under an sql_mode that is not known"]


PARENT_AND_CHILD = "(id INT, FOREIGN KEY (id) REFERENCES {db}.src (id) ON DELETE CASCADE ON UPDATE CASCADE)"


@pytest.mark.parametrize(
    ("before", "steps", "flow"),
    [
        (["ALTER TABLE dst ENGINE = MyISAM"], [COPY, COPY, "ROLLBACK"], "src > dst"),
        (
            ["CREATE TABLE kept (id INT UNIQUE) ENGINE = MyISAM"],
            ["!INSERT INTO kept VALUES (1), (1)"],
            f"> !{[FAILED_WITHOUT_ROLLBACK]}",
        ),
        ([], ["!INSERT INTO src VALUES (3), (3)"], ">"),
        (["CREATE TABLE {db}_2.src (id INT)"], ["USE {db}_2", "SELECT * FROM src"], "_2.src >"),
        (
            ["CREATE FUNCTION newest() RETURNS INT BEGIN RETURN (SELECT max(id) FROM src); END"],
            ["INSERT INTO dst VALUES (newest())", "COMMIT"],
            "src > dst",
        ),
        (
            [
                "CREATE TABLE {db}_2.t (id INT)",
                "CREATE TABLE {db}_2.dst (id INT)",
                "CREATE TRIGGER {db}_2.noted AFTER INSERT ON {db}_2.t FOR EACH ROW INSERT INTO dst VALUES (1)",
            ],
            ["INSERT INTO {db}_2.t VALUES (1)", "SELECT * FROM src", "COMMIT"],
            "src > _2.dst _2.t",
        ),
        (
            [
                "CREATE TABLE {db}_2.dst (id INT)",
                "CREATE PROCEDURE {db}_2.fill() INSERT INTO dst VALUES (1)",
            ],
            ["CALL {db}_2.fill()", "SELECT * FROM src", "COMMIT"],
            "src > _2.dst",
        ),
        (
            [
                "CREATE TABLE {db}_2.src (id INT)",
                "CREATE FUNCTION {db}_2.newest() RETURNS INT RETURN (SELECT max(id) FROM src)",
            ],
            ["INSERT INTO dst VALUES ({db}_2.newest())", "COMMIT"],
            "_2.src > dst",
        ),
        (["CREATE TABLE {db}_2.child " + PARENT_AND_CHILD], ["DELETE FROM src", "COMMIT"], "> _2.child src"),
        (
            ["CREATE TABLE child " + PARENT_AND_CHILD, "CREATE PROCEDURE shift() UPDATE src SET id = 9 WHERE id = 1"],
            ["CALL shift()", "COMMIT"],
            "> child src",
        ),
        (
            ["CREATE TABLE part (id INT) ENGINE = MyISAM", "CREATE TABLE whole (id INT) ENGINE = MERGE UNION = (part)"],
            ["SELECT * FROM whole"],
            "whole > !['used a table whose engine keeps its rows elsewhere']",
        ),
    ],
)
def test_engines_routines_and_other_databases(work, before, steps, flow):
    assert work(before, steps).flow == flow


def test_too_many_tables_to_search_for_keys_is_a_gap(work, monkeypatch):
    monkeypatch.setattr(mysql_keys, "MAX_SEARCHED_TABLES", -1)
    seen = work([], ["DELETE FROM src", "COMMIT"])
    assert seen.flow == "> src !['changed rows that a key in another database may refer to']"


@pytest.mark.parametrize(
    ("lists_every_trigger", "privileges", "table", "is_gap"),
    [
        (True, "INSERT", "dst", True),
        (True, "INSERT", "src", False),
        (False, "INSERT", "src", True),  # as on MySQL, which does not tell whether there is one
        (False, "INSERT, TRIGGER", "src", False),
    ],
)
def test_triggers_that_the_user_may_not_read(work, monkeypatch, lists_every_trigger, privileges, table, is_gap):
    if not lists_every_trigger:
        monkeypatch.setattr(catalog, "_LISTS_EVERY_TRIGGER", (99,))
    before = [
        "CREATE TRIGGER noted AFTER INSERT ON dst FOR EACH ROW DELETE FROM src",
        "CREATE USER {db}@localhost, {db}@'127.0.0.1'",
        f"GRANT {privileges} ON {{db}}.* TO {{db}}@localhost, {{db}}@'127.0.0.1'",
    ]
    seen = work(before, [f"INSERT INTO {table} VALUES (7)", "COMMIT"], user="{db}")
    assert (list(seen.outputs), seen.observation.reasons) == ([table], [HIDDEN_TRIGGERS] if is_gap else [])
