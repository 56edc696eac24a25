"""The real connector against fakesnow. tests/platform/test_warehouses.py runs this file with connector 5 too."""

import contextlib
import uuid

import pandas as pd
import pytest

from tests.support.recording import record

SETUP = """
CREATE TABLE users AS SELECT 1 AS id, 'ann@example.com' AS email;
CREATE VIEW active AS SELECT id, email FROM users;
CREATE TABLE mailing (id int, contact text);
CREATE STAGE landing;
CREATE STAGE lake URL = 's3://lake/in/';
"""
FILL = "INSERT INTO mailing SELECT * FROM users"
FILLED = {"USERS.ID > MAILING.ID", "USERS.EMAIL > MAILING.CONTACT"}


class Shop:
    def __init__(self, server):
        self.server = server
        self.schema = f"S{uuid.uuid4().hex[:8].upper()}"

    def connect(self, **options):
        return self.server.connect(schema=self.schema, **options)

    def record(self):
        self.server.take_log()
        return record(f"SHOP.{self.schema}")

    def run(self, *statements, **options):
        with self.record() as seen, contextlib.closing(self.connect(**options)) as connection:
            for statement in statements:
                connection.cursor().execute(statement)
        return seen


@pytest.fixture
def shop(snowflake, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "users.csv").write_text("1,ann@example.com\n")
    shop = Shop(snowflake)
    with shop.connect() as connection:
        connection.execute_string(SETUP)
    return shop


def is_question(sql):
    return sql.upper().startswith(("SHOW", "DESCRIBE"))


def test_a_star_has_column_lineage_and_the_new_table_a_schema(shop):
    seen = shop.run("CREATE TABLE copied AS SELECT * FROM users")
    assert seen.flow == "USERS > COPIED"
    assert seen.columns == {"USERS.ID > COPIED.ID", "USERS.EMAIL > COPIED.EMAIL"}
    assert [column.name for column in seen.outputs["COPIED"].columns] == ["ID", "EMAIL"]
    assert {dataset.namespace for dataset in seen.observation.outputs} == {"snowflake://acme-dev"}


@pytest.mark.parametrize(
    ("statements", "options"),
    [
        ([FILL], {}),
        (["BEGIN", FILL, "COMMIT"], {}),
        ([FILL, "COMMIT"], {"autocommit": False}),
        (["ALTER SESSION SET AUTOCOMMIT = FALSE", FILL, "CREATE TEMP TABLE t (id int)", "ROLLBACK"], {}),
        (["CREATE TEMP TABLE t AS SELECT * FROM users", "INSERT INTO mailing SELECT * FROM t"], {}),
        (["CREATE TABLE t AS SELECT * FROM users", "INSERT INTO mailing SELECT * FROM t", "DROP TABLE t"], {}),
        (["INSERT INTO IDENTIFIER('mailing') SELECT * FROM users"], {}),
    ],
)
def test_an_insert_by_position_has_column_lineage(shop, statements, options):
    seen = shop.run(*statements, **options)
    assert (seen.flow, seen.columns) == ("USERS > MAILING", FILLED)


@pytest.mark.parametrize(
    ("statements", "options"),
    [
        (["BEGIN", FILL, "ROLLBACK"], {}),
        (["BEGIN", "TRUNCATE TABLE mailing", FILL, "ROLLBACK"], {}),
        ([FILL], {"autocommit": False}),
        (["ALTER SESSION SET AUTOCOMMIT = FALSE", FILL, "ROLLBACK"], {}),
    ],
)
def test_what_is_not_committed_is_not_written(shop, statements, options):
    assert shop.run(*statements, **options).flow == "USERS >"


def test_a_view_that_was_made_elsewhere_leads_to_its_table(shop):
    seen = shop.run("INSERT INTO mailing SELECT * FROM active")
    assert seen.flow == "ACTIVE > MAILING"
    (definition,) = seen.observation.definitions
    assert {(edge.source.name, edge.source_column) for edge in definition.columns} == {
        (f"SHOP.{shop.schema}.USERS", "ID"),
        (f"SHOP.{shop.schema}.USERS", "EMAIL"),
    }


def test_names_follow_use_and_changes_to_tables(shop):
    other = f"{shop.schema}_MART"
    seen = shop.run(
        "SELECT * FROM users",
        "ALTER TABLE users ADD COLUMN age int",
        f"CREATE SCHEMA {other}",
        f"USE SCHEMA {other}",
        f"CREATE TABLE users AS SELECT * FROM {shop.schema}.users",
    )
    assert seen.flow == "USERS > USERS _MART.USERS"
    assert "USERS.AGE > _MART.USERS.AGE" in seen.columns


def test_a_table_that_replaces_itself_keeps_its_columns(shop):
    seen = shop.run("CREATE OR REPLACE TABLE users AS SELECT *, lower(email) AS plain FROM users")
    assert seen.columns == {"USERS.ID > USERS.ID", "USERS.EMAIL > USERS.EMAIL", "USERS.EMAIL > USERS.PLAIN"}
    assert [column.name for column in seen.outputs["USERS"].columns] == ["ID", "EMAIL", "PLAIN"]


def test_each_question_is_asked_once_in_a_task_and_needs_no_login(shop):
    with shop.record():
        for _ in range(2):
            with shop.connect() as connection:
                connection.cursor().execute(FILL)
    log = shop.server.take_log()
    questions = list(filter(is_question, log))
    assert len(questions) == len(set(questions)) == 4
    assert [sql for sql in log if not is_question(sql)] == ["LOGIN", FILL] * 2


def test_no_question_comes_inside_a_transaction(shop):
    shop.run("BEGIN", FILL, "SELECT * FROM active", "COMMIT")
    assert shop.server.take_log()[:5] == ["LOGIN", "BEGIN", FILL, "SELECT * FROM active", "COMMIT"]


def test_the_last_query_id_stays_the_tasks(shop):
    from snowflake.connector import Error

    last, earlier = "SELECT LAST_QUERY_ID() FROM active", "SELECT * FROM TABLE(RESULT_SCAN(LAST_QUERY_ID(-4)))"
    with shop.record(), shop.connect() as connection:
        for sql in ("SELECT 1", "SELECT * FROM users", last, "SELECT * FROM mailing", earlier):
            with contextlib.suppress(Error):  # fakesnow lacks the function, so the log is the judge
                connection.cursor().execute(sql)
    log = shop.server.take_log()
    assert log[log.index(last) - 1] == "SELECT * FROM users"
    at, sent = next((at, sql) for at, sql in enumerate(log) if "RESULT_SCAN" in sql)
    assert log[at + int(sent.rpartition("(")[2].rstrip(")"))] == "SELECT 1"


def test_a_table_that_could_not_be_described_is_a_gap_in_its_account(shop):
    seen = shop.run("BEGIN", "SELECT * FROM active")
    assert set(seen.inputs) == {"ACTIVE"}
    assert [gap.systems for gap in seen.observation.gaps] == [("snowflake://acme-dev",)]


def test_a_failed_statement_writes_nothing_and_keeps_its_error(shop):
    from snowflake.connector import ProgrammingError

    with shop.record() as seen, shop.connect() as connection, pytest.raises(ProgrammingError):
        connection.cursor().execute("INSERT INTO mailing SELECT * FROM missing")
    assert seen.flow == ">"


@pytest.mark.parametrize(("style", "marks"), [("pyformat", "%s, %s"), ("qmark", "?, ?")])
def test_executemany_counts_its_rows(shop, style, marks):
    with shop.record() as seen, shop.connect(paramstyle=style) as connection:
        connection.cursor().executemany(f"INSERT INTO mailing VALUES ({marks})", [(1, "SECRET_A"), (2, "SECRET_B")])
    assert seen.flow == "> MAILING"
    assert seen.outputs["MAILING"].rows == 2
    assert "SECRET" not in str(seen.observation.queries)


def test_a_bound_name_is_a_table(shop):
    with shop.record() as seen, shop.connect() as connection:
        connection.cursor().execute("INSERT INTO IDENTIFIER(%s) SELECT * FROM users WHERE id < %s", ("mailing", 5))
    assert (seen.flow, seen.columns) == ("USERS > MAILING", FILLED)


@pytest.mark.parametrize(
    ("status", "flow"),
    [
        ("SUCCESS", "USERS > MAILING"),
        ("FAILED_WITH_ERROR", ">"),
        ("RUNNING", "> !['started a query whose end was not seen']"),
    ],
)
@pytest.mark.parametrize("is_polled", [True, False])
def test_an_asynchronous_query_counts_once_it_has_succeeded(shop, status, flow, is_polled):
    with shop.record() as seen, shop.connect() as connection:
        cursor = connection.cursor()
        cursor.execute_async(f"{FILL} /* {status} */")
        if is_polled:
            assert connection.get_query_status(cursor.sfqid).name == status
    assert seen.flow == flow


@pytest.mark.parametrize(
    ("prelude", "stage", "options"),
    [
        ("CREATE TEMPORARY STAGE brief", "@brief", ""),
        ("SELECT 1", "@%mailing", ""),
        ("SELECT 1", "@landing", "PURGE = TRUE"),
    ],
)
def test_a_stage_that_keeps_nothing_is_passed_through(shop, tmp_path, prelude, stage, options):
    seen = shop.run(
        prelude,
        f"PUT 'file://{tmp_path}/users.csv' {stage} AUTO_COMPRESS = FALSE",
        f"COPY INTO mailing FROM {stage} {options}",
    )
    assert seen.flow == f"{str(tmp_path)[1:]}/users.csv > MAILING"


def test_a_lasting_stage_links_the_tasks_that_use_it(shop, tmp_path):
    stage, folder = f"@SHOP.{shop.schema}.LANDING", str(tmp_path)[1:]
    (tmp_path / "out").mkdir()
    put = shop.run(f"PUT file://{tmp_path}/users.csv @landing AUTO_COMPRESS = FALSE")
    assert put.flow == f"{folder}/users.csv > {stage}"
    assert put.outputs[stage].lifecycle is None
    assert shop.run(f"COPY INTO mailing FROM @{shop.schema}.landing/users.csv").flow == f"{stage} > MAILING"
    assert shop.run(f"GET @landing file://{tmp_path}/out").flow == f"{stage} > {folder}/out/users.csv"


def test_an_external_stage_leads_to_its_bucket(shop):
    # fakesnow would read the bucket itself, so it is told to do nothing.
    seen = shop.run("COPY INTO mailing FROM @lake/users/ /* SKIPPED */")
    assert seen.flow == "s3:in/users > MAILING"


@pytest.mark.parametrize("options", [{}, {"overwrite": True}])
def test_write_pandas_fills_its_table_from_the_frame(shop, tmp_path, options):
    from snowflake.connector import pandas_tools

    pd.DataFrame({"ID": [1], "CONTACT": ["ann@example.com"]}).to_parquet("people.parquet")
    with shop.record() as seen, shop.connect() as connection:
        assert pandas_tools.write_pandas(connection, pd.read_parquet("people.parquet"), "MAILING", **options)[0]
    source = f"{str(tmp_path)[1:]}/people.parquet"
    assert seen.flow == f"{source} > MAILING"
    assert seen.columns == {f"{source}.ID > MAILING.ID", f"{source}.CONTACT > MAILING.CONTACT"}


def test_a_result_as_a_frame_keeps_its_origin(shop, tmp_path):
    with shop.record() as seen, shop.connect() as connection:
        connection.cursor().execute("SELECT * FROM users").fetch_pandas_all().to_parquet("out.parquet")
    assert f"USERS.EMAIL > {str(tmp_path)[1:]}/out.parquet.EMAIL" in seen.columns
    assert not seen.observation.reasons
