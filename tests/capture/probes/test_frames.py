import io
import json
import multiprocessing
import os
import pickle
import shutil
import tempfile

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.dataset as ds
import pyarrow.feather
import pyarrow.fs
import pyarrow.orc
import pyarrow.parquet as pq
import pyarrow.substrait
import pytest
from pandas import read_csv

from tests.support.recording import record

ORDERS = {"id": [1, 2], "email": ["ann@example.com", "bo@example.com"]}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(ORDERS).to_parquet("in.parquet")
    pd.DataFrame(ORDERS).to_csv("in.csv", index=False)
    return tmp_path


def write_in_batches(source, target):
    file = pq.ParquetFile(source)
    with pq.ParquetWriter(target, file.schema_arrow) as writer:
        writer.write_batch(next(file.iter_batches()))


def write_with(writer_class):
    table = pq.read_table("in.parquet")
    with writer_class("out", table.schema) as writer:
        writer.write_table(table)


def through_open_files():
    with open("in.csv") as source, open("out", "w") as target:
        pd.read_csv(source).to_csv(target, index=False)


WAYS = {
    "pandas csv": ("in.csv", lambda: pd.read_csv("in.csv").to_json("out")),
    "pandas imported early": ("in.csv", lambda: read_csv("in.csv").to_feather("out")),
    "pandas keywords": ("in.parquet", lambda: pd.read_parquet(path="in.parquet").to_csv(path_or_buf="out")),
    "pandas open files": ("in.csv", through_open_files),
    "pandas partitions": ("in.csv", lambda: pd.read_csv("in.csv").to_parquet("out", partition_cols=["email"])),
    "polars eager": ("in.csv", lambda: pl.read_csv("in.csv").write_parquet("out")),
    "polars lazy": ("in.parquet", lambda: pl.scan_parquet("in.parquet").filter(pl.col("id") > 0).sink_csv("out")),
    "polars collect": ("in.csv", lambda: pl.scan_csv(["in.csv"]).collect().write_ndjson("out")),
    "polars partitions": ("in.csv", lambda: pl.read_csv("in.csv").write_parquet("out", partition_by="email")),
    "polars sink by key": ("in.csv", lambda: pl.scan_csv("in.csv").sink_parquet(pl.PartitionBy("out", key="email"))),
    "arrow parquet": ("in.parquet", lambda: pq.write_table(pq.read_table("in.parquet"), "out")),
    "arrow csv": ("in.csv", lambda: pa.feather.write_feather(pa.csv.read_csv("in.csv"), "out")),
    "arrow batches": ("in.parquet", lambda: write_in_batches("in.parquet", "out")),
    "arrow streams": (
        "in.parquet",
        lambda: pq.write_table(
            pq.read_table(pa.OSFile("in.parquet")), pa.fs.LocalFileSystem().open_output_stream("out")
        ),
    ),
    "arrow csv writer": ("in.parquet", lambda: write_with(pa.csv.CSVWriter)),
    "arrow file writer": ("in.parquet", lambda: write_with(pa.RecordBatchFileWriter)),
    "arrow stream writer": ("in.parquet", lambda: write_with(pa.ipc.RecordBatchStreamWriter)),
    "arrow scanner": (
        "in.parquet",
        lambda: ds.write_dataset(ds.dataset("in.parquet").scanner(), "out", format="parquet"),
    ),
    "arrow dataset": (
        "in.parquet",
        lambda: ds.write_dataset(ds.dataset("in.parquet"), "out", format="parquet", partitioning=["email"]),
    ),
}


@pytest.mark.parametrize("way", WAYS)
def test_frames_carry_schemas_and_columns(folder, way):
    source, move = WAYS[way]
    with record(folder) as seen:
        move()
    assert seen.flow == f"{source} > out"
    assert seen.columns == {f"{source}.id > out.id", f"{source}.email > out.email"}
    assert [column.name for column in seen.outputs["out"].columns] == ["id", "email"]
    assert "example.com" not in repr(seen.observation)


def test_a_partitioned_dataset_is_read_as_one_with_no_value_of_it(folder):
    pd.DataFrame(ORDERS).to_parquet("lake", partition_cols=["email"])
    with record(folder) as seen:
        pd.read_parquet("lake")
        pl.scan_parquet("lake/**/*.parquet").collect()
    assert seen.flow == "lake >"
    assert "example.com" not in repr(seen.observation)


def test_rows_add_up_over_appends_but_not_over_overwrites(folder):
    frame = pd.DataFrame(ORDERS)
    with record(folder) as seen:
        for _ in range(3):
            frame.to_csv("appended.csv", mode="a")
            frame.to_csv("replaced.csv")
    assert (seen.outputs["appended.csv"].rows, seen.outputs["replaced.csv"].rows) == (6, 2)


def test_a_choice_of_columns_is_not_the_schema(folder):
    with record(folder) as seen:
        pd.read_parquet("in.parquet", columns=["id"]).assign(new=1).to_parquet("out")
    assert (seen.inputs["in.parquet"].columns, seen.columns) == ((), {"in.parquet.id > out.id"})


def test_columns_pass_through_a_scratch_file(folder):
    with record(folder) as seen:
        pl.read_csv("in.csv").select("id").write_parquet("out.tmp")
        os.replace("out.tmp", "out")
    assert (seen.flow, seen.columns, seen.outputs["out"].rows) == ("in.csv > out", {"in.csv.id > out.id"}, 2)


def test_buffers_failures_and_unused_scans_leave_nothing(folder):
    with record(folder) as seen:
        pd.read_csv(io.StringIO("a\n1")).to_csv()
        pl.scan_csv("in.csv")
        pl.DataFrame(ORDERS).select("id")
        for read in (pd.read_csv, pl.read_csv, pq.read_table):
            with pytest.raises(FileNotFoundError):
                read("missing")
    assert seen.flow == ">"


def test_watched_functions_still_pickle(folder):
    with record(folder):
        functions = [pd.read_csv, read_csv, pl.read_parquet, pq.read_table, pd.DataFrame.to_csv]
        assert pickle.loads(pickle.dumps(functions)) == functions


def test_an_enums_values_are_not_its_type(folder):
    with record(folder) as seen:
        pl.DataFrame(ORDERS).cast({"email": pl.Enum(ORDERS["email"])}).write_parquet("out")
    assert seen.outputs["out"].columns == (("id", "Int64"), ("email", "Enum"))


@pytest.mark.parametrize(
    ("path", "dataset"),
    [
        ("out/email=ann@example.com/data.csv", "out/data.csv"),
        ("out/customer=ann/dt=2026-05-12/part-0.csv", "out"),
        ("out/env=prod/table=orders/customer=ann/part-0.csv", "out/env=prod/table=orders"),
    ],
)
def test_a_partition_that_is_written_by_hand_loses_its_value(folder, path, dataset):
    os.makedirs(os.path.dirname(path))
    with record(folder) as seen:
        pd.DataFrame(ORDERS).to_csv(path)
    assert seen.flow == f"> {dataset}"
    assert "ann" not in repr(seen.outputs)


NAMES = {"id": [1, 2], "name": ["Ann", "Bo"], "n": [3, 4]}


def flattened(frame):
    return frame.set_axis(["_".join(label).upper() for label in frame.columns], axis="columns")


@pytest.mark.parametrize(
    "write",
    [
        lambda: pd.DataFrame(NAMES).pivot(index="id", columns="name", values="n").to_csv("out"),
        lambda: pd.DataFrame(NAMES).set_index("name").T.to_csv("out"),
        lambda: pd.get_dummies(pd.DataFrame(NAMES)).to_parquet("out"),
        lambda: pl.DataFrame(NAMES).pivot("name", index="id", values="n").write_csv("out"),
        lambda: pl.LazyFrame(NAMES).pivot("name", ["Ann", "Bo"], index="id", values="n").sink_csv("out"),
        lambda: pl.DataFrame(NAMES)["name"].to_dummies().write_csv("out"),
        lambda: pd.DataFrame(NAMES)["name"].str.get_dummies().add_prefix("is_").to_csv("out"),
        lambda: pd.get_dummies(pd.DataFrame(NAMES)).rename(columns=lambda label: label[-3:]).to_csv("out"),
        lambda: flattened(pd.DataFrame(NAMES).pivot(index="id", columns="name", values=["n"])).to_csv("out"),
        lambda: pd.read_csv(io.StringIO("1,Ann@example.com\n2,x")).to_csv("out"),
    ],
)
def test_cells_that_became_labels_are_not_sent(folder, write):
    with record(folder) as seen:
        write()
    assert seen.flow == "> out" and "ann" not in repr(seen.outputs).lower()


def test_a_real_name_is_sent_though_a_cell_spells_it(folder):
    with record(folder) as seen:
        pd.get_dummies(pd.Series(["email"]))
        pd.read_csv("in.csv").to_csv("out")
    assert seen.columns == {"in.csv.id > out.id", "in.csv.email > out.email"}


def test_columns_come_back_from_a_pool_of_processes(folder):
    with record(folder) as seen, multiprocessing.get_context("spawn").Pool(1) as pool:
        pool.apply(pd.read_csv, ["in.csv"])[["id"]].to_csv("out")
    assert seen.columns == {"in.csv.id > out.id"}


@pytest.mark.parametrize(
    ("move", "columns"),
    [
        (lambda: [chunk.to_csv("out", mode="a") for chunk in pd.read_csv("in.csv", chunksize=1)], ["id", "email"]),
        (lambda: pd.read_csv("in.csv")["id"].to_csv("out"), ["id"]),
        (lambda: pd.read_csv("in.csv").groupby(["id", "email"]).sum().to_parquet("out"), ["id", "email"]),
        (lambda: pd.read_csv("in.csv")[["id"]].to_csv("out", header=["id"]), ["id"]),
        (
            lambda: pl.SQLContext(t=pl.scan_csv("in.csv")).execute("FROM t SELECT id", eager=True).write_csv("out"),
            ["id"],
        ),
        (lambda: pl.sql("SELECT * FROM read_csv('in.csv')").sink_csv("out"), []),
    ],
)
def test_other_shapes_of_frame(folder, move, columns):
    with record(folder) as seen:
        move()
    assert (seen.flow, seen.columns) == ("in.csv > out", {f"in.csv.{name} > out.{name}" for name in columns})


def test_two_separate_copies_do_not_cross(folder):
    with record(folder) as seen:
        pd.read_csv("in.csv", usecols=["id"]).to_csv("a")
        pd.read_parquet("in.parquet", columns=["id"]).to_csv("b")
    assert seen.columns == {"in.csv.id > a.id", "in.parquet.id > b.id"}


def test_a_file_that_is_rewritten_through_another_name_stays_an_input(folder):
    with record(folder) as seen:
        pd.read_csv("in.csv").to_csv("next.csv")
        os.replace("next.csv", "in.csv")
    assert seen.flow == "in.csv > in.csv"


@pytest.mark.parametrize("read", [pd.read_parquet, lambda scratch: pl.read_parquet(f"{scratch}/*.parquet").to_pandas()])
def test_a_scratch_folder_that_is_read_as_a_whole_is_passed_through(folder, read):
    with record(folder) as seen, tempfile.TemporaryDirectory() as scratch:
        pd.read_csv("in.csv", usecols=["id"]).to_parquet(f"{scratch}/a.parquet")
        read(scratch).to_csv("out")
    assert (seen.flow, seen.columns) == ("in.csv > out", {"in.csv.id > out.id"})


def stage_files(frame):
    os.makedirs("stage/inner")
    frame.to_parquet("stage/inner/part-0.parquet")


STAGINGS = pytest.mark.parametrize(
    "stage", [stage_files, lambda frame: frame.to_parquet("stage/inner", partition_cols=["email"])]
)
FOLDER_READS = pytest.mark.parametrize(
    "read", [lambda: pd.read_parquet("stage/inner"), lambda: pl.read_parquet("stage/inner/**/*.parquet").to_pandas()]
)


@STAGINGS
@FOLDER_READS
def test_a_folder_that_the_task_made_and_removed_is_passed_through(folder, stage, read):
    with record(folder) as seen:
        stage(pd.read_csv("in.csv"))
        read()[["id"]].to_csv("out")
        shutil.rmtree("stage")
    assert (seen.flow, seen.columns) == ("in.csv > out", {"in.csv.id > out.id"})


@STAGINGS
@FOLDER_READS
def test_a_folder_that_lasts_is_a_dataset(folder, stage, read):
    with record(folder) as seen:
        stage(pd.read_csv("in.csv"))
        read()[["id"]].to_csv("out")
    assert seen.flow == "in.csv stage/inner > out stage/inner"
    assert {edge for edge in seen.columns if edge.endswith(".id")} == {
        "in.csv.id > stage/inner.id",
        "stage/inner.id > out.id",
    }


def test_a_folder_that_was_given_stays_an_input_though_it_is_removed(folder):
    stage_files(pd.DataFrame(ORDERS))
    with record(folder) as seen:
        os.makedirs("stage/inner", exist_ok=True)
        pl.read_parquet("stage/inner/*.parquet").write_csv("out")
        shutil.rmtree("stage")
    assert seen.flow == "stage/inner > out"


def test_the_files_that_a_compaction_replaces_stay_inputs(folder):
    stage_files(pd.DataFrame(ORDERS))
    with record(folder) as seen:
        pq.write_to_dataset(pq.read_table("stage/inner/part-0.parquet"), "stage/inner")
        os.remove("stage/inner/part-0.parquet")
    assert seen.flow == "stage/inner > stage/inner"


def test_arrows_reader_and_writer_classes(folder):
    pa.feather.write_feather(pa.table(ORDERS), "in.arrow")
    pa.orc.write_table(pa.table(ORDERS), "in.orc")
    with record(folder) as seen, pa.orc.ORCWriter("out") as writer:
        writer.write(pa.RecordBatchFileReader("in.arrow").read_all())
        writer.write(pa.orc.ORCFile("in.orc").read())
    assert seen.flow == "in.arrow in.orc > out"


@pytest.mark.parametrize(
    ("move", "flow"),
    [
        (lambda fs: fs.open_output_stream("out").write(fs.open_input_file("in.csv").read()), "in.csv > out"),
        (lambda fs: fs.copy_file("in.csv", "out"), "in.csv > out"),
        (lambda fs: (fs.copy_file("in.csv", "out.tmp"), fs.move("out.tmp", "out")), "in.csv > out"),
        (lambda fs: pa.OSFile("out", "wb").write(pa.OSFile("in.csv").read()), "in.csv > out"),
        (lambda fs: pa.memory_map("in.csv", "r+").write(b"x"), "in.csv > in.csv"),
        (lambda fs: pa.create_memory_map("out", 1).write(b"x"), "> out"),
        (lambda fs: pa.fs.SubTreeFileSystem(os.getcwd(), fs).open_input_stream("in.csv"), "in.csv >"),
        (lambda fs: pa.fs.copy_files("in.csv", "out", fs, fs), "in.csv > out"),
        (lambda fs: pq.write_table(pa.table(ORDERS), fs.open_output_stream("out")), "> out"),
        (lambda fs: pa.csv.write_csv(pa.table(ORDERS), pa.CompressedOutputStream("out", "gzip")), "> out"),
        (lambda fs: ds.ParquetFileFormat().make_fragment("in.parquet", fs).to_table(), "in.parquet >"),
        (lambda fs: ds.FileSystemDatasetFactory(fs, ["in.csv"], ds.CsvFileFormat()).finish(), "in.csv >"),
    ],
)
@pytest.mark.parametrize("made_natively", [False, True])
def test_arrows_file_systems(folder, move, flow, made_natively):
    filesystem = pa.fs.FileSystem.from_uri(str(folder))[0] if made_natively else pa.fs.LocalFileSystem()
    with record(folder) as seen:
        move(filesystem)
    assert seen.flow == flow


def test_arrows_classes_still_know_their_objects_and_pickle(folder):
    with record(folder):
        native, _ = pa.fs.FileSystem.from_uri(str(folder))
        own = type("Own", (pa.fs.LocalFileSystem,), {})
        assert isinstance(native, pa.fs.LocalFileSystem) and not isinstance(native, own | pa.fs.S3FileSystem)
        things = [pa.fs.LocalFileSystem, pa.fs.LocalFileSystem(), pa.csv.CSVWriter]
        assert pickle.loads(pickle.dumps(things)) == things


def test_a_substrait_plan_is_a_gap_in_storage(folder):
    file = {"uri_file": f"file://{folder}/in.parquet", "parquet": {}}
    schema = {"names": ["id"], "struct": {"types": [{"i64": {}}]}}
    read = {"read": {"base_schema": schema, "local_files": {"items": [file]}}}
    plan = json.dumps({"version": {"major": 9999}, "relations": [{"rel": read}]})
    with record(folder) as seen:
        assert pa.substrait.run_query(pa._substrait._parse_json_plan(plan.encode())).read_all().num_rows == 2
    (gap,) = seen.observation.gaps
    assert gap.could_reach("file") and not gap.could_reach("postgres://db:5432")


def test_a_stream_whose_opening_was_not_seen_is_a_gap(folder):
    with pa.fs.LocalFileSystem().open_output_stream("out") as stream, record(folder) as seen:
        pq.write_table(pa.table(ORDERS), stream)
    assert seen.observation.reasons == ["used an Arrow stream, which does not tell its file"]


def test_columns_past_the_limit_become_the_one_that_stands_for_any(tmp_path):
    pl.DataFrame({f"feature_{n}": [n] for n in range(2_100)}).write_parquet(tmp_path / "wide.parquet")
    with record(tmp_path) as seen:
        pd.read_parquet(tmp_path / "wide.parquet")
    names = [column.name for column in seen.inputs["wide.parquet"].columns]
    assert (len(names), names[-2:]) == (2_000, ["feature_1998", "***"])
