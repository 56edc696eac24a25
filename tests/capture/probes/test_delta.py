import deltalake
import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from deltalake import DeltaTable

from tests.support.recording import record

pytestmark = pytest.mark.filterwarnings("ignore")

ROWS = {"id": [1, 2], "shop": ["x", "y"]}
MATCH = {"predicate": "s.id = t.id", "source_alias": "s", "target_alias": "t"}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(ROWS).to_csv("in.csv", index=False)
    changes = {"delta.enableChangeDataFeed": "true"}
    deltalake.write_deltalake("old orders", pa.table(ROWS), partition_by="shop", configuration=changes)
    return tmp_path


def table():
    return DeltaTable("old orders")


def query_by_duckdb():
    orders = table().to_pyarrow_dataset()  # noqa: F841
    return duckdb.sql("FROM orders").fetchall()


READERS = {
    "pandas": lambda: table().to_pandas(),
    "arrow": lambda: table().to_pyarrow_table(filters=[("id", "=", 1)]),
    "dataset": lambda: table().to_pyarrow_dataset().to_table(),
    "changes": lambda: table().load_cdf(0).read_all(),
    "sql": lambda: deltalake.QueryBuilder().register("t", table()).execute("SELECT * FROM t").read_all(),
    "duckdb": query_by_duckdb,
    "polars": lambda: pl.read_delta("old orders"),
    "polars by table": lambda: pl.read_delta(table()),
    "polars by arrow": lambda: pl.read_delta("old orders", use_pyarrow=True),
    "lazy": lambda: pl.scan_delta(table()).collect(),
}


@pytest.mark.parametrize("reader", READERS)
def test_a_table_is_read_as_its_folder(folder, reader):
    with record(folder) as seen:
        READERS[reader]()
    assert seen.flow == "old orders >"
    assert [column.name for column in seen.inputs["old orders"].columns] == ["id", "shop"]


def write(**options):
    deltalake.write_deltalake("old orders", pd.read_csv("in.csv"), **options)


def merge(merger):
    merger.when_matched_update_all().when_not_matched_insert_all().execute()


WRITERS = {
    "append": (lambda: write(mode="append"), None),
    "overwrite": (lambda: write(mode="overwrite"), "OVERWRITE"),
    "overwrite a part": (lambda: write(mode="overwrite", predicate="id > 0"), None),
    "merge": (lambda: merge(table().merge(pd.read_csv("in.csv"), **MATCH)), None),
    "polars": (lambda: pl.read_csv("in.csv").write_delta(table(), mode="append"), None),
    "polars overwrite": (lambda: pl.read_csv("in.csv").write_delta("old orders", mode="overwrite"), "OVERWRITE"),
    "polars merge": (
        lambda: merge(pl.read_csv("in.csv").write_delta("old orders", mode="merge", delta_merge_options=MATCH)),
        None,
    ),
    "lazy": (lambda: pl.scan_csv("in.csv").sink_delta("old orders", mode="overwrite"), "OVERWRITE"),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_a_table_is_written_as_its_folder(folder, writer):
    work, lifecycle = WRITERS[writer]
    with record(folder) as seen:
        work()
    assert (seen.flow, seen.outputs["old orders"].lifecycle) == ("in.csv > old orders", lifecycle)
    assert seen.columns == {"in.csv.id > old orders.id", "in.csv.shop > old orders.shop"}


@pytest.mark.parametrize(
    ("change", "lifecycle"),
    [
        (lambda: table().update({"id": "id + 1"}), None),
        (lambda: table().delete("id = 1"), None),
        (lambda: table().delete(), "OVERWRITE"),
        (lambda: table().optimize.compact(), None),
    ],
)
def test_a_change_is_a_write_with_the_tables_schema(folder, change, lifecycle):
    with record(folder) as seen:
        change()
    written = seen.outputs["old orders"]
    assert (seen.flow, written.lifecycle) == ("> old orders", lifecycle)
    assert list(written.columns) == [("id", "long"), ("shop", "string")]


def test_what_does_nothing_is_no_write(folder):
    with record(folder) as seen:
        table().history()
        pl.DataFrame(ROWS).write_delta("old orders", mode="merge", delta_merge_options=MATCH)
        deltalake.write_deltalake(table(), pa.table(ROWS), mode="ignore")
        with pytest.raises(deltalake.exceptions.DeltaError):
            deltalake.write_deltalake("old orders", pa.table(ROWS))
    assert seen.flow == ">"


def test_a_table_in_a_bucket(bucket):
    options = {"allow_http": "true"}
    deltalake.write_deltalake(f"s3://{bucket}/raw/", pa.table(ROWS), storage_options=options)
    with record() as seen:
        frame = DeltaTable(f"s3a://{bucket}/raw", storage_options=options).to_pandas()
        deltalake.write_deltalake(f"s3://{bucket}/mart.delta", frame, mode="append", storage_options=options)
    assert (seen.flow, seen.outputs["s3:mart.delta"].lifecycle) == ("s3:raw > s3:mart.delta", None)
