import json
import subprocess
import sys

import pytest

from contrail.delivery.scrub import Scrubber
from contrail.privacy.templates import templates_in
from contrail.privacy.user_code import UserCode
from tests.support.lineage_events import Events
from tests.support.unspelled import leaked, name, value

A, B = value(0), value(1)
X = name(0)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path / "home"))


def sent(path, conf, side="outputs"):
    event = Scrubber(code=UserCode(), conf=conf).event({side: [{"namespace": "s3://lake", "name": path}]})
    return event[side][0]["name"]


@pytest.mark.parametrize(
    ("conf", "path", "masked"),
    [
        ({"patient": A}, f"out/report_{A}.csv", "out/report_{patient}.csv"),
        ({"patient": A}, f"{A.upper()}/report{A}.csv", "{patient}/report{patient}.csv"),
        ({"patient": f"{A} {B}"}, f"{A}-{B}/{B}.csv".lower(), "{patient}/{patient}.csv"),
        ({"visit": {"patient": [B, A]}}, f"{A}.csv", "{patient}.csv"),
        ({"visits": {A: {X: B}}}, f"{A}/{B}.csv", "{visits}/{visits}.csv"),
        ({"patient": 4700 + 11}, f"p_{4700 + 11}.csv", "p_{patient}.csv"),
        ({"patient": A, "into": f"s3://lake/{X}/"}, f"{X}/{A}.csv", X + "/{patient}.csv"),
        ({"from": f"s3://lake/in/{X}.csv"}, f"in/{X}.csv", None),
        ({"from": f"{X}.csv", "who": X}, f"in/{X}.csv", None),
        ({"table": X}, f"export/{X}.csv", None),
        ({"mode": "export"}, "export/a.csv", None),
        ({"patient": "jx"}, f"{X}.csv", None),
    ],
)
def test_a_word_from_a_runs_conf_becomes_its_key(conf, path, masked):
    assert sent(path, conf) == (masked or path)


def test_a_name_is_the_same_wherever_an_event_repeats_it():
    def file(path, **facets):
        rows = {"outputStatistics": {"rowCount": 2}}
        return {"namespace": "file", "name": path, "facets": facets, "outputFacets": rows}

    source = {"namespace": f"duckdb:///db/{A}.duckdb", "name": f"{A}.main.t"}
    columns = {"fields": {"id": {"inputFields": [source | {"field": "id"}]}}}
    event = {
        "run": {"facets": {"contrail_observation": {"reasons": [f"ran {A}.sh"]}, "own": {"at": f"/o/{A}.csv"}}},
        "job": {"facets": {"sql": {"query": f'SELECT id FROM "in/{A}.csv"', "dialect": "duckdb"}}},
        "inputs": [source],
        "outputs": [file(f"/o/{A}.csv", columnLineage=columns), file(f"/o/{B}.csv")],
    }
    scrubbed = Scrubber(parameters={"who": [A, B]}).event(event)
    assert not leaked(json.dumps(scrubbed))
    (output,) = scrubbed["outputs"]
    assert (output["name"], output["outputFacets"]["outputStatistics"]) == ("/o/{who}.csv", {"rowCount": 4})
    assert scrubbed["inputs"] == [{"namespace": "duckdb:///db/{who}.duckdb", "name": "{who}.main.t"}]
    assert output["facets"]["columnLineage"]["fields"]["id"]["inputFields"] == [scrubbed["inputs"][0] | {"field": "id"}]


def test_a_reader_names_a_file_as_its_writer_did():
    assert sent(f"r_{A}.csv", {"patient": A}) == sent(f"r_{A}.csv", {}, "inputs") == "r_{patient}.csv"
    assert sent(f"r_{X}.csv", {}) == sent(f"r_{X}.csv", {"which": X}, "inputs") == f"r_{X}.csv"


@pytest.mark.parametrize(
    "built",
    [
        'f"{OUT}/r_{row.who}.csv"',
        '"r_" + str(row["who"]) + ".csv"',
        '"r_%s.csv" % row.who.lower()',
        '"s3://lake/out/r_{}.csv".format(row.get("who"))',
        'OUT / f"r_{row.who}.csv"',
    ],
)
def test_each_way_to_build_a_name_from_data_is_found(built):
    templates = templates_in(f"for row in read_csv(path).itertuples():\n    save({built})")
    assert {(each.keys[0], each.pattern.search("out/r_ann.csv")[1]) for each in templates} == {("who", "ann")}


def test_data_is_followed_through_tasks_but_not_to_a_namesake():
    source = """
def people(): return [row[0] for row in hook.get_records(sql)]
def report(who): save(f"report_{who}.csv")
def export(who): save(f"export_{who}.csv")
report.expand(who=people())
export(os.environ["WHO"])
"""
    (template,) = templates_in(source)
    assert template.pattern.search("report_ann.csv")


WRITER = """
import csv, os, shutil, sys
for row in csv.DictReader(open("rows.csv")):
    open(f"out/report_{row['who']}.csv", "w").close()
    open(f"out/{row['table']}.txt", "w").close()
for found in os.listdir("drop"):
    shutil.copy(f"drop/{found}", f"out/{found}")
open(f"out/for_{sys.argv[2]}.csv", "w").close()
"""
READER = "import os\nfor each in os.scandir('out'): open(each.path).close()"


def test_a_cell_in_a_files_name_reaches_neither_the_writers_event_nor_the_readers(tmp_path):
    def contrail(command, *arguments):
        words = [sys.executable, "-m", "contrail", command, "--store", "sqlite:///lineage.db", *arguments]
        return subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, check=True).stdout

    (tmp_path / "out").mkdir()
    (tmp_path / "drop").mkdir()
    files = {"write.py": WRITER, "read.py": READER, "rows.csv": f"who,table\n{A},{X}\n{B},{X}", f"drop/{X}.csv": ""}
    for file, text in files.items():
        (tmp_path / file).write_text(text)
    contrail("run", "write.py", "--patient", value(2))
    contrail("run", "read.py")

    events = Events(contrail("export"), tmp_path)
    names = {"out/report_{who}.csv", "out/for_{patient}.csv", f"out/{X}.txt", f"out/{X}.csv"}
    assert set(events.datasets("write", "outputs")) == set(events.datasets("read", "inputs")) == names
    assert not leaked(events.text)
