"""Readers that only the repository knows: dbt's models, and DAGs that have not run."""

import pytest

from contrail.check.review import fails
from contrail.model.lineage import ColumnEdge, DatasetId, Step
from contrail.scan.facts import Job, Reader
from contrail.store import Store
from tests.check.test_review import reasons, report_of
from tests.support.columns import derived
from tests.support.dbt_projects import FILES
from tests.support.events import WAREHOUSE, change, dataset, load, schema, task
from tests.support.scans import scan, source_of

SOURCES = "sources: [{name: raw, tables: [{name: people}, {name: orders}]}]\n"
PROJECT = {
    "dbt_project.yml": "name: p\nvars: {kept: [id, last_name]}",
    "models/sources.yml": SOURCES,
    "models/stg.sql": "select id, last_name, age from {{ source('raw', 'people') }}",
}
WITHOUT = {"models/stg.sql": "select id, age from {{ source('raw', 'people') }}"}
STAR = "select * from {{ ref('stg') }}"


@pytest.fixture(scope="module")
def empty(tmp_path_factory):
    with Store(f"sqlite:///{tmp_path_factory.mktemp('store')}/empty.db") as store:
        yield store


@pytest.fixture
def review(repository, empty):
    def review(before, after, store=empty):
        repository.start(before)
        repository.write(after)
        return report_of(repository, store, is_store_named=False)

    return review


def hurt(report):
    """Each reader, with `?` after one that is only possible."""
    readers = (reader for each in report["changes"] for reader in each["readers"])
    return " ".join(sorted({each["name"] + "?" * (each["certainty"] != "certain") for each in readers}))


def models(**texts):
    return {f"models/{name}.sql": text for name, text in texts.items()}


def dag(name, sql, conn_id="wh"):
    operator = f"SQLExecuteQueryOperator(task_id='load', conn_id={conn_id!r}, sql={sql!r})"
    return {f"dags/{name}.py": f"with DAG({name!r}):\n    {operator}\n"}


def with_tests(*tests, column="last_name", model="stg"):
    return {"models/tests.yml": f"models: [{{name: {model}, columns: [{{name: {column}, tests: {list(tests)}}}]}}]"}


IF = "select id from {{{{ ref('stg') }}}} {{% if {} %}} where last_name > 'a' {{% endif %}}"
EXPOSURE = "exposures: [{name: board, type: dashboard, owner: {name: Ann}, depends_on: [\"ref('%s')\"]}]"
MACRO = "{% macro full_name() %} upper(last_name) {% endmacro %}"


@pytest.mark.parametrize(
    ("others", "expected"),
    [
        (models(a="select last_name from {{ ref('stg') }}"), "a"),
        (models(a='SELECT s.LAST_NAME FROM {{ref("p", "stg")}} AS s;'), "a"),
        (models(a="select stg.last_name from {{ ref('stg') }}"), "a"),
        (models(a="select id from {{ ref('stg') }} -- no last_name"), ""),
        (models(a="select id, 'last_name' as last_name from {{ ref('stg') }}"), ""),
        (models(a="select last_name from {{ source('raw', 'people') }}"), ""),
        (models(a="select o.last_name from {{ ref('stg') }} s join {{ source('raw', 'orders') }} o using (id)"), ""),
        (models(a="select last_name from {{ ref('stg') }} s join {{ source('raw', 'orders') }} o using (id)"), "a"),
        (models(a="with s as (select * from {{ ref('stg') }}) select id from s"), ""),
        (models(a="with s as (select * from {{ ref('stg') }}) select id from s order by last_name"), "a"),
        (models(a="with s as (select id, last_name from {{ ref('stg') }}) select id from s"), "a"),
        (models(a=STAR, b="select id from {{ ref('a') }}"), ""),
        (models(a=STAR, b="select *, 1 as n from {{ ref('a') }}", c="select last_name from {{ ref('b') }}"), "c"),
        (models(a="{{ config(materialized='ephemeral') }}" + STAR, b="select last_name from {{ ref('a') }}"), "b"),
        (models(a="select * except (last_name) from {{ ref('stg') }}"), "a"),
        (models(a=STAR + " union all select * from {{ source('raw', 'people') }}"), "a?"),
        (
            models(
                a="select id, last_name as n from {{ ref('stg') }}",
                b="select n from {{ ref('a') }}",
                c="select id from {{ ref('a') }}",
            ),
            "a b",
        ),
        (models(a="select {{ full_name() }} as n from {{ ref('stg') }}") | {"macros/m.sql": MACRO}, "a"),
        (models(a="select {{ var('kept') | join(', ') }} from {{ ref('stg') }}"), "a"),
        (models(a="select {{ var('other', 'age') }} from {{ ref('stg') }}"), ""),
        (models(a="{{ config(materialized='incremental') }}" + IF.format("is_incremental()")), "a"),
        (models(a=IF.format("target.name == 'prod'")), "a"),
        (models(a=IF.format("false")), ""),
        (models(a="{{ config(enabled=false) }} select last_name from {{ ref('stg') }}"), ""),
        (models(a="select {{ dbt_utils.generate_surrogate_key(['id', 'last_name']) }} k from {{ ref('stg') }}"), "a"),
        (models(a="select {{ dbt_utils.generate_surrogate_key(['id']) }} as k from {{ ref('stg') }}"), ""),
        (models(a="select {{ dbt.date_trunc('day', 'age') }}::{{ dbt.type_int() }} d from {{ ref('stg') }}"), ""),
        (
            models(a="select {{ dbt_utils.star(ref('stg'), except=['age']) }} from {{ ref('stg') }}")
            | models(b="select last_name from {{ ref('a') }}"),
            "b",
        ),
        (models(a="select {{ other.secret() }} as k from {{ ref('stg') }}"), "a?"),
        (models(a="select id from {{ ref('stg') }} {{ other.where_clause() }}"), "a?"),
        (models(a="select id, '{{ var('x') }}' x from {{ ref('stg') }} join {{ var('s') }}.t using (id)"), ""),
        (models(a="{{ other.whole_model(ref('stg')) }}"), "a?"),
        (models(a="select id {% for c in run_query('x') %}, 1{% endfor %} from {{ ref('stg') }}"), "a?"),
        (models(a="{% for n in run_query('x') %} select 1 from {{ ref(n) }} {% endfor %}"), "a?"),
        (models(a="select last_name from {{ ref('stg') }} {% if"), "a?"),
        (models(a="select last_name from mart.stg"), "a"),
        (models(a="select last_name from mart.stg {% if"), "a?"),
        (models(a="selec last_name fro {{ ref('stg') }}"), "a?"),
        ({"models/a.py": "def model(dbt, session):\n    return dbt.ref('stg')"}, "a?"),
        ({"snapshots/s.sql": "{% snapshot h %} select last_name from {{ ref('stg') }} {% endsnapshot %}"}, "h"),
        ({"snapshots/s.yml": "snapshots: [{name: h, relation: ref('stg'), config: {unique_key: last_name}}]"}, "h"),
        ({"tests/t.sql": "select 1 from {{ ref('stg') }} where last_name is null"}, "t"),
        ({"analyses/t.sql": "select last_name from {{ ref('stg') }}"}, ""),
        (with_tests("not_null"), "not_null on stg.last_name"),
        (with_tests("not_null", model="a") | models(a=STAR), "not_null on a.last_name"),
        (with_tests(), ""),
        (with_tests({"accepted_values": {"values": ["last_name"]}}, column="id"), ""),
        (with_tests({"unique": {"config": {"where": "last_name is null"}}}, column="id"), "unique on stg.id"),
        (
            with_tests({"relationships": {"to": 'ref("stg")', "field": "last_name"}}, model="a")
            | models(a="select 1 x"),
            "relationships on a.last_name",
        ),
        ({"models/e.yml": EXPOSURE % "stg"}, "board"),
        ({"models/e.yml": EXPOSURE % "a"} | models(a="select id from {{ ref('stg') }}"), ""),
        (dag("d", "insert into x.y (n) select last_name from analytics.stg"), "d.load"),
        (dag("d", "insert into x.y (n) select id from analytics.stg"), ""),
    ],
)
def test_a_model_loses_a_column(review, others, expected):
    report = review(PROJECT | others, WITHOUT)
    assert [(each["table"], each["column"], each["change"]) for each in report["changes"]] == [
        ("stg", "last_name", "dropped")
    ]
    assert hurt(report) == expected
    assert fails(report, strict=False) == any(not name.endswith("?") for name in expected.split())


READER = models(a="select id, last_name from {{ ref('stg') }}")
MOVED = {"models/stg.sql": None, "models/people.sql": PROJECT["models/stg.sql"]}
VERSIONS = "models: [{name: v, latest_version: %d, versions: [{v: 1}, {v: 2}]}]"
VERSIONED = models(v_v1="select 1 as x, 2 as y", v_v2="select 1 as x", a="select y from {{ ref('v') }}")
ALL_OF_SOURCE = models(stg="select * from {{ source('raw', 'people') }}")


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (READER, WITHOUT | models(a="select id from {{ ref('stg') }}"), ""),
        (READER, WITHOUT | {"models/a.sql": None}, ""),
        (models(a=STAR, b="select last_name from {{ ref('a') }}"), WITHOUT | models(b="select 1 n"), ""),
        (with_tests("not_null"), WITHOUT | {"models/tests.yml": None}, ""),
        ({}, WITHOUT | READER, "a"),
        (READER, {"models/stg.sql": None}, "a"),
        (READER, MOVED, "a"),
        (READER, MOVED | models(a="select last_name from {{ ref('people') }}"), ""),
        (READER, MOVED | models(people="select 1 as id", a="select last_name from {{ ref('people') }}"), "a"),
        (READER, {"models/stg.sql": None, "models/deep/stg.sql": PROJECT["models/stg.sql"]}, ""),
        (READER, {"dbt_project.yml": "name: p\nmodels: {p: {stg: {+enabled: false}}}"}, "a"),
        (READER, models(stg="{{ config(alias='other') }}" + PROJECT["models/stg.sql"]), ""),
        (READER, models(stg="{{ config(materialized='ephemeral') }}" + PROJECT["models/stg.sql"]), ""),
        (dag("d", "select id from mart.stg"), models(stg="{{ config(alias='x') }} select 1 id"), "d.load"),
        (dag("d", "select id from mart.stg"), MOVED | models(people="{{ config(alias='stg') }} select 1 id"), ""),
        (READER, {"models/sources.yml": SOURCES.replace("people", "persons")}, "a stg"),
        (READER, {"models/sources.yml": SOURCES.replace("orders", "sales")}, ""),
        (READER, {"models/sources.yml": SOURCES + "\t:"}, "a? stg?"),
        (ALL_OF_SOURCE | READER, WITHOUT, "a"),
        (ALL_OF_SOURCE | models(a=STAR, b="select last_name from {{ ref('a') }}"), WITHOUT, "b"),
        (ALL_OF_SOURCE | READER, models(stg="select id, last_name from {{ source('raw', 'people') }}"), ""),
        (ALL_OF_SOURCE | READER, models(stg="select * except (last_name) from {{ source('raw', 'people') }}"), "a"),
        (READER, ALL_OF_SOURCE, "a?"),
        (models(stg="select *, 1 as last_name from {{ source('raw', 'people') }}") | READER, ALL_OF_SOURCE, "a"),
        (
            models(stg="select {{ var('kept') | join(',') }} from t") | READER,
            {"dbt_project.yml": "name: p\nvars: {kept: [id]}"},
            "a",
        ),
        (
            models(stg="select id, {{ full_name() }} from t") | READER | {"macros/m.sql": MACRO.replace("upper", "")},
            {"macros/m.sql": MACRO.replace("upper(last_name)", "age")},
            "a",
        ),
        (
            {"seeds/s.csv": "id,Code\n1,a\n"} | models(a="select code from {{ ref('s') }}"),
            {"seeds/s.csv": "id\n1\n"},
            "a",
        ),
        (VERSIONED | {"models/v.yml": VERSIONS % 1}, {"models/v.yml": VERSIONS % 2}, "a"),
        (
            VERSIONED | {"models/v.yml": VERSIONS % 1},
            {"models/v.yml": VERSIONS % 2} | models(a="select y from {{ ref('v', v=1) }}"),
            "",
        ),
        (
            models(stg="{{ config(unique_key='last_name') }} select 1 last_name"),
            models(stg="{{ config(unique_key='last_name') }} select 1 id"),
            "unique_key of stg",
        ),
        (
            dag("d", "create table raw.people as select id, last_name from crm.people") | READER,
            dag("d", "create table raw.people as select id from crm.people"),
            "a stg",
        ),
        (
            models(orders="select id, total from {{ source('raw', 'orders') }}")
            | dag("d", "insert into x.y (t) select total from raw.orders"),
            models(orders="select id from {{ source('raw', 'orders') }}"),
            "",
        ),
    ],
)
def test_other_changes_to_a_project(review, before, after, expected):
    assert hurt(review(PROJECT | before, after)) == expected


@pytest.mark.parametrize(
    ("after", "says"),
    [
        (models(stg="select {% if"), "stg has Jinja that does not parse"),
        (models(stg="{{ other.everything() }}"), "the columns of stg are not all known"),
        (models(a="select 1 from {{ ref('typo') }}"), "a refers to typo"),
        (models(stg="{% for i in range(9999) %}{% for j in range(9999) %}{% endfor %}{% endfor %}"), "1,000,000 steps"),
        (models(stg="{{ ref.__func__.__globals__.os }}{{ 1 / 0 }}"), "fails without dbt"),
        ({"packages.yml": "packages: [{package: a/b, version: 2}]"}, "packages changed"),
        ({"models/sources.yml": "a: [b"}, "not valid YAML"),
    ],
)
def test_what_cannot_be_read_is_named(review, after, says):
    report = review(PROJECT | READER, after)
    assert says in reasons(report)
    assert fails(report, strict=True)
    assert not fails(report, strict=False)


def test_a_broken_file_of_dbts_is_named_when_only_a_dag_has_changed(review):
    before = PROJECT | {"models/sources.yml": "a: [b"} | dag("d", "create table raw.people as select 1 id, 2 age")
    assert "not valid YAML" in reasons(review(before, dag("d", "create table raw.people as select 1 id")))


def test_a_project_in_a_subfolder_with_every_kind_of_node(review):
    files = {f"dbt/shop/{name}": text for name, text in FILES.items()}
    name = "dbt/shop/models/staging/stg_orders.sql"
    report = review(files, {name: files[name].replace("as amount", "as net")})
    (lost,) = report["changes"]
    assert (lost["column"], lost["change"], lost["new_name"], lost["file"]) == ("amount", "renamed", "net", name)
    assert hurt(report) == "by_status pivoted? priced revenue sales"


KPI = "create table mart.kpi as select currency, sum(amount) as total from raw.orders group by 1"
WITHOUT_TOTAL = dag("kpi", "create table mart.kpi as select currency from raw.orders")
LEDGER = dag("ledger", "insert into mart.ledger (c, t) select currency, total from mart.kpi")
COPY = dag("copy", "create table mart.copy as select * from mart.kpi")


@pytest.mark.parametrize(
    ("others", "mended", "expected"),
    [
        (LEDGER, {}, "ledger.load"),
        (LEDGER, dag("ledger", "insert into mart.ledger (c) select currency from mart.kpi"), ""),
        (
            LEDGER | dag("year", "select t from mart.ledger") | dag("c", "select c from mart.ledger"),
            {},
            "ledger.load year.load",
        ),
        (dag("a", "select currency from mart.kpi where total > 0"), {}, "a.load"),
        (dag("a", "select total from other.kpi"), {}, ""),
        (dag("a", "select total from kpi"), {}, "a.load"),
        (dag("a", "select total from kpi", conn_id="crm"), {}, "a.load?"),
        (COPY, {}, ""),
        (COPY | dag("a", "select total from mart.copy"), {}, "a.load"),
        (dag("a", "create temp table t as select * from mart.kpi; select total from t"), {}, "a.load"),
        (dag("a", "insert into mart.ledger select * from mart.kpi"), {}, "a.load?"),
        ({"old/001.sql": "insert into x.y (t) select total from mart.kpi"}, {}, "001.sql?"),
        ({"dags/a.py": "def broken(:\n    'select total from mart.kpi'"}, {}, "dags/a.py?"),
        ({"dags/a.py": "send(make('SELECT total FROM mart.kpi'))"}, {}, "dags/a.py?"),
        ({"dags/a.py": "# mart.kpi has a total"}, {}, ""),
    ],
)
def test_dags_that_have_not_run(review, others, mended, expected):
    assert hurt(review(dag("kpi", KPI) | others, WITHOUT_TOTAL | mended)) == expected


def table(name):
    return DatasetId(WAREHOUSE, name)


def copying(name, kind, source, target, *columns):
    edges = {ColumnEdge(table(source), column, table(target), column) for column in columns}
    return Job("default", name, "DBT", kind, [Step({table(source)}, {table(target)}, edges)])


@pytest.fixture(params=["scanned", "cosmos", "one task"])
def with_dbt(request, store):
    """The store has the models as they were, a dashboard behind them, and a task that is in no file."""
    steps = [("stg", "wh.raw.people", "wh.mart.stg"), ("a", "wh.mart.stg", "wh.mart.a")]
    columns = ("id", "last_name")
    outputs = [derived(target, **{name: f"{source}:{name}" for name in columns}) for _, source, target in steps]
    facts = [Reader("superset://bi", "Names", {table("wh.mart.export"): ["last_name"]})]
    if request.param == "scanned":
        facts += [copying(f"wh.mart.p.{name}.build.run", "MODEL", *ends, *columns) for name, *ends in steps]
        facts.append(Job("default", "wh.mart.p.stg.build.test", "DBT", "TEST", [Step({table("wh.mart.stg")})]))
    elif request.param == "cosmos":
        for (name, source, _), output in zip(steps, outputs, strict=True):
            load(store, task("dbt", f"{name}_run", 0, [source], [output], coverage="full"))
        load(store, task("dbt", "stg.test", 0, ["wh.mart.stg"], [], coverage="full"))
    else:
        load(store, task("dbt", "build", 0, ["wh.raw.people", "wh.mart.stg"], outputs, coverage="full"))
    scan(store, source_of(*facts))
    return store


def export(store):
    load(
        store,
        task(
            "spark",
            "export",
            0,
            ["wh.mart.a"],
            [derived("wh.mart.export", last_name="wh.mart.a:last_name")],
            coverage="full",
        ),
    )


@pytest.mark.parametrize("after", [{}, models(a="select id from {{ ref('stg') }}")])
def test_the_stores_old_picture_of_the_models_raises_no_alarm(review, with_dbt, after):
    report = review(PROJECT | models(a=STAR), WITHOUT | after, with_dbt)
    assert hurt(report) == ""
    assert {each["verdict"] for each in report["changes"]} == {"unread"}


def test_a_loss_is_followed_from_the_repository_into_the_store_and_back(review, with_dbt):
    export(with_dbt)
    monthly = dag("monthly", "insert into x.y (n) select last_name from mart.export")
    report = review(PROJECT | models(a=STAR) | monthly, WITHOUT, with_dbt)
    assert hurt(report) == "Names monthly.load spark.export"
    board = report["changes"][0]["readers"][0]
    assert board["through"] == ["stg.last_name", "wh.mart.a.last_name", "wh.mart.export.last_name"]


def test_personal_data_that_a_model_newly_copies(review, store):
    load(store, task("crm", "load", 0, [], [dataset("wh.raw.people", schema=schema("id", "email"))]))
    change(store, "apply", text="datasets: [{name: raw.people, columns: {email: {tags: [pii]}}}]", source="c.yaml")
    report = review(
        PROJECT,
        models(stg="select id, last_name, age, email e, md5(email) h from {{ source('raw', 'people') }}"),
        store,
    )
    assert [(each["source_column"], each["target"], each["target_column"]) for each in report["personal_data"]] == [
        ("email", "stg", "e")
    ]
