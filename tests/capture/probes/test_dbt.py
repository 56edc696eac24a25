"""The dbt probe on real PostgreSQL, with a stand-in for dbt's runner. tests/platform runs dbt itself."""

import subprocess
import sys
import threading
from types import ModuleType
from types import SimpleNamespace as Object

import psycopg
import pytest

from contrail.capture.probes.tools import dbt, dbt_project
from contrail.capture.run_lineage import RunLineage
from tests.support.recording import record


def node(name, code="", kind="model", parents=(), **fields):
    usual = {
        "unique_id": name,
        "name": name,
        "identifier": name,
        "relation_name": name,
        "database": "db",
        "schema": "public",
        "package_name": "shop",
        "resource_type": kind,
        "original_file_path": f"{kind}s/{name}.{'csv' if kind == 'seed' else 'sql'}",
        "raw_code": code,
        "config": Object(),
        "unrendered_config": {},
        "is_ephemeral_model": False,
        "depends_on_nodes": parents,
    }
    return Object(**usual | fields)


def manifest(*nodes, **macros):
    macros = {name: Object(name=name, package_name="shop", macro_sql=text) for name, text in macros.items()}
    return Object(nodes={each.unique_id: each for each in nodes}, sources={}, macros=macros)


def project(root="/shop", **variables):
    return Object(
        project_name="shop",
        project_root=str(root),
        vars=Object(to_dict=lambda: variables),
        args=Object(which="build"),
        credentials=Object(type="postgres"),
    )


@pytest.fixture(autouse=True)
def adapters(monkeypatch):
    factory = ModuleType("dbt.adapters.factory")
    factory.get_adapter_package_names = lambda adapter: ["dbt"]
    monkeypatch.setitem(sys.modules, factory.__name__, factory)


def build(url, root, scripts):
    """Run each node's statements in a thread of its own, through the probe's wrappers."""

    @dbt._following_node
    def run_node(runner, manifest):
        with psycopg.connect(url) as connection:
            for statement in runner.statements:
                connection.execute(statement)
        status = "fail" if runner.node.resource_type == "test" else "success"
        return Object(status=status, agate_table=Object(column_names=("Code",)))

    @dbt._sorting_reports
    def run_task(task):
        nodes = manifest(*(each for each, _ in scripts))
        for each, statements in scripts:
            runner = Object(node=each, config=project(root), statements=statements)
            thread = threading.Thread(target=run_node, args=(runner, nodes))
            thread.start()
            thread.join()

    run_task(None)


def test_one_run_of_many_nodes_keeps_them_apart(postgres_url, tmp_path):
    home, copy = tmp_path / "shop", tmp_path / "copy"
    (home / "seeds").mkdir(parents=True)
    (home / "seeds/codes.csv").write_text("Code\na\n")
    copy.mkdir()
    for name in ("seeds", "dbt_project.yml"):
        (copy / name).symlink_to(home / name)
    with psycopg.connect(postgres_url) as connection:
        connection.execute("CREATE TABLE cats AS SELECT 1 AS id; CREATE TABLE dogs AS SELECT 2 AS id")
    swap = ["CREATE TABLE b__dbt_tmp AS SELECT id FROM dogs", "ALTER TABLE b__dbt_tmp RENAME TO b"]
    generic = {"attached_node": "b", "column_name": "id", "test_metadata": Object(name="relationships")}
    scripts = [
        (node("codes", kind="seed"), ["CREATE TABLE codes (code text)", "INSERT INTO codes (code) VALUES ('a')"]),
        (node("a"), ["SELECT code FROM codes", "CREATE TABLE a AS SELECT id FROM cats"]),
        (node("b"), swap),
        (node("b_in_a", kind="test", parents=("a", "b"), **generic), ["SELECT count(*) FROM a, b"]),
    ]

    with record(f"{postgres_url.rpartition('/')[2]}.public") as seen:
        build(postgres_url, copy, scripts)
        subprocess.run(["sh", "-c", "unheard-of-program || true"], capture_output=True)

    sources = {name: set(map(seen.short, access.sources)) for name, access in seen.outputs.items()}
    seed = str(home / "seeds/codes.csv").lstrip("/")
    assert sources == {"codes": {seed}, "a": {"cats", "codes"}, "b": {"dogs"}}
    assert seen.columns == {f"{seed}.Code > codes.code", "cats.id > a.id", "dogs.id > b.id"}
    assert seen.outputs["b"].rows == 1
    checks = {name: access.facets.get("dataQualityAssertions") for name, access in seen.outputs.items()}
    assert [name for name in checks if checks[name]] == ["b"]
    assert checks["b"]["assertions"] == [
        {"name": "b_in_a", "assertion": "relationships", "column": "id", "success": False}
    ]
    event = RunLineage(seen.observation).add_to({"run": {}, "job": {}}, lambda sql, dialect: sql)
    assert event["job"]["facets"]["contrail_code"]["coversSql"]


def test_sql_of_the_tasks_own_takes_the_place_of_dbts(postgres_url, tmp_path):
    with record() as seen, psycopg.connect(postgres_url, autocommit=True) as connection:
        build(postgres_url, tmp_path, [(node("a"), ["CREATE TABLE a AS SELECT 1 AS id"])])
        connection.execute("SELECT id FROM a")
        build(postgres_url, tmp_path, [(node("b"), ["CREATE TABLE b AS SELECT 1 AS id"])])
    job_facets = RunLineage(seen.observation).add_to({"run": {}, "job": {}}, lambda sql, dialect: sql)["job"]["facets"]
    assert job_facets["sql"]["query"] == "SELECT id FROM a"
    assert "coversSql" not in job_facets["contrail_code"]


def code_hash(
    code="select {{ cents('a') }} from {{ ref('inner') }}",
    inner="select {{ var('floor') }}",
    source="landing.orders",
    settings=(),
    variables=(),
    **macros,
):
    model = node("model", code, parents=("inner",), unrendered_config=dict(settings))
    ephemeral = node("inner", inner, parents=("orders",), is_ephemeral_model=True)
    macros = {"cents": "{{ rounded(x) }}", "postgres__rounded": "round(x)", "unused": "1"} | macros
    nodes = manifest(model, ephemeral, node("orders", relation_name=source), **macros)
    return dbt_project.code_hash(model, project(**{"floor": 1, "other": 1} | dict(variables)), nodes)


@pytest.mark.parametrize(
    ("edit", "is_a_change"),
    [
        ({"code": "select 1"}, True),
        ({"inner": "select 2"}, True),
        ({"source": "landing.orders_v2"}, True),
        ({"postgres__rounded": "floor(x)"}, True),
        ({"settings": {"materialized": "table"}}, True),
        ({"variables": {"floor": 2}}, True),
        ({"code": "select {{ cents('a') }}\r\n  from {{ ref('inner') }}\r\n"}, False),
        ({"unused": "2"}, False),
        ({"settings": {"tags": ["daily"]}}, False),
        ({"variables": {"other": 2}}, False),
    ],
)
def test_a_models_code_is_what_the_user_wrote_for_it(edit, is_a_change):
    assert (code_hash(**edit) != code_hash()) == is_a_change
