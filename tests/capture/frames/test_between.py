"""Frames and rows on their way between libraries, databases and processes. The labels are model-labelled."""

import io
import multiprocessing
import sqlite3
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from operator import methodcaller
from pathlib import Path

import deltalake
import duckdb
import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest
import sqlalchemy

from contrail.capture import recorder, reports
from contrail.capture.frames import inspection, loads
from contrail.model.lineage import FileId
from tests.support.frames import escaped, lineage, traced

TOTALS = "id: o.id; total: o.price o.qty | o.status"


def by_variable(o):
    return duckdb.sql("SELECT id, price * qty AS total FROM o WHERE status = 'paid'").df()


def by_connection(o):
    return duckdb.connect().execute("SELECT id, price * qty AS total FROM o WHERE status = 'paid'").df()


def by_registering(frame):
    connection = duckdb.connect()
    connection.register("orders", frame)
    return connection.execute("SELECT id, price * qty AS total FROM orders WHERE status = 'paid'").df()


def by_methods(o):
    paid = duckdb.sql("SELECT * FROM o").filter("status = 'paid'")
    o = pd.read_parquet("c")  # noqa: F841  The relation keeps the frame that it was made of.
    return paid.project("id, price * qty AS total").to_arrow_table().to_pandas()


def by_two_relations(o):
    paid = duckdb.sql("SELECT * FROM o WHERE status = 'paid'")  # noqa: F841
    return duckdb.sql("SELECT id, price * qty AS total FROM paid").df()


def by_a_table(o):
    connection = duckdb.connect()
    connection.execute("CREATE TABLE paid AS SELECT id, price, qty FROM o WHERE status = 'paid'")
    return connection.execute("SELECT id, price * qty AS total FROM paid").df()


@pytest.mark.parametrize("read", ["pandas", "polars", "arrow"])
@pytest.mark.parametrize(
    "query", [by_variable, by_connection, by_registering, by_methods, by_two_relations, by_a_table]
)
def test_duckdb_over_a_frame(folder, read, query):
    with traced(folder) as seen:
        frame = {"pandas": pd.read_parquet, "polars": pl.read_parquet, "arrow": pq.read_table}[read]("o")
        query(frame).to_parquet("out")
    assert lineage(seen).removesuffix(" ?") == TOTALS


def test_one_query_over_two_frames_keeps_them_apart(folder):
    with traced(folder) as seen:
        for name in ("o", "c"):
            frame = pd.read_parquet(name).iloc[:, :2]  # noqa: F841
            duckdb.execute("SELECT * FROM frame").df().to_parquet(f"{name}.out")
    assert (lineage(seen, "o.out"), lineage(seen, "c.out")) == ("id: o.id; who: o.who", "id: c.id; name: c.name")


@pytest.mark.parametrize(
    "fetch",
    [
        lambda: duckdb.execute("SELECT who FROM read_parquet('o')").fetchall()[::-1],
        lambda: duckdb.connect().execute("SELECT who FROM read_parquet('o')").fetchnumpy()["who"],
        lambda: duckdb.sql("SELECT who FROM read_parquet('o')").limit(3).fetchall(),
    ],
)
def test_plain_values_from_duckdb_escape(folder, fetch):
    with traced(folder) as seen:
        pd.DataFrame(fetch(), columns=["x"]).to_parquet("out")
    assert (lineage(seen), escaped(seen)) == ("x: ?", {"o.who"})


def test_a_delta_table_passes_columns_on(folder):
    with traced(folder) as seen:
        deltalake.write_deltalake("table", pd.read_parquet("o")[["id", "qty"]])
        deltalake.DeltaTable("table").to_pandas(filters=[("qty", ">", 1)])[["id"]].to_parquet("out")
    assert lineage(seen, "table") == "id: o.id; qty: o.qty"


def test_polars_writes_a_delta_table_with_its_lineage(folder):
    with traced(folder) as seen:
        for mode in ("error", "append"):
            pl.read_parquet("o").select("id").write_delta("out", mode=mode)
    assert lineage(seen) == "id: o.id"


def test_a_reader_is_watched_under_its_longer_name_too(folder, database):
    with traced(folder) as seen:
        pd.io.sql.read_sql("SELECT id FROM a", database).to_parquet("out")
        pd.io.parsers.read_csv("c.csv")[["id"]].to_parquet("other")
    assert (len(seen.observation.columns), lineage(seen, "other")) == (2, "id: c.id")


def test_a_delta_merge_fills_the_columns_of_its_clauses(folder):
    deltalake.write_deltalake("table", pd.DataFrame({"id": [1], "total": [1.0], "note": ["a"]}))
    with traced(folder) as seen:
        merge = deltalake.DeltaTable("table").merge(pd.read_parquet("o"), "s.id = t.id", "s", "t")
        merge.when_matched_update({"total": "s.price * s.`qty`"}, predicate="s.status = 'paid'").execute()
    assert lineage(seen, "table") == "id:; total: o.price o.qty; note: | o.id o.status table.id"


def test_a_delta_merge_may_compute_with_the_tables_own_columns(folder):
    deltalake.write_deltalake("table", pd.DataFrame({"id": [1], "total": [1.0], "seen": [0]}))
    with traced(folder) as seen:
        merge = deltalake.DeltaTable("table").merge(pd.read_parquet("o"), "s.id = t.id", "s", "t")
        merge.when_matched_update({"total": "t.total + s.price", "seen": "t.seen + 1"}).execute()
    assert lineage(seen, "table") == "id:; total: o.price table.total; seen: table.seen | o.id table.id"
    assert list(seen.inputs) == ["o"]


@pytest.mark.parametrize("start", ["fork", "spawn"])
@pytest.mark.filterwarnings("ignore:.*fork.*")
def test_frames_go_to_a_pool_and_come_back(folder, start):
    with traced(folder) as seen, ProcessPoolExecutor(1, multiprocessing.get_context(start)) as pool:
        frames = [pd.read_parquet(name) for name in ("o", "c")]
        first, second = pool.map(methodcaller("rename", columns={"id": "x"}), frames)
        first[["x"]].to_parquet("out")
        second[["x", "land"]].to_parquet("other")
    assert (lineage(seen), lineage(seen, "other")) == ("x: o.id", "x: c.id; land: c.land")


@pytest.fixture
def database():
    with closing(sqlite3.connect("shop.db", isolation_level=None)) as connection:
        for name in ("a", "b", "x", "y"):
            connection.execute(f"CREATE TABLE {name} (id, name)")
        connection.execute("INSERT INTO a VALUES (1, 'Zq Ann'), (2, 'Zq Bo')")
        connection.execute("INSERT INTO b VALUES (3, 'Zq Cy'), (4, 'Zq Di')")
        yield connection


def edges(seen):
    return {f"{e.source.name}.{e.source_column} > {e.target.name}.{e.target_column}" for e in seen.observation.columns}


def test_two_copies_of_untouched_rows_stay_apart(folder, database):
    with traced(folder) as seen:
        first = database.execute("SELECT id, name FROM a").fetchall()
        second = database.execute("SELECT id, name FROM b").fetchall()
        database.executemany("INSERT INTO x (name, id) VALUES (?, ?)", first)
        database.executemany("INSERT INTO y VALUES (?, ?)", list(second))
    assert edges(seen) == {"a.id > x.name", "a.name > x.id", "b.id > y.id", "b.name > y.name"}


@pytest.mark.parametrize(
    "write",
    [
        lambda rows: pd.DataFrame(rows, columns=["x", "y"])[["y"]].to_parquet("out"),
        lambda rows: pl.DataFrame(rows, schema=["x", "y"], orient="row").select("y").write_parquet("out"),
    ],
)
def test_a_frame_of_fetched_rows_has_their_columns(folder, database, write):
    with traced(folder) as seen:
        write(database.execute("SELECT id, name FROM a").fetchall())
    assert [(edge.source_column, edge.target_column) for edge in seen.observation.columns] == [("name", "y")]


def swapped_in_place(rows):
    rows[1] = rows[1][::-1]
    return rows


@pytest.mark.parametrize(
    ("statement", "change"),
    [
        ("INSERT INTO x VALUES (?, ?)", lambda rows: [row[::-1] for row in rows]),
        ("INSERT INTO x VALUES (?, ?)", swapped_in_place),
        ("INSERT INTO x VALUES (?2, ?1)", list),
        ("INSERT INTO x VALUES (? || ?, 1)", list),
    ],
)
def test_rows_that_may_have_changed_get_no_edge(folder, database, statement, change):
    with traced(folder) as seen:
        database.executemany(statement, change(database.execute("SELECT id, name FROM a").fetchall()))
    assert edges(seen) == set()
    (written,) = seen.observation.outputs.values()
    assert {each.column for each in written.origins.escaped} >= {"id", "name"}


def test_rows_of_two_open_cursors_get_no_edge(folder, database):
    with traced(folder) as seen:
        first, second = (database.execute(query) for query in ("SELECT id, name FROM a", "SELECT id, name FROM b"))
        database.executemany("INSERT INTO x VALUES (?, ?)", first.fetchall())
        database.execute("SELECT id, name FROM a")
        database.executemany("INSERT INTO y VALUES (?, ?)", second.fetchall())
    assert edges(seen) == set()


def in_batches(cursor):
    return iter(lambda: cursor.fetchmany(7), [])


def in_slices(cursor):
    rows = cursor.fetchall()
    return [rows[start : start + 100] for start in range(0, len(rows), 100)]


@pytest.mark.parametrize(
    "batches", [in_batches, in_slices, lambda cursor: [cursor], lambda cursor: [cursor.fetchmany(1), cursor.fetchall()]]
)
def test_rows_are_followed_batch_by_batch(folder, database, batches):
    database.executemany("INSERT INTO a VALUES (?, 'Zq')", [(each,) for each in range(500)])
    with traced(folder) as seen:
        for source, target in ("ax", "by"):
            cursor = database.execute(f"SELECT id, name FROM {source}")
            for batch in batches(cursor):
                database.executemany(f"INSERT INTO {target} (name, id) VALUES (?, ?)", batch)
    assert edges(seen) == {"a.id > x.name", "a.name > x.id", "b.id > y.name", "b.name > y.id"}
    assert not any({"id", "name"} & set(each.origins.unknown) for each in seen.observation.outputs.values())


def test_a_cursor_keeps_its_own_query_between_batches(folder, database):
    with traced(folder) as seen:
        first = database.execute("SELECT id, name FROM a")
        first.fetchmany(1)
        database.execute("SELECT id, name FROM b")
        database.executemany("INSERT INTO x VALUES (?, ?)", first.fetchmany(1))
        first.execute("SELECT name AS one, id AS other FROM b")
        database.executemany("INSERT INTO y VALUES (?, ?)", first.fetchmany(1))
    assert edges(seen) == {"a.id > x.id", "a.name > x.name", "b.name > y.id", "b.id > y.name"}


def test_a_cursor_whose_rows_the_program_shapes_gets_no_edge(folder, database):
    with traced(folder) as seen:
        cursor = database.execute("SELECT id, name FROM a")
        cursor.row_factory = lambda _, row: row[::-1]
        database.executemany("INSERT INTO x VALUES (?, ?)", cursor)
    assert edges(seen) == set()


@pytest.mark.parametrize("left_out", ["SELECT id - 2 FROM b WHERE id = 3", "SELECT id FROM b"])
def test_rows_that_the_program_has_chosen_may_depend_on_anything(folder, database, left_out):
    with traced(folder) as seen:
        known = {row[0] for row in database.execute(left_out).fetchall()}
        rows = database.execute("SELECT id, name FROM a").fetchall()
        database.executemany("INSERT INTO x VALUES (?, ?)", [row for row in rows if row[0] not in known])
    (written,) = seen.observation.outputs.values()
    assert edges(seen) == {"a.id > x.id", "a.name > x.name"}
    assert None in written.origins.unknown


def swapped(frame):
    return frame.assign(id=frame.qty, qty=frame.id)[["id", "qty"]]


@pytest.mark.parametrize("read", [(pd, "read_parquet"), (pl, "read_parquet"), (pq, "read_table")])
def test_a_frame_is_read_back_from_its_buffer(folder, read):
    with traced(folder) as seen:
        first, second = io.BytesIO(), io.BytesIO()
        swapped(pd.read_parquet("o")).to_parquet(first)
        pd.read_parquet("c").to_parquet(second)
        pl.DataFrame(getattr(*read)(io.BytesIO(first.getvalue()))).write_parquet("out")
    assert lineage(seen) == "id: o.qty; qty: o.id"


def test_a_text_that_is_read_back_under_other_names_gets_no_edge(folder):
    with traced(folder) as seen:
        text = pd.read_parquet("o")[["id", "qty"]].to_csv(index=False)
        pd.read_csv(io.StringIO(text), names=["qty", "id"], header=0).to_parquet("out")
    assert (seen.columns, escaped(seen)) == (set(), {"o.id", "o.qty"})


def saved_and_renamed(text):
    Path("part").write_text(text)
    Path("part").rename("out")


def saved_and_read(text):
    Path("part").write_text(text)
    pl.read_csv("part").write_csv("out")
    Path("part").unlink()


@pytest.mark.parametrize("save", [Path("out").write_text, saved_and_renamed, saved_and_read])
def test_a_frames_text_is_followed_into_a_file(folder, save):
    with traced(folder) as seen:
        save(swapped(pd.read_parquet("o")).to_csv(index=False))
    assert lineage(seen) == "id: o.qty; qty: o.id"


def test_a_file_with_more_than_a_frames_text_gets_no_edge(folder):
    with traced(folder) as seen:
        Path("out").write_text(pd.read_parquet("o")[["id"]].to_csv(index=False) + "total\n")
    assert (seen.columns, escaped(seen)) == (set(), {"o.id"})


def test_the_bytes_of_a_local_file_are_followed_into_a_frame(folder):
    with traced(folder) as seen:
        orders, _ = (Path(name).read_text() for name in ("o.csv", "c.csv"))
        pd.read_csv(io.StringIO(orders))[["id"]].to_parquet("out")
    assert lineage(seen) == "id: o.id"


@pytest.mark.parametrize("unite", ["combine_first", "add", "__mul__"])
def test_a_united_index_comes_from_both_operands(folder, unite):
    with traced(folder) as seen:
        prices, names = pd.read_parquet("o").set_index("id").price, pd.read_parquet("c").set_index("id").name
        getattr(prices, unite)(names.str.len()).rename("x").reset_index().to_parquet("out")
    assert lineage(seen) == "id: c.id o.id; x: c.name o.price | c.id o.id"


def test_polars_groups_are_followed_through_a_function(folder):
    def best(group):
        return group.sort("price").head(1).select("id", total=pl.col("price") * pl.col("qty"))

    with traced(folder) as seen:
        pl.read_parquet("o").group_by("who").map_groups(best).write_parquet("out")
    assert lineage(seen) == "id: o.id; total: o.price o.qty | o.price o.who"


def test_a_child_process_saves_a_frames_text(folder):
    code = (
        "import pandas, pathlib; pathlib.Path('out').write_text(pandas.read_csv('o.csv')[['id']].to_csv(index=False))"
    )
    with traced(folder) as seen:
        subprocess.run([sys.executable, "-c", code], check=True)
    assert lineage(seen) == "id: o.id"


@pytest.mark.parametrize(("order", "expected"), [((), {"a.name"}), ((1, 0), set())])
def test_a_frame_of_sqlalchemys_rows(folder, database, order, expected):
    engine = sqlalchemy.create_engine("sqlite:///shop.db", poolclass=sqlalchemy.NullPool)
    with traced(folder) as seen, engine.connect() as connection:
        result = connection.execute(sqlalchemy.text("SELECT id, name FROM a"))
        rows = (result.columns(*order) if order else result).fetchall()
        pd.DataFrame(rows, columns=["x", "y"])[["y"]].to_parquet("out")
    assert {edge.partition(" >")[0].removeprefix("main.") for edge in edges(seen)} == expected


def test_frames_that_are_written_as_one_share_no_edge(folder):
    with traced(folder) as seen:
        frames = [pd.read_parquet("o")[["id", "qty"]], pd.read_parquet("c")[["id", "email"]]]
        Path("out").touch()
        columns = dict.fromkeys(column for frame in frames for column in inspection.columns_of(frame))
        target = FileId("file", str(folder / "out"))
        recorder.current.add(reports.FrameWritten(target, list(columns), None, False, loads.lineage_of_all(frames)))
    assert (lineage(seen), escaped(seen)) == ("id: ?; qty: o.qty; email: c.email", {"o.id", "c.id"})
