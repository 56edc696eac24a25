import importlib

import pymysql
import pytest

from contrail.capture import probes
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
    for module in ("connections", "cursors"):
        importlib.import_module(f"{request.param}.{module}")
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
        (["LOCK TABLES src READ, dst WRITE", COPY, "UNLOCK TABLES"], "src > dst"),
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


@pytest.mark.parametrize(
    ("steps", "outputs"),
    [
        (["DELETE FROM parent"], "child grandchild parent"),
        (["DELETE p FROM parent p JOIN src USING (id)"], "child grandchild parent"),
        (["REPLACE INTO parent VALUES (1, 'a')"], "child grandchild parent"),
        (["CALL purge_all()"], "child grandchild parent"),
        (["UPDATE parent p SET p.`id` = 2"], "child parent"),
        (["UPDATE parent SET name = 'a' WHERE id = 2"], "parent"),
        (["INSERT INTO parent VALUES (1, 'a') ON DUPLICATE KEY UPDATE name = 'a'"], "parent"),
        (["SET FOREIGN_KEY_CHECKS = 0", "DELETE FROM parent"], "parent"),
    ],
)
def test_cascading_keys_are_followed_and_fire_no_trigger(driver, options, steps, outputs):
    with pymysql.connect(**options) as db:
        db.query("CREATE TABLE parent (id INT PRIMARY KEY, name TEXT)")
        db.query("CREATE TABLE child (id INT PRIMARY KEY, p INT)")
        db.query("ALTER TABLE child ADD FOREIGN KEY (p) REFERENCES parent (id) ON DELETE CASCADE ON UPDATE CASCADE")
        db.query("CREATE TABLE grandchild (c INT, FOREIGN KEY (c) REFERENCES child (id) ON DELETE SET NULL)")
        db.query("CREATE TABLE bystander (p INT, FOREIGN KEY (p) REFERENCES parent (id))")
        db.query("CREATE TRIGGER noted AFTER DELETE ON child FOR EACH ROW INSERT INTO dst (id) VALUES (1)")
        db.query("CREATE PROCEDURE purge_all() BEGIN DELETE FROM parent; END")
    with record(options["database"]) as seen, driver.connect(**options, autocommit=True) as db:
        for step in steps:
            db.cursor().execute(step)
    assert (" ".join(sorted(seen.outputs)), seen.observation.reasons) == (outputs, [])


def test_an_enums_values_are_not_its_type(options):
    with record(options["database"]) as seen, pymysql.connect(**options) as db:
        db.query("CREATE TABLE kinds (one ENUM('ann', 'bo'), many SET('ann', 'bo'))")
    assert seen.outputs["kinds"].columns == (("one", "enum"), ("many", "set"))


def test_a_new_session_does_not_commit_the_last_ones_writes(options):
    with record(options["database"]) as seen:
        db = pymysql.connect(**options)
        db.query(COPY)
        db.close()
        db.connect()
        with db:
            db.commit()
    assert seen.flow == "src >"


def test_a_script_that_fails_in_a_later_statement_is_a_gap(driver, options):
    several = {"client_flag": pymysql.constants.CLIENT.MULTI_STATEMENTS}
    with record(options["database"]) as seen, driver.connect(**options, **several) as db:
        cursor = db.cursor()
        cursor.execute("SELECT 1; INSERT INTO dst (nothing) VALUES (1)")
        with pytest.raises(driver.OperationalError):
            cursor.nextset()
    assert seen.observation.reasons == ["a SQL script failed part of the way through"]


def test_what_is_made_by_calling_a_class_is_seen(driver, options):
    class Own(driver.connections.Connection):
        pass

    with record(options["database"]) as seen, Own(**options) as db:
        driver.cursors.DictCursor(db).execute(COPY)
        db.commit()
    assert (seen.flow, seen.outputs["dst"].rows) == ("src > dst", 2)


def test_a_database_that_was_chosen_before_the_task(driver, options, mariadb):
    probes.install()
    with driver.connect(**mariadb) as db:
        db.query(f"USE {options['database']}")
        with record(options["database"]) as seen:
            db.query(COPY)
            db.commit()
    assert (seen.flow, seen.columns) == ("src > dst", {"src.id > dst.id", "src.amount > dst.total"})


def test_mysqlclients_native_connection_is_a_gap(options):
    native = pytest.importorskip("MySQLdb._mysql")
    with record() as seen:
        native.connect(**options).query(COPY)
    assert seen.observation.gaps == [("used mysqlclient's native connection", "connection", "MySQLdb", ("mysql://",))]
