"""Under `airflow dags test`: every source of lineage joins one run, nothing leaks, and no fault reaches a task."""

import re
import sqlite3
from pathlib import Path

import psycopg
import pytest

from tests.support import specification, unspelled
from tests.support.airflow import Airflow
from tests.support.lineage_events import Events, file_transport
from tests.support.web_api import web_api

HERE = Path(__file__).parent
STAGES = re.findall(r'"(\w+)": "contrail\.', (HERE / "dags" / "sources.py").read_text())


@pytest.fixture(scope="module")
def api():
    with web_api() as url:
        yield url


@pytest.fixture(scope="module")
def airflow(postgres, api, tmp_path_factory):
    home, warehouse = tmp_path_factory.mktemp("sources"), postgres.create_database()
    with psycopg.connect(warehouse) as db:
        db.execute("CREATE TABLE src AS SELECT 1 AS id, 'a' AS email; CREATE TABLE dst (id int, contact text)")
    sqlite3.connect(home / "faults.db").execute("CREATE TABLE done (stage)")
    package = home / "site" / "acme-1.dist-info"
    package.mkdir(parents=True)
    (package / "METADATA").write_text("Name: acme\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[openlineage.airflow.extractors]\nacme = acme:PackagedExtractor\n")
    settings = {
        "TEST_DATA": str(home),
        "PYTHONPATH": f"{home / 'site'}:{HERE / 'plugins'}",
        "AIRFLOW_CONN_WAREHOUSE": warehouse.replace("postgresql:", "postgres:"),
        "AIRFLOW_CONN_SNOW": "snowflake://etl:SECRET_IN_CONNECTION@acme-prod",
        "AIRFLOW_CONN_CRM": api.replace("//", "//etl:SECRET_IN_LOGIN@"),
        "AIRFLOW_VAR_NAMES": '{"n": "headcount"}',
        "AIRFLOW_VAR_API_KEY": "SECRET_IN_VARIABLE",
        "AIRFLOW__OPENLINEAGE__EXTRACTORS": "acme.ConfiguredExtractor",
        "AIRFLOW__OPENLINEAGE__DISABLED_FOR_OPERATORS": "acme.Writing",
        **file_transport(home / "events.jsonl"),
    }
    airflow = Airflow(home, HERE / "dags" / "sources.py", postgres.create_database(), settings).prepare()
    airflow.prefixes = (home, warehouse.rpartition("/")[2], ".public.")
    airflow.run("airflow", "variables", "set", "api_root", unspelled.name(0))
    airflow.run("airflow", "connections", "add", "stored", "--conn-uri", "postgres://db.invalid/wh")
    airflow.run(
        "airflow", "dags", "test", "sources", "--conf", '{"customer": "SECRET_IN_CONF", "table": "visits"}', check=False
    )
    airflow.run("airflow", "dags", "test", "passing_on")
    (package / "entry_points.txt").unlink()  # with an extractor installed, no START is plain
    airflow.fault_log = airflow.run("airflow", "dags", "test", "faults").stdout
    return airflow


@pytest.fixture(scope="module")
def events(airflow):
    return Events.read(airflow.home / "events.jsonl", *airflow.prefixes)


@pytest.mark.parametrize(
    ("task", "flow"),
    [
        ("own_method", "from_method > declared.csv own_method.csv"),
        ("extractor", "from_extractor > declared.csv extractor.csv"),
        ("entry_point", "from_entry_point > entry_point.csv"),
        ("broken", "> broken.csv declared.csv"),
        ("hanging", "from_method > hanging.csv"),
        ("sloppy", "after_none > sloppy.csv"),
        ("referring", "declared.csv named.csv >"),
        ("stored", "> wh.s.t"),
        ("tracked", "in.csv > declared.csv t tracked.csv"),
        ("aliased", "> aliased.csv"),
        ("from_alias", "aliased.csv >"),
        ("skipping", "> before_skip.csv"),
        ("skipping_operator", "> before_skip.csv"),
        ("announcing", "> announced announcing.csv"),
        ("in_duckdb", "> wh.main.orders wh.mart.totals"),
        ("templated", "wh.public.{{ 6 * 7 }} wh.raw.2026 > templated/{customer}.sql"),
        ("bad_template", "> declared.csv"),
        ("undeclared", "> undeclared.csv"),
        ("other_database", "DWH.RAW.ORDERS > DWH.MART.TOTALS"),
        ("early_connection", "> visits"),
        ("failing_statement", "src > dst"),
        ("sql", "src > dst"),
        ("check", "src >"),
        ("conf_in_paths", "> report_{customer}.csv {who}/visits.csv"),
        ("xcom_in_paths", "sources.who.return_value > card_{value}_headcount.csv"),
        ("keyed", "> sources.keyed.* sources.keyed.return_value sources.keyed.total"),
    ],
)
def test_every_source_adds_to_the_one_run(events, task, flow):
    assert events.flow(f"sources.{task}") == flow
    assert len(events.states(f"sources.{task}")) == 1


def test_a_transfer_operator_passes_its_columns_on(events):
    assert events.columns("passing_on.transfer") == {"src.id > dst.id", "src.email > dst.contact"}


def test_a_frame_keeps_its_lineage_from_task_to_task(events):
    xcom = "passing_on.load.return_value"
    assert events.columns("passing_on.load") == {f"src.id > {xcom}.id", f"src.email > {xcom}.contact"}
    assert events.columns("passing_on.save") == {f"{xcom}.contact > contacts.csv.contact"}


def test_a_dict_of_frames_keeps_its_lineage_from_task_to_task(events):
    xcom = "passing_on.load_both.return_value"
    assert events.columns("passing_on.load_both") == {f"src.id > {xcom}.id", f"src.email > {xcom}.contact"}
    assert events.columns("passing_on.save_one") == {f"{xcom}.contact > people.csv.contact"}


@pytest.mark.parametrize(
    ("task", "side", "path"),
    [
        ("get", "inputs", f"/{unspelled.name(0)}/orders"),
        ("sensor", "inputs", "/users/*"),
        ("hook", "outputs", "/contacts"),
    ],
)
def test_airflows_http_tasks_are_fully_seen(events, api, task, side, path):
    datasets = events.datasets(f"sources.http_{task}", side).values()
    assert [each["name"] for each in datasets if each["namespace"] == api] == [path]
    assert events.run_facet(f"sources.http_{task}", "contrail_observation")["coverage"] == "full"


def test_there_are_no_jobs_per_query(events):
    assert ".query." not in events.text
    assert events.columns("sources.sql") == {"src.id > dst.id", "src.email > dst.contact"}
    assert events.columns("sources.other_database") == {"DWH.RAW.ORDERS.AMOUNT > DWH.MART.TOTALS.TOTAL"}


def test_each_edge_says_how_it_is_known(events):
    outputs = events.datasets("sources.extractor", "outputs")
    evidence = {name: dataset["outputFacets"]["contrail_access"]["evidence"] for name, dataset in outputs.items()}
    assert evidence == {"declared.csv": "declared", "extractor.csv": "observed"}


@pytest.mark.parametrize(
    ("task", "message"), [("broken", "ValueError: no such key '***' of ***"), ("hanging", "TimeoutError: it took")]
)
def test_an_extractor_that_fails_shows_on_its_run(events, task, message):
    (error,) = events.run_facet(f"sources.{task}", "extractionError")["errors"]
    assert error["errorMessage"].startswith(message)


def test_a_checks_results_stay_on_its_table(events):
    (assertion,) = events.datasets("sources.check", "inputs")["src"]["facets"]["dataQualityAssertions"]["assertions"]
    assert (assertion["column"], assertion["success"]) == ("id", True)


def test_no_secret_reaches_the_transport_or_the_disk(airflow, events):
    spooled = "".join(path.read_text() for path in (airflow.home / "contrail").rglob("*.json*"))
    assert "sources.python" in spooled
    assert re.findall(r"SECRET_\w+", events.text + spooled + airflow.fault_log) == []


def test_an_xcoms_schema_has_the_names_that_a_variable_gives_and_no_other_label(events):
    (xcom,) = events.datasets("sources.labelled", "outputs").values()
    assert [column["name"] for column in xcom["facets"]["schema"]["fields"]] == ["headcount", "***"]


def test_what_is_masked_stays_useful(events):
    assert events.run_facet("sources.python", "errorMessage")["message"] == "no customer ***, with the key *** of ***"
    command = events.last("sources.bash")["job"]["facets"]["sourceCode"]["sourceCode"]
    assert command == "KEY=*** sort --key=*** --debug *** -o***"
    assert events.last("sources.sql")["job"]["facets"]["sql"]["query"].startswith(
        "INSERT INTO dst SELECT id, email FROM"
    )
    code = events.last("sources.python")["job"]["facets"]["contrail_code"]
    assert Path(code["file"]).read_text().splitlines()[code["line"] - 1] == "def leak(dag_run):"


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ("missing_key", "KeyError: 'amount'"),
        ("exiting", "***"),
        ("failing_macro", "no customer ***"),
        ("failing_template", "'***' has no attribute '***'"),
    ],
)
def test_an_exit_and_an_error_from_before_the_tasks_start_are_masked(events, task, message):
    assert events.run_facet(f"sources.{task}", "errorMessage")["message"] == message


@pytest.mark.parametrize("task", ["named", "referring"])
def test_a_callable_object_has_the_code_of_its_call(events, task):
    code = events.last(f"sources.{task}")["job"]["facets"]["contrail_code"]
    assert Path(code["file"]).read_text().splitlines()[code["line"] - 1].strip() == "def __call__(self):"


def test_a_program_that_cannot_be_seen_into_is_marked(events):
    observation = events.run_facet("sources.bash", "contrail_observation")
    assert (observation["coverage"], observation["reasons"]) == ("none", ["ran sort"])


@pytest.mark.parametrize(
    ("task", "gaps"),
    [
        ("native", [("cv2", ["file"])]),
        ("not_native", []),
        ("native_callable", [("cv2", ["file"])]),
        ("unknown_program", [("loader", ["*", "file", "//acme-prod:443"])]),
    ],
)
def test_a_gap_belongs_to_the_task_that_made_it_and_names_its_connections(events, task, gaps):
    observation = events.run_facet(f"sources.{task}", "contrail_observation")
    assert [(gap["subject"], gap["systems"]) for gap in observation.get("gaps", [])] == gaps


def test_opted_out_and_disabled_tasks_send_nothing(events):
    assert events.of("sources.opted_out") == events.of("sources.disabled_operator") == []
    assert "unrecorded" not in events.text


@pytest.mark.parametrize("stage", [*STAGES, "hanging_code", "hanging_summary"])
def test_a_fault_in_any_stage_leaves_the_task_whole(airflow, events, stage):
    assert airflow.wait_for("faults")[stage] == "success"
    assert (stage,) in sqlite3.connect(airflow.home / "faults.db").execute("SELECT * FROM done").fetchall()
    assert airflow.query("SELECT value FROM xcom WHERE task_id = :task", task=stage) == [(stage,)]
    assert events.states(f"faults.{stage}") == [["START", "COMPLETE"]]
    is_harmless = stage in ("code", "hanging_code", "spool", "record")
    assert (events.run_facet(f"faults.{stage}", "contrail_observation")["coverage"] == "full") == is_harmless


@pytest.mark.parametrize(
    ("event", "sender"),
    [
        ("faults.probe.START", "task"),
        ("faults.probe.COMPLETE", "fork"),
        ("sources.extractor.START", "fork"),
        ("faults.plain_outlet.START", "task"),
        ("faults.converted_outlet.START", "fork"),
    ],
)
def test_only_a_plain_start_is_sent_without_a_fork(airflow, event, sender):
    assert (airflow.home / f"{event}.sender").read_text() == sender


def test_outlets_wait_for_the_last_event(events):
    start, end = events.of("faults.plain_outlet")
    assert start["outputs"] == []
    assert "plain.csv" in [output["name"] for output in end["outputs"]]


def test_events_follow_the_specification(events):
    checked = set()
    for event in events.all:
        specification.check(event, event["schemaURL"])
        for owner in (event["run"], event["job"], *event["inputs"], *event["outputs"]):
            for name, facet in (
                item for group in owner if group.lower().endswith("facets") for item in owner[group].items()
            ):
                if facet["_producer"].startswith("urn:contrail") and not name.startswith("contrail_"):
                    specification.check(facet, facet["_schemaURL"])
                    checked.add(name)
    assert checked >= {"schema", "columnLineage", "outputStatistics", "sql", "extractionError"}
