import json
import os
import subprocess
import sys
import tarfile
import zipfile

import pytest

from contrail.capture.observed_facets import observation_facet
from contrail.delivery.scrub import Scrubber
from contrail.model.gaps import Gap
from contrail.privacy.user_code import UserCode
from tests.support.lineage_events import Events
from tests.support.unspelled import leaked, name, value

A, B = value(0), value(1)
X, Y = name(0), name(4)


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
        "job": {"facets": {"sql": {"query": f'SELECT id FROM "in/{A}.csv", {A}.t', "dialect": "duckdb"}}},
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
    file = f"s3://lake r_{Y}.csv"
    assert places(CODE, [other_table()], [file])[1:] == places(CODE, [file], conf={"which": Y}) == [file]


def places(source, inputs=(), outputs=(), conf=None):
    """The datasets of a run whose whole code is `source`, as they are sent."""
    code = UserCode()
    code.sources = {"dag.py": source}
    os.environ.pop("PYTEST_CURRENT_TEST", None)  # the environment vouches for words, and this holds the case
    event = {"run": {"facets": {"contrail_observation": {"reasons": []}}}}
    for side, uris in (("inputs", inputs), ("outputs", outputs)):
        event[side] = [dict(zip(("namespace", "name"), uri.split(" ", 1), strict=True)) for uri in uris]
    event = Scrubber(code=code, conf=conf).event(event)
    return [f"{each['namespace']} {each['name']}" for each in event["inputs"] + event["outputs"]]


TABLE = f"postgres://db:5432 wh.public.{X}"
XCOM = "xcom://default d.t.return_value"
CODE = "'s3://lake/report'"


@pytest.mark.parametrize(
    ("written", "masked"),
    [
        (f"s3://lake report_{A}.csv", "s3://lake report_{value}.csv"),
        (f"s3://lake {A} de {B}/report{A}.csv", "s3://lake {value}/{value}.csv"),
        (f"s3://lake {A}%20{B}_report_{4700 + 11}.csv", "s3://lake {value}_report_{value}.csv"),
        (f"s3://lake-{A.lower()} report.csv", "s3://lake-{value} report.csv"),
        (f"abfss://{A.lower()}@acme.dfs.core.windows.net a.csv", "abfss://{value}@acme.dfs.core.windows.net a.csv"),
        (f"sqlite:///lake/{A}.db t", "sqlite:///lake/{value}.db t"),
        (f"duckdb:///lake/{A}.duckdb {A}.main.t", "duckdb:///lake/{value}.duckdb {value}.main.t"),
        (f"s3://lake {X}_2026_07.csv.gz", None),
        (f"s3://lake report/region={name(1)}/batch_000417.parquet", None),
        ("s3://lake report/_delta_log/00000000000000000003.json", None),
    ],
)
def test_a_word_that_nothing_vouches_for_is_replaced_once_data_was_loaded(written, masked):
    assert places(CODE, [], [written]) == [written]
    assert places(CODE, [TABLE], [written]) == [TABLE, masked or written]


@pytest.mark.parametrize(
    ("conf", "written", "masked"),
    [
        ({"who": A}, f"s3://lake-{A.lower()} a.csv", "s3://lake-{who} a.csv"),
        ({"who": A}, f"sqlite:///lake/{A}.db t", "sqlite:///lake/{who}.db t"),
        ({"bucket": name(1)}, f"s3://{name(1)} a.csv", None),
        ({"into": f"s3://lake-{name(1)}/", "who": name(1)}, f"s3://lake-{name(1)} a.csv", None),
    ],
)
def test_conf_in_the_name_of_a_bucket_or_a_database(conf, written, masked):
    assert places(CODE, [TABLE], [written], conf) == [TABLE, masked or written]


@pytest.mark.parametrize(
    ("source", "inputs", "expected"),
    [
        (CODE, [XCOM], "report_{value}.csv"),
        (CODE, [], None),
        (f"{CODE}; S3ListOperator()", [XCOM], None),
        (f"{CODE}; os.listdir(); f'{{who}}.csv'", [], None),
        (f"{CODE}; f'report_{{table}}.csv'", [XCOM], None),
        (f"{CODE}\nfor each in os.listdir(): f'report_{{each}}'; f'report_{{each}}.csv'", [], None),
        (f"{CODE}; os.listdir(); f'{{OUT}}/report_{{row.who}}.csv'", [], "report_{value}.csv"),
        (f"{CODE}; os.listdir(); 'report_' + str(row['who']) + '.csv'", [], "report_{value}.csv"),
        (f"{CODE}; os.listdir(); 'report_%s.csv' % who.lower()", [], "report_{value}.csv"),
        (f"{CODE}; os.listdir(); 's3://lake/report_{{}}.csv'.format(who)", [], "report_{value}.csv"),
        (f"{CODE}; os.listdir(); OUT / f'report_{{self.who}}.csv'", [], "report_{value}.csv"),
    ],
)
def test_a_reader_without_word_from_the_writer(source, inputs, expected):
    file = f"report_{name(1)}.csv"
    assert places(source, [*inputs, f"s3://lake {file}"]) == [*inputs, f"s3://lake {expected or file}"]


@pytest.mark.parametrize("own", ["f'report_{who}.csv'", "'report'"])
def test_another_files_template_vouches_for_nothing(own):
    source = f"{own}; f's3://lake/{{shop}}/{{table}}.csv'; f'{{table}}.csv'"
    assert places(source, [XCOM], [f"s3://lake out/report_{A}.csv"]) == [XCOM, "s3://lake out/report_{value}.csv"]


def other_table():
    """No constant holds its name, since those vouch for their words."""
    return TABLE.replace(X, Y)


def test_a_gaps_scope_is_sent_as_the_namespaces_of_datasets_are():
    namespaces = [f"sqlite:///lake/{A}.db", f"s3://lake-{B.lower()}", "postgres://db:5432"]
    others = [f"duckdb:///lake/{value(2)}.duckdb", "sqlite://", "//db:*", "file", "*"]
    observation = observation_facet([Gap("ran psql", systems=(*namespaces, *others))], saw_data=True)
    outputs = [{"namespace": namespace, "name": "t"} for namespace in namespaces]
    code = UserCode()
    code.sources = {"dag.py": CODE}
    event = {"run": {"facets": {"contrail_observation": observation}}, "outputs": outputs}
    event = Scrubber(["postgres"], code=code).event(event)
    (gap,) = event["run"]["facets"]["contrail_observation"]["gaps"]
    assert gap["systems"][:3] == [output["namespace"] for output in event["outputs"]]
    assert gap["systems"][3:] == ["duckdb:///lake/{value}.duckdb", *others[1:]]
    assert not leaked(json.dumps(event))


def read_by_listing(*files, source=CODE):
    return [name.partition(" ")[2] for name in places(f"{source}; os.listdir()", [f"s3://lake {f}" for f in files])]


def test_a_reader_that_lists_files_withholds_all_that_their_writer_may_have_made():
    places(
        CODE,
        [other_table()],
        [f"s3://lake report/{A}.csv", f"s3://lake report/{Y}.csv", f"s3://lake report_{A}/data.csv"],
    )
    assert read_by_listing(f"report/{B}.csv") == ["report/{value}.csv"]
    assert read_by_listing(f"report_{B}") == ["report_{value}"]
    assert read_by_listing(f"report/{Y}.csv", f"{name(1)}.csv") == [f"report/{Y}.csv", f"{name(1)}.csv"]
    assert read_by_listing(f"report/{name(1)}.csv", source=repr(name(1))) == [f"report/{name(1)}.csv"]


@pytest.mark.parametrize(("who", "masked"), [(str(6 * 7), "report_{who}.csv"), (str(7**7), "report_***.csv")])
def test_a_number_from_the_writers_conf_is_withheld_by_its_reader(who, masked, monkeypatch):
    monkeypatch.setenv("INVOCATION_ID", f"9c1e{who}f07b3d")
    places(CODE, [], [f"s3://lake report_{who}.csv"], {"who": who})
    assert read_by_listing(f"report_{who}.csv") == [masked]


@pytest.mark.parametrize(
    ("file", "masked"),
    [
        (f"report_{A}.csv", "report_{value}.csv"),
        (f"report-{A} {B}/data.csv", "report-{value}/data.csv"),
        (f"report_{9**6}.csv", "report_{value}.csv"),
        (f"report_{Y}.csv", None),
        (f"report_{Y.upper()}.csv", None),
        (f"{Y.title()}.csv", None),
        ("report_" + "sreilppuS"[::-1] + ".csv", None),
    ],
)
def test_a_value_in_the_name_of_a_file_from_outside(file, masked):
    assert read_by_listing(file) == [masked or file]


@pytest.mark.parametrize(
    ("content", "is_cell"),
    [
        (f"who,n\r\n{Y},1\r\n", True),
        (f'n;who\n1;"{Y.title()}"', True),
        (f'{{"who": "{Y}"}}\n' * 2, True),
        (f"{Y},n\n1,2\n", False),
        (f"note,n\nof {Y},2\n", False),
    ],
)
def test_a_file_that_another_program_named_after_a_cell(tmp_path, content, is_cell):
    file = tmp_path / f"{Y}.txt"
    file.write_text(content)
    (sent,) = places(f"{str(tmp_path)!r}; os.listdir()", [f"file {file}"])
    assert sent == f"file {tmp_path}/{'{value}' if is_cell else Y}.txt"


@pytest.mark.parametrize(("variable", "expected"), [("WHO", "{value}"), ("TARGET_TABLE", Y)])
def test_a_variable_that_the_task_sets_vouches_only_for_a_place(monkeypatch, variable, expected):
    code = UserCode()
    code.sources = {"dag.py": CODE}
    monkeypatch.setenv(variable, Y)
    event = {"outputs": [{"namespace": "s3://lake", "name": f"{Y}.csv"}]}
    event["run"] = {"facets": {"contrail_observation": {"reasons": ["used the network"]}}}
    monkeypatch.delenv("PYTEST_CURRENT_TEST")
    assert Scrubber(code=code).event(event)["outputs"][0]["name"] == f"{expected}.csv"


def test_a_whole_path_in_a_readers_conf_does_not_undo_what_the_writer_withheld():
    file = f"s3://lake report_{A}.csv"
    assert places(CODE, [TABLE], [file])[1:] == places(CODE, [file], conf={"from": f"s3://lake/report_{A}.csv"})


def test_a_name_that_its_writer_sent_is_sent_by_a_reader_that_gets_it_as_data():
    file = f"s3://lake report_{Y}.csv"
    assert places(CODE, [XCOM, file]) != [XCOM, file]
    assert places(CODE, [other_table()], [file])[1:] == [file]
    assert places(CODE, [XCOM, file]) == [XCOM, file]


HELPER = """
class Report:
    def save(self): open("out/" + "_".join(["report", self.who]) + ".csv", "w").close()
"""
WRITER = """
import csv, os, shutil, sqlite3, subprocess, sys, tarfile, zipfile
import helper
for row in csv.DictReader(open("rows.csv")):
    report = helper.Report()
    report.who = row["who"]
    report.save()
    open(f"out/{row['table']}.txt", "w").close()
    sqlite3.connect("db_" + report.who).execute("CREATE TABLE t (n)")
for found in os.listdir("drop"):
    shutil.copy(f"drop/{found}", f"out/{found}")
open(f"out/for_{sys.argv[2]}.csv", "w").close()
open("out/" + open("names.yaml").read().split()[1], "w").close()
open("out/" + os.environ["FEED"], "w").close()
zipfile.ZipFile("a.zip").extractall("out")
tarfile.open("a.tar").extractall("out")
subprocess.run("sh job.sh", shell=True)
"""
READER = "import os\nfor each in os.scandir('out'): open(each.path).close()"


def test_a_cell_in_a_files_name_reaches_neither_the_writers_event_nor_the_readers(tmp_path):
    table, listed, configured, exported, zipped, tarred, scripted = (f"{name(number)}.txt" for number in range(7))

    def contrail(command, *arguments):
        words = [sys.executable, "-m", "contrail", command, "--store", "sqlite:///lineage.db", *arguments]
        environment = os.environ | {"FEED": exported}
        return subprocess.run(words, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True).stdout

    (tmp_path / "out").mkdir()
    (tmp_path / "drop").mkdir()
    files = {
        "write.py": WRITER,
        "helper.py": HELPER,
        "read.py": READER,
        "rows.csv": f"who,table\n{A},{X}\n{B},{X}",
        f"drop/{listed}": "",
        "names.yaml": f"to: {configured}",
        "job.sh": f"echo 1 > out/{scripted}",
    }
    for file, text in files.items():
        (tmp_path / file).write_text(text)
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as zip_file, tarfile.open(tmp_path / "a.tar", "w") as tar_file:
        zip_file.writestr(zipped, "")
        tar_file.addfile(tarfile.TarInfo(tarred))
    contrail("run", "write.py", "--patient", value(2))
    contrail("run", "read.py")

    events = Events(contrail("export"), tmp_path)
    kept = (table, listed, configured, exported, zipped, tarred, scripted)
    names = {f"out/{file}" for file in ("report_{value}.csv", "for_{patient}.csv", *kept)}
    assert set(events.datasets("write", "outputs")) - {"t"} == set(events.datasets("read", "inputs")) == names
    assert not leaked(events.text)


def test_files_that_a_library_lists_keep_their_names(tmp_path):
    (tmp_path / X).mkdir()
    (tmp_path / X / f"{name(1)}.csv").write_text("")
    (tmp_path / "folders.txt").write_text(X)
    (tmp_path / "job.py").write_text("import shutil\nshutil.make_archive('all', 'zip', open('folders.txt').read())")
    store = ["--store", "sqlite:///lineage.db"]
    subprocess.run([sys.executable, "-m", "contrail", "run", *store, "job.py"], cwd=tmp_path, check=True)
    exported = subprocess.check_output([sys.executable, "-m", "contrail", "export", *store], cwd=tmp_path, text=True)
    assert set(Events(exported, tmp_path).datasets("job", "inputs")) == {"folders.txt", f"{X}/{name(1)}.csv"}


@pytest.mark.parametrize(
    ("binding", "is_kept"),
    [
        ("for a in 'jq':\n for b in string.ascii_lowercase[:9]: pass", True),
        ("PAIRS = [('j', 'b')]\nfor a, b in sorted(PAIRS): pass", True),
        ("a = 'j'\nfor b in rows: pass", False),
        ("a = 'j'\nletters = []\nletters.append(row.initial)\nfor b in letters: pass", False),
        ("a = 'j'\nletters = {}\nletters[0] = row.initial\nb = letters[0]", False),
        ("a = b = 'j'\ndef save(b): pass", False),
    ],
)
def test_a_name_that_the_code_computes_from_its_constants_stays(binding, is_kept):
    word = name(2)
    _, written = places(f"{CODE}\n{binding}\nf'report_{{a}}{{b}}.csv'", [TABLE], [f"s3://lake report_{word}.csv"])
    assert written == f"s3://lake report_{word if is_kept else '{value}'}.csv"


@pytest.mark.parametrize(("namespace", "start"), [("kafka://k:9092", ""), ("mongodb://m:27017", "shop.")])
def test_a_cell_in_the_name_of_a_topic_or_a_collection(namespace, start):
    def used(name, side):
        return {"namespace": namespace, "name": start + name, side: {"contrail_access": {"evidence": "observed"}}}

    code = UserCode()
    code.sources = {"dag.py": "client.shop.visits; f'report_{who}'"}
    event = {
        "run": {"facets": {"contrail_observation": {"reasons": []}}},
        "inputs": [used("visits", "inputFacets")],
        "outputs": [used(f"report_{A}", "outputFacets")],
    }
    event = Scrubber(code=code).event(event)
    assert [each["name"] for each in event["inputs"] + event["outputs"]] == [f"{start}visits", start + "report_{value}"]
