"""`scan dbt` on what the real dbt leaves in target/, against what its runs on PostgreSQL then show."""

import json
import os
import shutil
import subprocess
from types import SimpleNamespace

import psycopg
import pytest

from contrail.check.dbt_models import Models
from contrail.code.dbt.files import ProjectFiles
from contrail.code.dbt.sandbox import Sandbox
from contrail.code.project import Project
from contrail.model.slots import is_stand_in
from contrail.scan.facts import Dataset, Job, Note, Reader
from contrail.scan.sources.dbt.artifacts import read_manifest
from contrail.scan.sources.dbt.job_names import Runner
from contrail.scan.sources.dbt.source import Options, source
from contrail.store import Store
from contrail.store.database import tables as t
from contrail.support.errors import ContrailError
from tests.platform import engines
from tests.platform.test_cosmos import FIRST_RUNS
from tests.support.dbt_projects import FILES, LANDING, NOTHING_KNOWN, write_files
from tests.support.environments import ROOT
from tests.support.events import ask, load, rows
from tests.support.recording import record
from tests.support.scans import scan

pytestmark = pytest.mark.timeout(1800)

STAGES = ["parse", "selected", "compile", "docs"]


@pytest.fixture(scope="module")
def shop(postgres, tmp_path_factory):
    folder, url = write_files(tmp_path_factory.mktemp("shop"), FILES), postgres.create_database()
    with psycopg.connect(url) as connection:
        connection.execute(LANDING)
    database = url.rpartition("/")[2]
    programs = engines.dbt_programs()
    address = {"SHOP_HOST": "127.0.0.1", "SHOP_PORT": str(postgres.port), "SHOP_DATABASE": database}

    def dbt(*words, program="dbt", keep=None, **more):
        settings = os.environ | engines.NO_TELEMETRY | {"DBT_ENV_SECRET_PASSWORD": postgres.password} | more
        settings["PATH"] = os.pathsep.join([str(programs), settings["PATH"]])
        done = subprocess.run([programs / program, *words], cwd=folder, env=settings, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        if keep:
            shutil.copytree(folder / "target", folder / f"after_{keep}")

    def dbt_ol(name, *words):
        file = folder / f"{name}.jsonl"
        transport = json.dumps({"type": "file", "append": True, "log_file_path": str(file)})
        dbt(*words, program="dbt-ol", OPENLINEAGE__TRANSPORT=transport, OPENLINEAGE_NAMESPACE="default")
        return list(map(json.loads, file.read_text().splitlines()))

    with pytest.MonkeyPatch.context() as patch:
        for name, value in address.items():
            patch.setenv(name, value)
        dbt("parse", keep="parse")
        dbt("run", "--select", "stg_orders", keep="selected")
        dbt("compile", keep="compile")
        with record(database) as seen:
            dbt("build")
        dbt("docs", "generate", keep="docs")
        events = {
            "build": dbt_ol("build", "build"),
            "run": dbt_ol("run", "run"),
            "structured-logs": dbt_ol("logs", "--consume-structured-logs", "run"),
        }
        yield SimpleNamespace(folder=folder, database=database, seen=seen, events=events, password=postgres.password)


@pytest.fixture
def store(tmp_path):
    with Store(f"sqlite:///{tmp_path}/store.db") as store:
        yield store


def scanned(shop, stage, **options):
    return source(shop.folder, Options(target_path=f"after_{stage}", **options))


def facts(shop, stage, kind):
    return [fact for fact in scanned(shop, stage).read(NOTHING_KNOWN) if isinstance(fact, kind)]


def direct(edges):
    named = (edge for edge in edges if edge.type == "DIRECT" and not is_stand_in(edge.target_column))
    return {(edge.source, edge.source_column, edge.target, edge.target_column) for edge in named}


def edges_of(jobs):
    return direct(edge for job in jobs for step in job.steps for edge in step.columns)


def test_with_a_catalog_the_column_edges_are_those_of_a_run(shop):
    jobs = facts(shop, "docs", Job)
    assert [(job.name, job.gaps) for job in jobs if job.gaps] == []
    assert edges_of(jobs) == direct(shop.seen.observation.columns)


@pytest.mark.parametrize("stage", STAGES)
def test_the_datasets_are_those_of_a_run_and_no_edge_is_invented(shop, stage):
    jobs, run = facts(shop, stage, Job), shop.seen.observation
    assert {name for job in jobs for step in job.steps for name in step.reads | step.writes} == {
        *run.inputs,
        *run.outputs,
    }
    missed = direct(run.columns) - edges_of(jobs)
    assert edges_of(jobs) <= direct(run.columns)
    # The first is a star over a source, and the second asks the database for its columns.
    assert {target.name.rpartition(".")[2] for _, _, target, _ in missed} <= {"stg_people", "pivoted"}


def test_what_only_dbt_can_work_out_is_a_gap_with_its_tables(shop):
    (job,) = [job for job in facts(shop, "parse", Job) if job.gaps]
    assert job.name == f"{shop.database}.mart.shop.pivoted.build.run"
    assert {shop.seen.short(name) for step in job.steps for name in step.reads} == {
        "landing.orders",
        "mart_staging.stg_orders",
    }
    assert list(job.unknown.values()) == [{"*", None}]
    assert "until `dbt compile` has run: pivoted" in facts(shop, "parse", Note)[0].message


@pytest.mark.parametrize("stage", STAGES)
def test_an_incremental_model_reads_itself_however_it_was_compiled(shop, stage):
    (job,) = [job for job in facts(shop, stage, Job) if job.name.endswith("sales.build.run")]
    flows = {(shop.seen.short(a), shop.seen.short(b)) for step in job.steps for a in step.reads for b in step.writes}
    assert flows == {
        ("mart_staging.stg_orders", "mart.fact_sales"),
        ("mart.fact_sales", "mart.fact_sales"),
        ("mart.fact_sales", "landing.loads"),
    }


def test_labels_tests_and_exposures(shop):
    datasets = {shop.seen.short(fact.id): fact for fact in facts(shop, "docs", Dataset)}
    people, sales = datasets["landing.People"], datasets["mart.fact_sales"]
    assert (people.description, people.owners) == ("All who have signed up.", ["crm"])
    assert people.columns[1][:3] == ("email", "text", "Where to write.")
    assert (set(people.columns[1].tags), sales.owners, set(sales.tags)) == ({"pii"}, ["Finance"], {"gold"})
    assert (sales.kind, datasets["mart_staging.stg_orders"].kind) == ("TABLE", "VIEW")
    (board,) = facts(shop, "docs", Reader)
    assert (list(board.reads), board.owners, board.url) == ([sales.id], ["cfo@example.com"], "https://bi.example.com/7")
    assert {job.description for job in facts(shop, "docs", Job) if job.type == "TEST"} == {
        "Tests: unique(id)",
        "Tests: no_negative_sales",
        "Tests: no_negative_sales, not_null(id), relationships(id)",
    }


@pytest.mark.parametrize("stage", ["parse", "docs"])
def test_a_tagged_column_is_followed_and_no_value_is_kept(shop, store, stage):
    assert scan(store, scanned(shop, stage)).problems == []
    reached = {(each["name"].rpartition(".")[2], each["column"]) for each in ask(store, "pii")["findings"]}
    assert {("People", "email"), ("contacts_v2", "address"), ("mailing", "address")} <= {
        (name, column and column.lower()) for name, column in reached
    }
    impact = ask(store, "impact", name="landing.orders", column="amount")
    assert [each["name"] for each in impact["consumers"]] == ["revenue"]
    text = repr(list(store.events()))
    assert "LEAK" not in text
    assert shop.password not in text


@pytest.mark.parametrize("command", ["build", "run", "structured-logs"])
def test_dbt_ol_afterwards_adds_no_second_node_for_a_table_or_a_model(shop, store, command):
    def nodes():
        jobs = rows(store, t.jobs, "namespace", "name", "type")
        found = rows(store, t.datasets, "namespace", "name") | {job[:2] for job in jobs if job[2] not in ("JOB", "SQL")}
        return {(namespace, name.removeprefix(f"{shop.database}.")) for namespace, name in found}

    scan(store, scanned(shop, "parse", runner=Runner(command)))
    before = nodes()
    events = shop.events[command]
    load(store, events)
    # dbt-ol's own mistakes: it takes an ephemeral model for a table, names a source without its `identifier`, and
    # gives a `relationships` test to the other table.
    mistakes = {"mart.priced", "model.shop.priced", "landing.people", "mart_staging.shop.stg_orders.build.test"}
    assert {name for _, name in nodes() - before} <= mistakes
    assert len(before & {("default", event["job"]["name"].removeprefix(f"{shop.database}.")) for event in events}) >= 8


def test_a_manifest_of_another_target_is_refused(shop):
    with pytest.raises(ContrailError, match="not made for the target 'dev'"):
        scanned(shop, "parse", target="dev")


def test_check_finds_in_the_files_what_dbt_finds(shop):
    def below(folder):
        return sorted(path for path in folder.rglob("*") if path.is_file())

    models = Models(ProjectFiles(shop.folder, Project(), below), None, Sandbox(), None).by_key
    found = {each.node.id: {models[key].node.id for key in each.parents} for each in models.values()}
    entries = read_manifest(shop.folder / "after_parse/manifest.json").entries()
    kinds = ("model", "seed", "snapshot", "source")
    wanted = [each for each in entries.values() if each.resource_type in kinds or each.name == "no_negative_sales"]
    assert found == {each.unique_id: set(each.depends_on.nodes) for each in wanted}
    tables = {each.node.id: each.table.rpartition(".")[2] for each in models.values() if each.table}
    assert tables == {each.unique_id: each.node().identifier.lower() for each in wanted if each.relation_name}


def test_the_tasks_of_the_cosmos_example_are_those_that_it_runs(tmp_path):
    project = shutil.copytree(ROOT / "examples/cosmos/shop", tmp_path / "shop")
    output = {
        "type": "postgres",
        "host": "127.0.0.1",
        "port": 1,
        "user": "u",
        "pass": "p",
        "dbname": "d",
        "schema": "shop",
    }
    (project / "profiles.yml").write_text(json.dumps({"shop": {"target": "prod", "outputs": {"prod": output}}}))
    subprocess.run(
        [engines.dbt_programs() / "dbt", "parse"], cwd=project, env=os.environ | engines.NO_TELEMETRY, check=True
    )
    found = source(project, Options(runner=Runner(cosmos="shop"))).read(NOTHING_KNOWN)
    with_data = {task for task, flow in FIRST_RUNS.items() if flow != ">"}
    assert {(job.dag, job.task) for job in found if isinstance(job, Job)} == {("shop", task) for task in with_data}
