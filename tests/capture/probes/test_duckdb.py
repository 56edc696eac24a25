import os
import tempfile
import weakref

import duckdb
import pandas as pd
import pytest

from contrail.capture import probes
from tests.support.recording import record

COPY = "INSERT INTO mart.dst SELECT * FROM src"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame({"id": [1, 3], "amount": [2.0, 4.0]})
    frame.to_parquet("in.parquet")
    frame.to_csv("in.csv", index=False)
    with duckdb.connect("wh.duckdb") as db:
        db.execute(
            "CREATE TABLE src AS FROM frame; CREATE SCHEMA mart; CREATE TABLE mart.dst (id INT UNIQUE, total DOUBLE)"
        )
    return tmp_path


@pytest.mark.parametrize(
    ("steps", "flow"),
    [
        ([COPY], "wh.main.src > wh.mart.dst"),
        (["begin", COPY, "rollback"], "wh.main.src >"),
        (["BEGIN", COPY, "commit"], "wh.main.src > wh.mart.dst"),
        (
            ["BEGIN", "CREATE TABLE a AS FROM src", "CREATE TABLE b AS FROM a", "DROP TABLE a", "COMMIT"],
            "wh.main.src > wh.main.b",
        ),
        (["USE wh.mart", "INSERT INTO dst FROM 'in.csv'"], "in.csv > wh.mart.dst"),
        (["INSERT INTO mart.dst FROM query('FROM src')"], "wh.main.src > wh.mart.dst"),
        (["FROM query_table('src') src", "FROM query_table('mart.dst') src"], "wh.main.src wh.mart.dst >"),
        (["USE mart", "INSERT INTO dst FROM src"], "wh.main.src > wh.mart.dst"),
        (["CREATE TABLE mart.src (id INT)", "SET schema = 'mart'", "FROM src, dst"], "wh.mart.dst > wh.mart.src"),
        (["FROM parquet_metadata('in.parquet')"], """> !["read a file's metadata"]"""),
        (["CREATE TEMP TABLE t AS FROM 'in.parquet'", "COPY t TO 'out.csv'"], "in.parquet > out.csv"),
        (["COPY src TO 'out' (FORMAT parquet, PARTITION_BY (id))"], "wh.main.src > out"),
        (["ATTACH 'other.duckdb' AS o", "CREATE TABLE o.made AS FROM src"], "wh.main.src > other.main.made"),
        (["SELECT * FROM duckdb_tables()", "SELECT * FROM information_schema.tables", "SELECT * FROM range(3)"], ">"),
    ],
)
def test_what_takes_effect(folder, steps, flow):
    with record(folder) as seen, duckdb.connect("wh.duckdb") as db:
        for step in steps:
            getattr(db, step)() if step.islower() else db.execute(step)
    assert seen.flow == flow


def test_the_result_waits_while_the_catalog_is_read(folder):
    with record(folder) as seen, duckdb.connect("wh.duckdb") as db:
        db.cursor().execute(COPY)
        assert db.execute("SELECT id FROM src ORDER BY id").fetchall() == [(1,), (3,)]
    assert seen.columns == {"wh.main.src.id > wh.mart.dst.id", "wh.main.src.amount > wh.mart.dst.total"}
    assert {name.namespace for name in seen.observation.inputs} == {f"duckdb://{folder}/wh.duckdb"}


def test_module_functions_and_paths_as_parameters(folder):
    with record(folder) as seen:
        duckdb.execute(
            "CREATE OR REPLACE TABLE scratch AS SELECT * FROM read_parquet(?) WHERE id > ?", ["in.parquet", 0]
        )
        duckdb.sql("COPY (SELECT id FROM scratch) TO 'out.parquet'")
    assert (seen.flow, seen.columns) == ("in.parquet > out.parquet", {"in.parquet.id > out.parquet.id"})


def test_local_and_registered_frames_are_found_and_are_no_datasets(folder):
    with record(folder) as seen, duckdb.connect("wh.duckdb") as db:
        orders = pd.read_csv("in.csv")
        db.register("known", orders)
        db.execute("CREATE TABLE a AS SELECT id FROM orders")
        db.execute("CREATE TABLE b AS SELECT amount AS total FROM known")
    assert seen.flow == "in.csv > wh.main.a wh.main.b"
    assert seen.columns == {"in.csv.id > wh.main.a.id", "in.csv.amount > wh.main.b.total"}


def test_a_deleted_frame_is_freed_at_once(folder):
    with record(folder):
        frame, kept = pd.DataFrame({"id": [1]}), None
        alive = weakref.ref(frame)
        duckdb.sql("SELECT 1")
        del frame
        assert alive() is None
        kept = locals()
        duckdb.sql("SELECT 1")
        assert "alive" in kept


def test_relations(folder):
    with record(folder) as seen, duckdb.connect("wh.duckdb") as db, duckdb.connect() as elsewhere:
        doubled = db.table("src").filter("id > 0").project("id, amount * 2 AS total")
        elsewhere.read_parquet("in.parquet").project("id").write_parquet("out.parquet")
        doubled.insert_into("mart.dst")
        db.sql("SELECT id FROM src").create("ids")
        db.from_df(pd.DataFrame({"other": [1]})).create("plain")
    assert seen.flow == "in.parquet wh.main.src > out.parquet wh.main.ids wh.main.plain wh.mart.dst"
    assert seen.columns == {
        "in.parquet.id > out.parquet.id",
        "wh.main.src.id > wh.mart.dst.id",
        "wh.main.src.amount > wh.mart.dst.total",
        "wh.main.src.id > wh.main.ids.id",
    }


def test_errors_pass_unchanged_and_an_aborted_transaction_writes_nothing(folder):
    with record(folder) as seen, duckdb.connect("wh.duckdb") as db:
        with pytest.raises(duckdb.CatalogException, match="nowhere"):
            db.sql("FROM nowhere")
        db.begin()
        db.execute(COPY)
        with pytest.raises(duckdb.ConstraintException):
            db.execute(COPY)
        db.commit()
    assert seen.flow == "wh.main.src >"


def test_an_appended_frame_fills_every_column(folder):
    with record(folder) as seen, duckdb.connect("wh.duckdb") as db:
        db.append("src", pd.read_csv("in.csv"))
    assert seen.columns == {"in.csv.id > wh.main.src.id", "in.csv.amount > wh.main.src.amount"}


def test_tables_share_the_fate_of_their_file(folder):
    with record(folder) as seen, tempfile.TemporaryDirectory() as scratch:
        with duckdb.connect(f"{scratch}/work.duckdb") as db:
            db.execute("CREATE TABLE t AS SELECT id FROM 'in.parquet'; COPY t TO 'out.csv'")
        with duckdb.connect("next.duckdb") as db:
            db.execute("CREATE TABLE t AS SELECT id FROM 'in.parquet'")
        os.replace("next.duckdb", "live.duckdb")
    assert seen.flow == "in.parquet > live.main.t out.csv"
    assert seen.columns == {"in.parquet.id > live.main.t.id", "in.parquet.id > out.csv.id"}


def test_rows_are_counted_and_the_result_is_left_to_the_user(folder):
    with record(folder) as seen, duckdb.connect("wh.duckdb") as db:
        assert db.execute(COPY).fetchall() == [(2,)]
        db.executemany("INSERT INTO mart.dst VALUES (?, 0)", [[5], [6], [7]])
        db.execute("COPY src TO 'out.csv'")
        db.sql("CREATE TABLE uncounted AS FROM src LIMIT 1")
    rows = {name: access.rows for name, access in seen.outputs.items()}
    assert rows == {"wh.mart.dst": 5, "out.csv": 2, "wh.main.uncounted": None}


def test_a_registered_frame_hides_a_table_until_it_is_unregistered(folder):
    with record(folder) as seen, duckdb.connect("wh.duckdb") as db:
        db.register(view_name="src", python_object=pd.read_csv("in.csv"))
        db.execute("CREATE TABLE a AS SELECT id FROM src")
        duckdb.unregister("src", connection=db)
        db.execute("CREATE TABLE b AS SELECT id FROM src")
    assert seen.columns == {"in.csv.id > wh.main.a.id", "wh.main.src.id > wh.main.b.id"}


@pytest.mark.parametrize(("kind", "user_of"), [("TABLE", lambda db: db.cursor()), ("TEMP TABLE", lambda db: db)])
def test_two_databases_in_memory_stay_apart(folder, kind, user_of):
    with record(folder) as seen, duckdb.connect() as first, duckdb.connect() as second:
        first.execute(f"CREATE {kind} t AS SELECT id FROM 'in.csv'")
        second.execute(f"CREATE {kind} t AS SELECT id FROM 'in.parquet'")
        user_of(first).execute("COPY t TO 'a.csv'")
        user_of(second).execute("COPY t TO 'b.csv'")
    assert seen.columns == {"in.csv.id > a.csv.id", "in.parquet.id > b.csv.id"}


@pytest.mark.parametrize(
    "write",
    [
        lambda db: db.execute("CREATE TABLE out AS PIVOT people ON name USING count(*)"),
        lambda db: db.execute("CREATE TABLE out AS PIVOT people ON name IN ('Ann') USING count(*)"),
        lambda db: db.sql("PIVOT people ON name USING count(*)").df().to_csv("out"),
        lambda db: db.execute("CREATE TABLE out AS SELECT id, name::ENUM('Ann') AS name FROM people"),
    ],
)
def test_cells_reach_no_label_and_no_type(folder, write):
    with duckdb.connect("wh.duckdb") as db:
        db.execute("CREATE TABLE people AS SELECT 1 AS id, 'Ann' AS name")
    with record(folder) as seen, duckdb.connect("wh.duckdb") as db:
        write(db)
    (output,) = seen.outputs.values()
    assert output.columns[0].name == "id" and "ann" not in repr((output, seen.columns)).lower()


FRAME = pd.DataFrame({"id": [7]})
IDS = "id IN (SELECT id FROM src)"


@pytest.mark.parametrize(
    ("use", "flow"),
    [
        (lambda db: db.table("src").query("v", "INSERT INTO mart.dst FROM v"), "wh.main.src > wh.mart.dst"),
        (lambda db: db.table("src").query("v", "FROM v").to_csv("out.csv"), "wh.main.src > out.csv"),
        (lambda db: db.table("mart.dst").filter(IDS).fetchall(), "wh.main.src wh.mart.dst >"),
        (lambda db: duckdb.query_df(FRAME, "v", "FROM v, src", connection=db).fetchall(), "wh.main.src >"),
        (lambda db: duckdb.filter(FRAME, IDS, connection=db).fetchall(), "wh.main.src >"),
        (lambda db: duckdb.project(FRAME, "id, 1", connection=db).insert_into("mart.dst"), "> wh.mart.dst"),
        (lambda db: duckdb.write_csv(FRAME, "out.csv"), "> out.csv"),
        (lambda db: db.table("src").materialize().count("*").fetchall(), "wh.main.src >"),
        (
            lambda db: db.table("mart.dst").update({"id": duckdb.SQLExpression("(SELECT max(id) FROM src)")}),
            "wh.main.src wh.mart.dst > wh.mart.dst",
        ),
    ],
)
def test_sql_inside_a_relations_arguments(folder, use, flow):
    with record(folder) as seen, duckdb.connect("wh.duckdb") as db:
        use(db)
    assert seen.flow == flow


@pytest.mark.parametrize(
    ("use", "flow"),
    [
        (lambda db, orders: orders.fetchall(), "in.csv >"),
        (lambda db, orders: len(orders), "in.csv >"),
        (lambda db, orders: db.execute("INSERT INTO dst FROM orders"), "in.csv > wh.mart.dst"),
        (lambda db, orders: db.execute("INSERT INTO dst (id) FROM known"), "> wh.mart.dst"),
        (lambda db, orders: db.execute("INSERT INTO dst FROM recent"), "wh.main.src > wh.mart.dst"),
    ],
)
def test_what_was_set_up_before_the_task_counts_when_it_is_used(folder, use, flow):
    probes.install()
    with duckdb.connect("wh.duckdb") as db:
        db.register("known", FRAME)
        if "src" in flow:
            db.execute("CREATE TEMP VIEW recent AS FROM src")
        db.execute("USE wh.mart")
        orders = db.read_csv("in.csv")
        with record(folder) as seen:
            use(db, orders)
    assert seen.flow == flow


@pytest.mark.parametrize("query", ["FROM all_rows()", "SELECT newest(), 1"])
def test_a_macro_is_followed(folder, query):
    with duckdb.connect("wh.duckdb") as db:
        db.execute("CREATE MACRO all_rows() AS TABLE FROM src; CREATE MACRO newest() AS (SELECT max(id) FROM src)")
    with record(folder) as seen, duckdb.connect("wh.duckdb") as db:
        db.execute(f"INSERT INTO mart.dst {query}")
    assert seen.flow == "wh.main.src > wh.mart.dst"
