"""Values come from `value`, since whatever this file spells out counts as the user's code."""

import csv
import io
import json
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.dataset
import pyarrow.json
import pyarrow.parquet as pq
import pytest

from contrail.capture import recorder
from contrail.capture.frames import inspection
from contrail.capture.labels import samples
from contrail.sql import mask
from tests.support.recording import record
from tests.support.unspelled import leaked, name, value

A, B, C, D = map(value, range(4))
X, Y, Z = map(name, range(3))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path / "home"))
    Path("rows.csv").write_text(f"who,n\n{A},1\n{B},2\n")
    return tmp_path


def sent(seen):
    found = seen.observation
    return repr((found.inputs, found.outputs, found.columns, [mask(*query) for query in found.queries]))


def labels(access):
    return [column.name for column in access.columns]


def in_duckdb(sql):
    with duckdb.connect("wh.duckdb") as db:
        db.execute(sql)


CSV_COPIES = {
    "pandas": lambda: pd.read_csv("in.csv").to_parquet("out"),
    "pandas as text": lambda: pd.read_csv("in.csv", dtype=str).to_parquet("out"),
    "pandas in chunks": lambda: [chunk.to_parquet("out") for chunk in pd.read_csv("in.csv", chunksize=9)],
    "polars": lambda: pl.read_csv("in.csv").write_parquet("out"),
    "polars lazy": lambda: pl.scan_csv("in.csv").sink_parquet("out"),
    "arrow": lambda: pq.write_table(pa.csv.read_csv("in.csv"), "out"),
    "arrow dataset": lambda: pq.write_table(pa.dataset.dataset("in.csv", format="csv").to_table(), "out"),
    "duckdb": lambda: in_duckdb("CREATE TABLE out AS FROM 'in.csv'"),
    "duckdb to a file": lambda: in_duckdb("COPY (FROM 'in.csv') TO 'out.parquet'"),
    "duckdb to pandas": lambda: duckdb.read_csv("in.csv").df().to_parquet("out"),
}


@pytest.mark.parametrize("way", CSV_COPIES)
@pytest.mark.parametrize("text", [f"{A},1970,{B}\nb,2,c\n", f"{A},{B}\n{C},{D}\n", f"{A},{B}\nb,\nc,\n"])
def test_a_first_row_of_data_is_no_header(folder, way, text):
    Path("in.csv").write_text(text)
    with record(folder) as seen:
        CSV_COPIES[way]()
    assert not leaked(sent(seen))


@pytest.mark.parametrize("way", CSV_COPIES)
@pytest.mark.parametrize(
    "text",
    [
        f"{X},{Y}\n{A},1\n{B},2\n",
        f"{X},{Y}\n{A},1.5\n{B},2.5\n",
        f"{X},{Y}\n{A},{B}\n{C},{D}\n",
        f"{X.title()},City\n{A},{B}\n{C},{D}\n",
        f"{X.title()},{Y.title()}\n{A},a@b.c\n{C},d@e.f\n",
        f"{X}_{Y},{Z}\n{A},{B}\n{C},{D}\n".lower(),
        f"{X.title()},{Y.title()}\n" + f"{A},{B}\n{C},{D}\n" * 20,
        ",".join(f"{X}_{n}" for n in range(150)) + "\n" + ",".join(["1"] * 150) + "\n",
    ],
    ids=["integers", "fractions", "case", "familiar", "addresses", "snake case", "repeats", "counted"],
)
def test_a_true_header_keeps_its_names_and_edges(folder, way, text):
    Path("in.csv").write_text(text)
    with record(folder) as seen:
        CSV_COPIES[way]()
    header = text.partition("\n")[0].split(",")
    (output,) = seen.outputs.values()
    assert labels(output) == header
    if way != "duckdb to pandas":
        assert {edge.target_column for edge in seen.observation.columns} == set(header)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_header_is_found_in_a_file_as_people_save_it(folder, encoding):
    Path("in.csv").write_bytes(f"\r\n{X};{Y}\r\n\r\n{A};1\r\n".encode(encoding))
    with record(folder) as seen:
        next(pd.read_csv("in.csv", sep=";", encoding=encoding, chunksize=5)).to_parquet("out")
    assert labels(seen.outputs["out"]) == [X, Y]


def through_sqlite(frame):
    with sqlite3.connect("wh.db") as db:
        frame.to_sql("out", db, index=False)


def through_duckdb(frame):
    with duckdb.connect("wh.duckdb") as db:
        db.execute("CREATE TABLE out AS FROM frame")


def read_back(frame):
    frame.to_parquet("stage.tmp")
    pd.read_parquet("stage.tmp").to_csv("out")
    Path("stage.tmp").unlink()


def keyed():
    return {"id": [1]} | {who: [1] for who in pd.read_csv("rows.csv").who}


@pytest.mark.parametrize(
    "write",
    [
        lambda: pd.DataFrame(keyed()).to_csv("out"),
        lambda: pd.DataFrame([keyed()]).to_csv("out"),
        lambda: pd.DataFrame([keyed(), keyed()]).to_csv("out"),
        lambda: pd.DataFrame([{"id": 1, A: 1}, {"id": 2, B: 1}]).to_csv("out"),
        lambda: pd.DataFrame(keyed()).rename(columns={A: f"n_{A}", B: B.upper()}).to_csv("out"),
        lambda: pd.DataFrame({"id": [1], f"user_{4700 + 11}": [1]}).to_csv("out"),
        lambda: pd.DataFrame({"id": [1], 7: [1]}).to_csv("out"),
        lambda: pl.DataFrame(keyed()).write_csv("out"),
        lambda: pq.write_table(pa.table(keyed()), "out"),
        lambda: through_sqlite(pd.DataFrame(keyed())),
        lambda: through_duckdb(pd.DataFrame(keyed())),
        lambda: read_back(pd.DataFrame(keyed())),
        lambda: in_duckdb(f"""CREATE TABLE out AS SELECT 1 AS id, sum((who = '{A}')::int) AS "{A}" FROM 'rows.csv'"""),
    ],
)
def test_cells_used_as_keys_become_one_withheld_column(folder, write):
    with record(folder) as seen:
        write()
    (output,) = seen.outputs.values()
    assert labels(output) == ["id", "***"]
    assert not leaked(sent(seen))


JSON_COPIES = {
    "pandas": lambda: pd.read_json("in.json").to_parquet("out"),
    "pandas buffer": lambda: pd.read_json(io.StringIO(Path("in.json").read_text())).to_parquet("out"),
    "pandas loaded": lambda: pd.DataFrame(json.loads(Path("in.json").read_text())).to_parquet("out"),
    "pandas normalised": lambda: pd.json_normalize(json.loads(Path("in.json").read_text())).to_parquet("out"),
    "polars": lambda: pl.read_json("in.json").write_parquet("out"),
    "duckdb": lambda: in_duckdb("CREATE TABLE out AS FROM 'in.json'"),
}


@pytest.mark.parametrize("way", JSON_COPIES)
@pytest.mark.parametrize(
    "document", [{A: {"n": 1}, B: {"n": 2}}, {A: [1, 2], B: [3, 4]}, [{"by": {A: 1}}, {"by": {B: 2}}]]
)
def test_the_keys_of_a_lone_json_object_are_data(folder, way, document):
    Path("in.json").write_text(json.dumps(document))
    with record(folder) as seen:
        JSON_COPIES[way]()
    (output,) = seen.outputs.values()
    assert labels(output) == (["***"] if isinstance(document, dict) or way == "pandas normalised" else ["by"])
    assert not leaked(sent(seen))


RECORDS = [{X: A, Y: {Z: 1}}, {X: B, Y: {Z: None}}]


@pytest.mark.parametrize("way", JSON_COPIES)
def test_the_keys_of_json_records_are_names(folder, way):
    Path("in.json").write_text(json.dumps(RECORDS))
    with record(folder) as seen:
        JSON_COPIES[way]()
    assert X in sent(seen) and Y in sent(seen) and "***" not in sent(seen)


@pytest.mark.parametrize(
    "write",
    [
        lambda: pd.DataFrame(RECORDS).to_parquet("out"),
        lambda: pd.DataFrame.from_records(RECORDS).to_parquet("out"),
        lambda: pd.DataFrame.from_dict(dict(zip([C, D], RECORDS, strict=True)), orient="index").to_parquet("out"),
        lambda: pl.DataFrame(RECORDS).write_parquet("out"),
        lambda: pl.from_dicts(RECORDS).write_parquet("out"),
        lambda: pq.write_table(pa.Table.from_pylist(RECORDS), "out"),
    ],
)
def test_the_keys_of_an_apis_records_are_names(folder, write):
    with record(folder) as seen:
        write()
    assert labels(seen.outputs["out"]) == [X, Y] and "***" not in sent(seen)


def test_arrow_reads_lines_of_json(folder):
    Path("in.jsonl").write_text("\n".join(json.dumps({X: 1, "by": {key: 1}}) for key in (A, B)))
    with record(folder) as seen:
        pq.write_table(pa.json.read_json("in.jsonl"), "out")
    assert seen.outputs["out"].columns == ((X, "int64"), ("by", "struct<***: int64, ***: int64>"))


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame.rename(columns=str.lower),
        lambda frame: frame.add_prefix("raw"),
        lambda frame: frame.rename(columns=lambda label: label.replace(" ", "_")),
        lambda frame: frame.merge(frame, on=frame.columns[0]),
        lambda frame: frame.describe().reset_index(),
        lambda frame: frame.melt(),
        lambda frame: frame.assign(**{f"feature_{n}": 1 for n in range(90, 110)}, feature_0=1),
    ],
)
def test_names_that_are_computed_from_names_are_kept(folder, change):
    Path("in.csv").write_text(f"{X.title()}{Y.title()},{Z.upper()}\n1,2\n")
    with record(folder) as seen:
        changed = change(pd.read_csv("in.csv"))
        changed.to_csv("out")
    assert labels(seen.outputs["out"]) == list(changed.columns)


def test_a_header_that_the_csv_module_read_is_kept(folder):
    Path("in.csv").write_text(f"{X},{Y}\n{A},1\n")
    with record(folder) as seen, open("in.csv") as file:
        header, *rows = csv.reader(file)
        pd.DataFrame(rows, columns=header).to_csv("out")
    assert labels(seen.outputs["out"]) == [X, Y]


@pytest.mark.parametrize(
    ("file", "text", "mapping"),
    [
        ("helper.py", f"NEW = {{'n': '{X}'}}", "__import__('helper').NEW"),
        ("new.yaml", f"n: {X}", "dict([open('new.yaml').read().split(': ')])"),
        ("new.json", json.dumps({"n": X}), "json.load(open('new.json'))"),
    ],
)
def test_a_childs_modules_and_settings_spell_out_names(folder, file, text, mapping):
    Path(file).write_text(text)
    Path("job.py").write_text(
        "import json, polars as pl\nrows = pl.read_csv('rows.csv')\n"
        f"rows.rename({mapping}).with_columns(pl.lit(1).alias(rows['who'][0])).write_csv('out')"
    )
    with record(folder) as seen:
        subprocess.run([sys.executable, "job.py"], check=True)
    assert labels(seen.outputs["out"]) == ["who", X, "***"]


def copied_then_read():
    shutil.copy("wide.parquet", "other.parquet")
    pl.read_parquet("other.parquet").write_csv("out")


@pytest.mark.parametrize(
    ("write", "read"),
    [
        (lambda frame: frame.to_csv("wide.csv"), lambda: pd.read_csv("wide.csv").to_csv("out")),
        (lambda frame: frame.to_parquet("wide.parquet"), copied_then_read),
        (lambda frame: frame.to_parquet("wide.parquet"), lambda: in_duckdb("CREATE TABLE t AS FROM 'wide.parquet'")),
        (lambda frame: frame.to_json("wide.json"), lambda: pd.read_json("wide.json").to_csv("out")),
        (through_sqlite, lambda: pd.read_sql("SELECT * FROM out", sqlite3.connect("wh.db")).to_csv("out")),
        (
            lambda frame: Path("wide.csv").write_text(frame.to_csv(index=False).upper().replace("ID", "id")),
            lambda: pd.read_csv("wide.csv").to_csv("out"),
        ),
        (through_duckdb, lambda: in_duckdb("CREATE TABLE t AS FROM out")),
        (
            lambda frame: in_duckdb("COPY (PIVOT 'rows.csv' ON who USING count(*)) TO 'wide.parquet'"),
            lambda: pd.read_parquet("wide.parquet").to_csv("out"),
        ),
    ],
)
def test_what_one_task_withheld_the_next_withholds(folder, write, read):
    with record(folder):
        write(pd.DataFrame(keyed()))
    with record(folder) as seen:
        read()
    output = seen.outputs.get("out") or seen.outputs["wh.main.t"]
    assert {"id", "n"} & set(labels(output)) and labels(output)[-1] == "***"
    assert not leaked(sent(seen) + Path("home/contrail/withheld.v1").read_text())


@pytest.mark.parametrize("make", [lambda file: csv.writer(file), lambda file: csv.DictWriter(file, []).writer])
def test_a_header_that_the_csv_module_made_from_cells_is_withheld_despite_gaps(folder, make):
    with record(folder), open("wide.txt", "w") as file:
        recorder.gap("used the network")
        make(file).writerows([["id", A, B], [1, 2, 3]])
    shutil.copy("wide.txt", "moved.csv")
    with record(folder) as seen:
        pd.read_csv("wide.txt")
        pl.read_csv("moved.csv")
    assert labels(seen.inputs["wide.txt"]) == labels(seen.inputs["moved.csv"]) == ["id", "***"]


def test_a_withheld_column_keeps_its_edges(folder):
    Path("in.csv").write_text(f"{A},{B}\n{C},{D}\n")
    with record(folder) as seen:
        in_duckdb(f"CREATE TABLE t AS SELECT {A} AS who FROM 'in.csv' UNION SELECT who FROM 'rows.csv'")
    assert seen.columns == {"in.csv.*** > wh.main.t.who", "rows.csv.who > wh.main.t.who"}


def test_a_header_that_plain_code_passes_on_stays_true(folder):
    Path("in.csv").write_text(f"{X},{Y}\n{A},1\n")
    with record(folder):
        Path("next.csv").write_text(Path("in.csv").read_text())
    with record(folder) as seen:
        pd.read_csv("next.csv")
    assert labels(seen.inputs["next.csv"]) == [X, Y]


def test_a_sheets_first_row_with_a_number_in_it_is_no_header():
    frame = pd.DataFrame([[C, 2]], columns=[A, 1])  # as `read_excel` gives it
    assert not samples.heading_of(samples.form_of("excel"), inspection.columns_of(frame), frame, None).names


def test_what_one_task_knew_for_names_the_next_knows(folder):
    header = [X.title(), Y.title()]
    pd.DataFrame([[A, B], [C, D]], columns=header).to_parquet("in.parquet")
    with record(folder):
        pd.read_parquet("in.parquet").to_csv("text.csv", index=False)
    with record(folder) as seen:
        pd.read_csv("text.csv")
    assert labels(seen.inputs["text.csv"]) == header


def test_no_code_is_read_while_there_is_nothing_to_judge(folder):
    with record(folder) as seen:
        pd.read_csv("rows.csv").to_csv("out")
    assert "sources" not in vars(seen.observation.code)
