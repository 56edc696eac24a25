"""A writer makes a header or records without a frame, and a later task reads them."""

import csv
import gzip
import io
import json
import os
import sqlite3
import subprocess
from pathlib import Path

import boto3
import duckdb
import pandas as pd
import pytest

from contrail.capture import recorder, reports
from contrail.privacy import user_code
from contrail.privacy.running_code import RunningCode
from tests.support.recording import record
from tests.support.unspelled import name, value

A, B = value(0), value(1)
X, Y = name(0), name(1)
TRUE_CSV = f"{X},{Y}\n{A},1\n{B},2\n"


class Lake:
    def __init__(self, bucket):
        self.bucket, self.client = bucket, boto3.Session().client("s3")

    def save_object(self, body, key="out.csv"):
        self.client.put_object(Bucket=self.bucket, Key=key, Body=body)

    def load_object(self, key="out.csv"):
        return self.client.get_object(Bucket=self.bucket, Key=key)["Body"].read()


@pytest.fixture
def lake(bucket, tmp_path, monkeypatch):
    # A name leads to each of the user's functions that has it, and other tests' modules would count as the user's.
    monkeypatch.setattr(user_code, "_modules", lambda: iter([(__file__, globals())]))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path / "home"))
    Path("rows.csv").write_text(TRUE_CSV)
    with sqlite3.connect("wh.db") as db:
        db.execute(f"CREATE TABLE visits ({X} TEXT, {Y} INT)")
        db.executemany("INSERT INTO visits VALUES (?, ?)", [(A, 1), (B, 2)])
    lake = Lake(bucket)
    lake.save_object(TRUE_CSV, "in.csv")
    return lake


def run(task, *arguments):
    with record(os.getcwd()) as seen:
        recorder.current.add(reports.Entered(__file__, task.__name__))
        task(*arguments)
    return seen


def from_an_api():
    recorder.gap("used the network")
    return [A, B]


def query():
    return sqlite3.connect("wh.db").execute("SELECT * FROM visits")


def as_text(labels):
    return ",".join(["id", *labels]) + "\n1,2,3\n"


def joined_in_memory(lake):
    lake.save_object(as_text(from_an_api()))


def rows_in_memory(lake):
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["id", *from_an_api()])
    writer.writerow([1, 2, 3])
    lake.save_object(text.getvalue())


def formatted_from_a_table(lake):
    first, second = (who for who, _ in query())
    lake.save_object(f"id,{first},{second}\n1,2,3\n")


def frame_in_memory(lake):
    lake.save_object(pd.DataFrame({"id": [1], A: [2], B: [3]}).to_csv(index=False).upper().replace("ID", "id"))


def uploaded_and_removed(lake):
    Path("stage.csv").write_text(as_text(from_an_api()))
    lake.client.upload_file("stage.csv", lake.bucket, "out.csv")
    os.remove("stage.csv")


def joined_in_a_file(lake):
    Path("out.csv").write_text(as_text(from_an_api()))


def added_up_in_a_file(lake):
    line = "id"
    for who in from_an_api():
        line += f",{who}"
    Path("out.csv").write_text(line + "\n" + "1,2,3")


def printed(lake):
    with open("out.csv", "w") as file:
        print("id", *from_an_api(), sep=",", file=file)
        print(1, 2, 3, sep=",", file=file)


def compressed(lake):
    Path("out.csv.gz").write_bytes(gzip.compress(as_text(from_an_api()).encode()))


def by_awk(lake):
    program = """NR > 1 {all = all "," $1} END {print "id" all; print "1,2,3"}"""
    subprocess.run(f"cat rows.csv | awk -F, '{program}' > out.csv", shell=True, check=True)


def records_in_memory(lake):
    days = {}
    for day in (1, 2):
        for who in from_an_api():
            days.setdefault(day, {"id": day})[who] = 1
    lake.save_object(json.dumps(list(days.values())), "out.json")


def fetch(path):
    with recorder.paused():
        return Path("rows.csv").read_text()


def downloaded(lake):
    lake.save_object(fetch("/people?names=" + ",".join(from_an_api())))


def downloaded_to_a_file(lake):
    Path("out.csv").write_text(fetch("/people?names=" + ",".join(from_an_api())))


def passed_on(lake):
    lake.save_object(lake.load_object("in.csv"))


def filtered(lake):
    rows = csv.reader(io.StringIO(lake.load_object("in.csv").decode()))
    header = next(rows)
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(header)
    writer.writerows(rows)
    lake.save_object(text.getvalue())


def records_of_an_api(lake):
    records = [{X: who, Y: 1} for who in from_an_api()]
    text = io.StringIO()
    writer = csv.DictWriter(text, fieldnames=list(records[0].keys()))
    writer.writeheader()
    writer.writerows(records)
    lake.save_object(text.getvalue())


def exported(lake):
    cursor = query()
    rows = [[column[0] for column in cursor.description], *cursor]
    lake.save_object("\n".join(",".join(map(str, row)) for row in rows))


def read(lake, written):
    if not written.startswith("s3:"):
        return pd.read_csv(written)
    reader = pd.read_json if written.endswith(".json") else pd.read_csv
    return reader(io.BytesIO(lake.load_object(written.removeprefix("s3:"))))


def labels_read(lake, writer):
    (written,) = run(writer, lake).outputs

    def reader():
        read(lake, written).to_parquet("copy.parquet")

    return [column.name for column in run(reader).outputs["copy.parquet"].columns]


@pytest.mark.parametrize(
    "writer",
    [
        *(joined_in_memory, rows_in_memory, formatted_from_a_table, frame_in_memory, uploaded_and_removed),
        *(joined_in_a_file, added_up_in_a_file, printed, compressed, by_awk, records_in_memory),
    ],
)
def test_a_header_that_plain_code_made_from_cells_reaches_no_reader(lake, writer):
    assert labels_read(lake, writer) == ["id", "***"]


@pytest.mark.parametrize(
    ("file", "content"),
    [("wide.csv", f"id,{A},{B}\n1,2,3\n"), ("wide.json", json.dumps([{"id": 1, A: 2, B: 3}] * 2))],
)
def test_labels_that_a_program_outside_airflow_pivoted_are_withheld(lake, file, content):
    Path(file).write_text(content)

    def reader():
        load = pd.read_csv if file.endswith(".csv") else pd.read_json
        load(file).to_parquet("copy.parquet")

    seen = run(reader)
    assert [column.name for column in seen.inputs[file].columns] == ["id", "***"]
    assert [column.name for column in seen.outputs["copy.parquet"].columns] == ["id", "***"]


@pytest.mark.parametrize("writer", [downloaded, downloaded_to_a_file, passed_on, filtered, records_of_an_api, exported])
def test_a_header_that_plain_code_was_given_stays(lake, writer):
    assert labels_read(lake, writer) == [X, Y]


@pytest.mark.parametrize(("call", "expected"), [("db.execute()", False), ("operators.execute()", True)])
def test_a_method_of_the_same_name_elsewhere_is_not_taken_to_parse_json(call, expected):
    sources = {"dag.py": f"def task(): {call}", "operators.py": "def execute(): json.loads(text)"}
    assert RunningCode(sources, [("dag.py", "task")], []).parses_json is expected


def copied_as_bytes(lake):
    lake.save_object(lake.load_object(), "next.csv")


def copied_by_the_store(lake):
    lake.client.copy_object(Bucket=lake.bucket, Key="next.csv", CopySource=f"{lake.bucket}/out.csv")


def copied_to_a_file(lake):
    lake.client.download_file(lake.bucket, "out.csv", "next.csv")


@pytest.mark.parametrize("copy", [copied_as_bytes, copied_by_the_store, copied_to_a_file])
def test_a_copy_is_withheld_as_its_original_is(lake, copy):
    run(joined_in_memory, lake)
    assert labels_read(lake, copy) == ["id", "***"]


def test_a_glob_is_withheld_as_its_files_are(lake):
    def reader():
        duckdb.execute("COPY (FROM 'out*.csv.gz') TO 'copy.parquet'")

    run(compressed, lake)
    assert [column.name for column in run(reader).outputs["copy.parquet"].columns] == ["id", "***"]


def read_by_its_writer():
    Path("wide.csv").write_text(as_text(who for who, _ in query()))
    pd.read_csv("wide.csv").to_parquet("out")


def keyed_by_a_tables_cells():
    people = [who for who, _ in query()]
    pd.DataFrame([dict.fromkeys(["id", *people], day) for day in (1, 2)]).to_parquet("out")


def keyed_by_late_cells():
    with open("long.csv") as file:
        people = [row[0] for row in csv.reader(file)][-2:]
    pd.DataFrame([dict.fromkeys(["id", *people], day) for day in (1, 2)]).to_parquet("out")


def keyed_one_by_one():
    records = []
    for day in (1, 2):
        row = {"id": day}
        for who in from_an_api():
            row[who] = 1
        records.append(row)
    pd.DataFrame(records).to_parquet("out")


def keyed_by_a_comprehension():
    pd.DataFrame([{"id": day, **{who: len(who) for who in from_an_api()}} for day in (1, 2)]).to_parquet("out")


@pytest.mark.parametrize(
    "task",
    [read_by_its_writer, keyed_by_a_tables_cells, keyed_by_late_cells, keyed_one_by_one, keyed_by_a_comprehension],
)
def test_a_cell_is_no_name_however_many_records_share_it(lake, task):
    Path("long.csv").write_text("who,n\n" + "a,1\n" * 70_000 + f"{A},1\n{B},2\n")
    assert [column.name for column in run(task).outputs["out"].columns] == ["id", "***"]


def test_records_from_outside_keep_their_keys_beside_a_table_and_an_index(lake):
    def task():
        query().fetchall()
        by_name = {}
        for who in from_an_api():
            by_name[who] = {key.lower(): cell for key, cell in {name(2): who, name(3): 1}.items()}
        pd.DataFrame(list(by_name.values())).to_parquet("out")

    assert [column.name for column in run(task).outputs["out"].columns] == [name(2), name(3)]
