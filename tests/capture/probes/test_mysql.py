import importlib

import pymysql
import pytest

from tests.support.recording import record

COPY = "INSERT INTO dst SELECT * FROM src"


@pytest.fixture
def options(mariadb_database):
    with pymysql.connect(**mariadb_database, autocommit=True) as db:
        db.query("CREATE TABLE src (id INT, amount DECIMAL(9, 2))")
        db.query("INSERT INTO src VALUES (1, 2), (3, 4)")
        db.query("CREATE TABLE dst (id INT, total DOUBLE)")
        db.query(f"CREATE PROCEDURE fill(n INT) BEGIN {COPY}; END")
    return mariadb_database


@pytest.fixture(params=["pymysql", "MySQLdb"])
def driver(request):
    pytest.importorskip(request.param, reason="mysqlclient is built against MariaDB's headers: install libmariadb-dev")
    importlib.import_module(f"{request.param}.cursors")
    return importlib.import_module(request.param)


@pytest.mark.parametrize(
    ("steps", "flow"),
    [
        ([COPY, "commit"], "src > dst"),
        ([COPY, "rollback"], "src >"),
        ([COPY], "src >"),
        (["SET autocommit = 1", COPY], "src > dst"),
        (["SET autocommit = 1", "begin", COPY, "rollback"], "src >"),
        ([COPY, "CREATE TABLE made (id INT)", "rollback"], "src > dst made"),
        (["CREATE TEMPORARY TABLE t AS SELECT * FROM src", "INSERT INTO dst SELECT * FROM t", "commit"], "src > dst"),
        (["CREATE TABLE n AS SELECT * FROM src", "RENAME TABLE dst TO o, n TO dst", "DROP TABLE o"], "src > dst"),
        (["CALL fill(1)", "commit"], "src > dst"),
        (["SELECT * FROM information_schema.tables", "SHOW TABLES", "SELECT * FROM mysql.user"], ">"),
    ],
)
def test_what_takes_effect(driver, options, steps, flow):
    with record(options["database"]) as seen, driver.connect(**options) as db:
        for step in steps:
            getattr(db, step)() if step.islower() else db.cursor().execute(step)
    assert seen.flow == flow


def test_cursors_names_and_the_session_state(driver, options):
    address = {key: value for key, value in options.items() if key != "database"}
    with record(options["database"]) as seen, driver.connect(**address) as db:
        db.select_db(options["database"])
        cursor = db.cursor(driver.cursors.DictCursor)
        cursor.execute(COPY)
        cursor.execute("SELECT ROW_COUNT() AS changed")
        assert cursor.fetchone() == {"changed": 2}
        streaming = db.cursor(driver.cursors.SSCursor)
        streaming.execute("SELECT id FROM src WHERE id > %s", [0])
        cursor.executemany("INSERT INTO dst (id) VALUES (%s)", streaming.fetchall())
        db.commit()
    assert (seen.flow, seen.columns) == ("src > dst", {"src.id > dst.id", "src.amount > dst.total"})
    assert seen.outputs["dst"].rows == 4
    assert {name.namespace for name in seen.observation.inputs} == {f"mysql://127.0.0.1:{options['port']}"}


@pytest.mark.parametrize(
    "body",
    [
        "INSERT INTO audit VALUES (NEW.id)",
        "BEGIN SET NEW.total = 0; IF NEW.id > 0 THEN INSERT INTO audit VALUES (NEW.id); END IF; END",
    ],
)
def test_a_trigger_is_followed(driver, options, body):
    with pymysql.connect(**options) as db:
        db.query("CREATE TABLE audit (id INT)")
        db.query(f"CREATE TRIGGER noted BEFORE INSERT ON dst FOR EACH ROW {body}")
    with record(options["database"]) as seen, driver.connect(**options) as db:
        db.cursor().execute(COPY)
        db.commit()
    assert (seen.flow, seen.outputs["dst"].rows) == ("dst src > audit dst", 2)
