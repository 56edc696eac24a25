import pytest

from contrail.sql import ColumnChange, FileRef, ResultColumn, ResultSource, Session, TableInfo, TableName


def name(text):
    return TableName(tuple(text.split(".")))


class Database:
    def __init__(self, tables=(), files=(), routines=()):
        self.tables, self.files, self.routines = dict(tables), dict(files), dict(routines)

    def table(self, table):
        columns = self.tables.get(table.parts[-1])
        return TableInfo(name(f"db.public.{table.parts[-1]}"), columns) if columns else None

    def file(self, ref):
        return self.files.get(ref.location)

    def routine(self, routine):
        return self.routines.get(routine.parts[-1])


def one(sql, dialect="postgres", **options):
    [statement] = Session(dialect, **options).read(sql)
    return statement


@pytest.mark.parametrize(
    ("dialect", "sql", "kind", "savepoint"),
    [
        ("postgres", "SELECT 1", "data", None),
        ("postgres", "CREATE TABLE t (a int)", "ddl", None),
        ("postgres", "BEGIN ISOLATION LEVEL SERIALIZABLE", "begin", None),
        ("mysql", "START TRANSACTION", "begin", None),
        ("postgres", "END", "commit", None),
        ("postgres", "ABORT", "rollback", None),
        ("postgres", 'SAVEPOINT "_pg3_1"', "savepoint", "_pg3_1"),
        ("sqlite", "ROLLBACK TRANSACTION TO SAVEPOINT A", "rollback_to", "a"),
        ("postgres", "RELEASE a", "release", "a"),
        ("tsql", "SAVE TRAN a", "savepoint", "a"),
        ("postgres", "CALL p()", "call", None),
        ("postgres", "SET TIME ZONE 'UTC'", "set", None),
        ("duckdb", "ATTACH 'x.db'", "set", None),
        ("postgres", "EXPLAIN DELETE FROM t", "other", None),
        ("postgres", "GRANT SELECT ON t TO r", "other", None),
        ("postgres", "SELEKT 1", "unknown", None),
    ],
)
def test_kinds(dialect, sql, kind, savepoint):
    statement = one(sql, dialect)
    assert (statement.kind, statement.savepoint) == (kind, savepoint)


@pytest.mark.parametrize(
    ("sql", "lifecycle"),
    [
        ("CREATE TABLE t (a int)", "CREATE"),
        ("SELECT 1 AS a INTO t", "CREATE"),
        ("CREATE TABLE IF NOT EXISTS t (a int)", None),
        ("CREATE OR REPLACE TABLE t AS SELECT 1 AS a", "OVERWRITE"),
        ("INSERT OVERWRITE t SELECT 1", "OVERWRITE"),
        ("INSERT OVERWRITE t PARTITION (d = 1) SELECT 1", None),
        ("ALTER TABLE t ADD COLUMN b int", "ALTER"),
        ("TRUNCATE t", "TRUNCATE"),
        ("DROP TABLE t", "DROP"),
    ],
)
def test_lifecycle(sql, lifecycle):
    step = one(sql, "duckdb").step
    assert (step.writes, step.lifecycle.get(name("t"))) == ({name("t")}, lifecycle)


@pytest.mark.parametrize(
    ("sql", "is_read"),
    [
        ("UPDATE t SET a = 1 WHERE id = 2", False),
        ("UPDATE t SET a = (SELECT v FROM s WHERE s.id = t.id)", False),
        ("DELETE FROM t WHERE id = 2", False),
        ("INSERT INTO t (a) VALUES (1) RETURNING id", False),
        ("MERGE INTO t USING s ON t.id = s.id WHEN MATCHED THEN UPDATE SET a = s.a", False),
        ("UPDATE t SET a = a + 1", True),
        ("DELETE FROM t WHERE id < (SELECT max(id) FROM t)", True),
    ],
)
def test_a_target_is_read_only_where_it_feeds_itself(sql, is_read):
    assert (name("t") in one(sql).step.reads) is is_read


def test_a_temporary_table_is_not_passed_through():
    session = Session("postgres")
    session.read("CREATE TEMP TABLE w AS SELECT a FROM s")
    [statement] = session.read("CREATE TABLE t AS SELECT * FROM w")

    assert (statement.step.reads, statement.step.temporary) == ({name("w")}, {name("w")})
    assert statement.written_columns == {name("t"): ["a"]}


def test_the_result_of_a_select():
    statement = one('SELECT a AS "A", count(b), my.score(1) AS n, lower(now()), pg_sleep(1) FROM s')

    assert statement.result[:3] == [
        ResultColumn("A", frozenset([ResultSource(name("s"), "a", "DIRECT", "IDENTITY", False)])),
        ResultColumn("count", frozenset([ResultSource(name("s"), "b", "DIRECT", "AGGREGATION", True)])),
        ResultColumn("n", frozenset()),
    ]
    assert (statement.functions, statement.step.writes) == ({"my.score"}, set())


@pytest.mark.parametrize("sql", ["COPY t (a, b) FROM STDIN", "INSERT INTO t (a, b) VALUES %s"])
def test_written_columns_without_a_source(sql):
    statement = one(sql)
    assert (statement.written_columns, statement.step.reads) == ({name("t"): ["a", "b"]}, set())


def test_copy_to_stdout_gives_its_columns():
    assert [column.name for column in one("COPY t (a, b) TO STDOUT").result] == ["a", "b"]


def test_a_catalog_gives_names_and_columns():
    catalog = Database({"t": ("x", "y")}, {"In.parquet": ("a", "b")})
    step = one("INSERT INTO t SELECT * FROM 'In.parquet'", "duckdb", catalog=catalog, executed=True).step

    assert {(edge.source, edge.source_column, edge.target, edge.target_column) for edge in step.columns} == {
        (FileRef("In.parquet"), "a", name("db.public.t"), "x"),
        (FileRef("In.parquet"), "b", name("db.public.t"), "y"),
    }


def test_a_dropped_table_keeps_the_name_that_the_catalog_gave():
    catalog = Database({"t": ("a",)})
    session = Session("postgres", catalog, executed=True)
    session.read("CREATE TABLE t (a int)")
    catalog.tables.clear()

    assert session.read("DROP TABLE t")[0].step.lifecycle == {name("db.public.t"): "DROP"}


class Shadowed(Database):
    """A database in which a temporary table `s` hides a lasting one."""

    def table(self, table):
        if table.parts == ("s",):
            return TableInfo(name("db.pg_temp.s"), ("a",), temporary=True)
        return TableInfo(name(f"db.{table}"), ("a", "b")) if str(table) in self.tables else None


@pytest.mark.parametrize("sql", ["CREATE TEMP TABLE s AS SELECT a FROM s", "SELECT a INTO TEMP s FROM s"])
@pytest.mark.parametrize(("path", "lasting"), [("DEFAULT", "public.s"), ("mart, raw", "raw.s")])
def test_a_new_temporary_table_is_filled_from_the_table_that_it_hides(sql, path, lasting):
    session = Session("postgres", Shadowed({lasting: ()}), executed=True)
    session.read(f"SET search_path TO {path}")
    [statement] = session.read(sql)

    assert (statement.step.reads, statement.step.writes) == ({name(f"db.{lasting}")}, {name("db.pg_temp.s")})
    assert session.read("SELECT a FROM s")[0].step.reads == {name("db.pg_temp.s")}


def test_a_data_frame_may_fill_a_temporary_table_of_its_own_name():
    catalog = Database()
    catalog.table = lambda _: TableInfo(name("python.main.df"), ("a",), temporary=True)
    statement = one("CREATE TEMP TABLE df AS SELECT * FROM df", "duckdb", catalog=catalog, executed=True)

    assert statement.step.reads == {name("python.main.df")}


def test_a_hidden_table_that_cannot_be_found_is_reported():
    statement = one("CREATE TEMP TABLE s AS SELECT a FROM s", catalog=Shadowed(), executed=True)

    assert statement.step.reads == set()
    assert [item.reason for item in statement.unresolved] == ["the table that the temporary table s hides is not known"]


def procedure(called, body):
    return f"CREATE PROCEDURE {called}() LANGUAGE plpgsql AS $$\nBEGIN\n{body}; COMMIT; END $$"


def test_defining_a_procedure_runs_nothing():
    assert one(procedure("p", "DELETE FROM t"), executed=True).step.writes == set()


def test_a_call_reads_the_bodies_that_the_catalog_gives():
    catalog = Database(routines={"p": procedure("p", "CALL q()"), "q": procedure("q", "DELETE FROM t; CALL p()")})
    call, *body = Session("postgres", catalog, executed=True).read("CALL p()")

    assert (call.kind, call.nested) == ("call", False)
    assert {(statement.nested, statement.line) for statement in body} == {(True, 1)}
    assert [statement.step.writes for statement in body if statement.step.writes] == [{name("t")}]
    assert "commit" not in {statement.kind for statement in body}


def test_column_changes():
    sql = "ALTER TABLE t ADD a int, DROP COLUMN b, RENAME COLUMN c TO d, ALTER COLUMN e TYPE text, ADD UNIQUE (a)"

    assert one(sql).column_changes == [
        ColumnChange(name("t"), "add", "a"),
        ColumnChange(name("t"), "drop", "b"),
        ColumnChange(name("t"), "rename", "c", "d"),
        ColumnChange(name("t"), "retype", "e"),
    ]


def test_cte_depth_is_the_longest_chain():
    assert one("WITH a AS (SELECT 1), b AS (TABLE a), c AS (SELECT 2), d AS (TABLE b) TABLE d").cte_depth == 3
