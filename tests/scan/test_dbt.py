"""`scan dbt` on manifests that are written here. tests/platform/test_scan_dbt.py has those of the real dbt."""

import json

import pytest
from typer.testing import CliRunner

from contrail.cli import build_app
from contrail.model.facets import WITHHELD
from contrail.model.names import respell
from contrail.scan.facts import Column, Dataset, Job, Note
from contrail.scan.sources.database.target import Target
from contrail.scan.sources.dbt.job_names import Runner
from contrail.scan.sources.dbt.source import Options, source
from contrail.store import Store
from contrail.support.errors import ContrailError
from tests.support.columns import derived
from tests.support.dbt_projects import NOTHING_KNOWN, entry, write_files, write_project
from tests.support.events import WAREHOUSE, ask, flows, load, run, task
from tests.support.scans import scan, source_of

HOST, PORT = WAREHOUSE.removeprefix("postgres://").split(":")
POSTGRES = {"type": "postgres", "host": HOST, "port": int(PORT), "dbname": "wh", "schema": "mart", "pass": "LEAK"}
RAW = "source.p.raw.people"
FROM_RAW = "from {{ source('raw', 'people') }}"
TEST = entry("t", "x", "model.p.b", kind="test", test_metadata={"name": "unique"}, attached_node="model.p.b")
CHAIN = [
    entry("people"),
    entry("a", f"select id {FROM_RAW}", RAW),
    entry("b", "select id from {{ ref('a') }}", "model.p.a"),
    TEST,
]


@pytest.fixture(autouse=True)
def no_settings_of_the_machine(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def store(tmp_path):
    with Store(f"sqlite:///{tmp_path}/store.db") as store:
        yield store


def facts(folder, kind, **options):
    return [fact for fact in source(folder, Options(**options)).read(NOTHING_KNOWN) if isinstance(fact, kind)]


def edges(job):
    found = (edge for step in job.steps for edge in step.columns)
    return {f"{edge.source_column} > {edge.target_column}" for edge in found}


@pytest.mark.parametrize(
    ("output", "quote", "database", "expected"),
    [
        (POSTGRES | {"host": "DB", "port": None}, '"', "wh", "postgres://db:5432 wh.mart.a"),
        (
            {"type": "redshift", "host": "sales.c9k2.eu-west-1.redshift.amazonaws.com", "port": 5439},
            '"',
            "wh",
            "redshift://sales.eu-west-1:5439 wh.mart.a",
        ),
        ({"type": "snowflake", "account": "Acme_Prod"}, "", "wh", "snowflake://acme-prod WH.MART.A"),
        ({"type": "snowflake", "account": "xy1.eu-west-1"}, "", "wh", "snowflake://xy1.eu-west-1.aws WH.MART.A"),
        ({"type": "bigquery", "project": "my-wh"}, "`", "my-wh", "bigquery my-wh.mart.a"),
        (
            {"type": "databricks", "host": "https://x.azuredatabricks.net/"},
            "`",
            "wh",
            "databricks://x.azuredatabricks.net wh.mart.a",
        ),
        ({"type": "trino", "host": "t", "port": 443}, '"', "wh", "trino://t:443 wh.mart.a"),
        ({"type": "sqlserver", "server": "sql,1444"}, '"', "wh", "mssql://sql:1444 wh.mart.a"),
        ({"type": "clickhouse", "host": "ch", "port": 9000}, "`", "", "clickhouse://ch:8123 mart.a"),
        (
            {"type": "athena", "region_name": "eu-west-1"},
            '"',
            "awsdatacatalog",
            "awsathena://athena.eu-west-1.amazonaws.com awsdatacatalog.mart.a",
        ),
        ({"type": "duckdb", "path": "data/wh.duckdb"}, '"', "wh", "duckdb://FOLDER/data/wh.duckdb wh.mart.a"),
        (
            {"type": "duckdb", "path": "x.db", "attach": [{"path": "/d/other.db", "alias": "wh"}]},
            '"',
            "wh",
            "duckdb:///d/other.db other.mart.a",
        ),
    ],
)
def test_each_warehouse_has_the_names_of_its_runs(tmp_path, output, quote, database, expected):
    names = {"quote": quote, "database": database}
    write_project(tmp_path, [entry("people", **names), entry("a", f"select id {FROM_RAW}", RAW, **names)], output)
    (job,) = facts(tmp_path, Job)
    (edge,) = (edge for step in job.steps for edge in step.columns)
    assert " ".join(respell(*edge.target)) == expected.replace("FOLDER", str(tmp_path))
    assert {edge.source, edge.target} == {fact.id for fact in facts(tmp_path, Dataset)}
    assert (job.gaps, edge.source_column.lower()) == ([], "id")


def profiles(host):
    outputs = {name: POSTGRES | {"host": f"{host}-{name}"} for name in ("prod", "ci")}
    return json.dumps({"p": {"target": "prod", "outputs": outputs}})


def test_the_profile_is_found_as_dbt_finds_it(tmp_path, monkeypatch):
    def host(**options):
        return source(project, Options(**options)).name.partition("//")[2].partition(":")[0]

    project = write_project(tmp_path / "project", CHAIN, POSTGRES)
    write_files(
        tmp_path, {f"{name}/profiles.yml": profiles(name[-3:]) for name in ("project", "home/.dbt", "env", "opt")}
    )
    assert host() == "ect-prod"
    (project / "profiles.yml").unlink()
    assert host() == "dbt-prod"
    monkeypatch.setenv("DBT_PROFILES_DIR", str(tmp_path / "env"))
    monkeypatch.setenv("DBT_TARGET", "ci")
    assert host() == "env-ci"
    assert host(profiles_dir=tmp_path / "opt", target="prod") == "opt-prod"
    assert source(project, Options(warehouse=Target.at("postgresql://me:LEAK@db"))).name == "p@postgres://db:5432"


@pytest.mark.parametrize(
    ("files", "says"),
    [
        ({"dbt_project.yml": None}, "is not a dbt project"),
        ({"target/manifest.json": None}, "run `dbt parse` first"),
        ({"target/manifest.json": '{"nodes": {'}, "manifest.json is not as dbt writes it"),
        ({"target/manifest.json": '{"metadata": {"dbt_schema_version": "/v4.json"}, "nodes": {}}'}, "older than 1.3"),
        ({"target/catalog.json": "[]"}, "catalog.json is not as dbt writes it"),
        ({"profiles.yml": None}, "no profiles.yml in"),
        ({"profiles.yml": "p:\n  password: LEAK: {"}, "not valid YAML at line 2"),
        ({"profiles.yml": "other: {a: LEAK}"}, "has no profile 'p'"),
        ({"profiles.yml": profiles("x").replace('"target": "prod"', '"target": "dev"')}, "It has: prod, ci"),
        ({"profiles.yml": profiles("{{ env_var('UNSET_HOST') }}")}, "needs the environment variable UNSET_HOST"),
        ({"profiles.yml": profiles("x").replace('"mart"', '"mine"')}, "not made for the target"),
    ],
)
def test_bad_input_is_named_and_no_secret_is(tmp_path, files, says):
    write_project(tmp_path, CHAIN, POSTGRES)
    for name, text in files.items():
        (tmp_path / name).unlink() if text is None else (tmp_path / name).write_text(text)
    with pytest.raises(ContrailError, match=says) as raised:
        facts(tmp_path, Job)
    assert "LEAK" not in str(raised.value)


@pytest.mark.parametrize(
    ("code", "fields", "reason", "traced"),
    [
        ("def model(dbt, session): ...", {"language": "python"}, "in Python", set()),
        (f"select {{{{ some.macro() }}}} as x, id {FROM_RAW}", {}, "only dbt can work out", {"id > id"}),
        (f"select {{{{ 'a' if flags.X else 'b' }}}} {FROM_RAW}", {}, "only dbt can decide", set()),
        (f"selec id {FROM_RAW}", {}, "could not all be told", set()),
        ("{% for i in range(9999) %}{{ range(9999) }}{% endfor %}", {}, "more than 1,000,000 steps", set()),
        (f"select {{{{ env_var('DBT_ENV_SECRET_X') }}}} {FROM_RAW}", {}, "only dbt can work out", set()),
    ],
)
def test_what_cannot_be_traced_is_unknown_and_keeps_its_tables(tmp_path, monkeypatch, code, fields, reason, traced):
    monkeypatch.setenv("DBT_ENV_SECRET_X", "leak")
    write_project(tmp_path, [entry("people"), entry("a", code, RAW, **fields)], POSTGRES)
    (job,) = facts(tmp_path, Job)
    assert reason in job.gaps[0].reason
    assert (edges(job), list(job.unknown.values())) == (traced, [{"*", None}])
    assert {name.name for step in job.steps for name in step.reads} == {"wh.raw.people"}
    assert "leak" not in repr(job)


def test_documented_columns_are_not_taken_for_all_and_a_later_schema_fills_a_star_in(tmp_path, store):
    people = entry("people", columns={"email": {"name": "email", "meta": {"contains_pii": True}}})
    write_project(tmp_path, [people, entry("a", f"select * {FROM_RAW}", RAW)], POSTGRES)
    listed = facts(tmp_path, Dataset)
    assert [[column.name for column in fact.columns] for fact in listed] == [["email", WITHHELD], []]

    scan(store, source(tmp_path, Options()))
    scan(store, source_of(Dataset(listed[0].id, [Column("id"), Column("email")], is_live=True)))
    reached = {(each["name"], each["column"]) for each in ask(store, "pii")["findings"]}
    assert reached == {("wh.raw.people", "email"), ("wh.mart.a", "email")}


def test_the_code_counts_for_more_than_an_old_catalog(tmp_path):
    entries = [
        entry("people"),
        entry("a", f"select id {FROM_RAW}", RAW),
        entry("b", "select * from {{ ref('a') }}", "model.p.a"),
    ]
    write_project(tmp_path, entries, POSTGRES, {"people": ["id"], "a": ["id", "gone"]})
    assert edges(facts(tmp_path, Job)[1]) == {"id > id"}


@pytest.mark.parametrize(
    ("content", "traced"),
    [("id,Name\r\n1,x".encode("utf-16"), {"id > id", "Name > Name"}), (b"id;Name\n", set()), (None, set())],
)
def test_a_seed_whose_columns_cannot_be_read_keeps_its_file(tmp_path, content, traced):
    write_project(tmp_path, [entry("s", "x", kind="seed", original_file_path="s.csv")], POSTGRES)
    if content:
        (tmp_path / "s.csv").write_bytes(content)
    (job,) = facts(tmp_path, Job)
    assert (edges(job), job.steps[0].reads) == (traced, {("file", f"{tmp_path}/s.csv")})
    assert any("seed s are not traced" in note.message for note in facts(tmp_path, Note)) == (not traced)


def test_a_long_chain_of_ephemeral_models_is_passed_through(tmp_path):
    entries = [entry("people"), entry("e0", f"select id {FROM_RAW}", RAW)]
    entries += [entry(f"e{n}", f"select id from {{{{ ref('e{n - 1}') }}}}", f"model.p.e{n - 1}") for n in range(1, 31)]
    for each in entries[1:-1]:
        each.update(config={"materialized": "ephemeral"}, relation_name=None)
    (job,) = facts(write_project(tmp_path, entries, POSTGRES), Job)
    assert (edges(job), job.gaps) == ({"id > id"}, [])


def built(name, parent):
    return [parent], [derived(f"wh.mart.{name}", id=f"{parent}:id")]


A, B = built("a", "wh.raw.people"), built("b", "wh.mart.a")
RUNS = {
    Runner("run"): [run("wh.mart.p.a", 0, *A), run("wh.mart.p.b", 0, *B)],
    Runner("structured-logs"): [run("model.p.a", 0, *A), run("model.p.b", 0, *B)],
    Runner(cosmos="shop"): [task("shop", "a_run", 0, *A), task("shop", "b.run", 0, *B)],
    Runner(task="shop.dbt"): [task("shop", "dbt", 0, A[0] + B[0], A[1] + B[1])],
}


@pytest.mark.parametrize("is_told", [True, False])
@pytest.mark.parametrize("runner", RUNS)
def test_the_jobs_are_those_that_run_if_the_scan_is_told_or_has_seen_them(tmp_path, store, runner, is_told):
    def writers():
        return {(job, target) for _, job, target in flows(store) if target}

    write_project(tmp_path, CHAIN, POSTGRES)
    options = Options(namespace="etl", runner=runner if is_told else Runner())
    scan(store, source(tmp_path, options))
    load(store, *RUNS[runner])
    if not is_told:
        scan(store, source(tmp_path, options))
    assert writers() == {(last["job"]["name"], each["name"]) for *_, last in RUNS[runner] for each in last["outputs"]}
    assert scan(store, source(tmp_path, options)).withdrawn == []


def test_a_task_that_only_prunes_a_table_does_not_take_its_model_over(tmp_path, store):
    load(store, task("gdpr", "prune", 0, [], ["wh.mart.a"]))
    scan(store, source(write_project(tmp_path, CHAIN, POSTGRES), Options()))
    assert ("wh.raw.people", "wh.mart.p.a.build.run", "wh.mart.a") in flows(store)


def test_the_command(tmp_path):
    write_project(tmp_path, CHAIN, POSTGRES)
    words = ["scan", "dbt", ".", "--namespace", "etl", "--cosmos", "shop", "--json", "--store", "sqlite:///new.db"]
    outcome = json.loads(CliRunner().invoke(build_app(), words, catch_exceptions=False).stdout)
    assert (outcome["origin"], outcome["found"]["datasets"], outcome["found"]["jobs"]) == (f"dbt:p@{WAREHOUSE}", 3, 3)


@pytest.mark.parametrize("address", ["host=crm dbname=crm", "host={{ run_started_at }} dbname=crm", "a_link"])
def test_a_table_on_another_server_is_named_or_a_gap(tmp_path, address):
    sql = f"select x from dblink('{address}', 'select x from leads') as far(x int)"
    [job] = facts(write_project(tmp_path, [entry("a", sql)], POSTGRES), Job)
    is_named = address.startswith("host=crm")
    assert [each.name for step in job.steps for each in step.reads] == ["crm.public.leads"] * is_named
    assert any("another server" in gap.reason for gap in job.gaps) != is_named
