"""What Superset's charts use, on a stand-in. tests/platform/test_superset.py has the real one."""

import json

import pytest

from contrail.model.lineage import DatasetId
from contrail.scan.sources.superset.source import source
from tests.support.bi_tools import PASSWORD, SHOP, WAREHOUSE, Found, Superset, know_shop, only_on_sqlite, sorted_words
from tests.support.events import ask
from tests.support.scans import scan

METRICS = {"revenue": "SUM(orders.amount)", "twice": "2 * {{ metric('revenue') }}", "loop": "{{ metric('loop') }}"}

pytestmark = only_on_sqlite


@pytest.fixture
def superset(store, monkeypatch):
    know_shop(store)
    monkeypatch.setenv("SUPERSET_USERNAME", "ada")
    monkeypatch.setenv("SUPERSET_PASSWORD", PASSWORD)
    with Superset().serving() as server:
        yield server


def simple(column, **more):
    return {"expressionType": "SIMPLE", "aggregate": "SUM", "column": {"id": 7, "column_name": column}, **more}


def sql(text, **more):
    return {"expressionType": "SQL", "sqlExpression": text, "label": "note", **more}


def where(subject, clause="WHERE"):
    return {
        "expressionType": "SIMPLE",
        "clause": clause,
        "subject": subject,
        "comparator": "note",
        "sqlExpression": None,
    }


CHARTS = [
    ("pie", {"groupby": ["status"], "metric": "revenue", "label_type": "note"}, "status amount"),
    ("big_number_total", {"metric": "count", "subheader": "note"}, "-"),
    ("pie", {"groupby": ["gross"], "metric": "twice"}, "amount tax"),
    ("pie", {"metric": simple("gross")}, "amount tax"),
    ("pie", {"metric": simple("tax", sqlExpression="SUM(amount)")}, "tax"),
    ("pie", {"metric": sql("MAX(tax) -- why", column={"column_name": "amount"})}, "tax"),
    ("pie", {"groupby": [sql("gross"), sql("lower(status)")]}, "amount tax status"),
    ("pie", {"adhoc_filters": [where("status"), where("revenue", "HAVING"), sql("tax > 1")]}, "status amount tax"),
    ("pie", {"metric": "loop"}, "?"),
    ("pie", {"metric": "removed"}, "?"),
    ("pie", {"metric": sql("SUM(((")}, "?"),
    ("line", {"filters": [{"col": "status", "op": "in", "val": ["note"]}], "where": "tax > 0"}, "status tax"),
    ("line", {"granularity_sqla": "created_at", "metrics": ["count"], "x_axis_title": "note"}, "created_at"),
    (
        "mixed_timeseries",
        {"x_axis": "created_at", "groupby_b": ["id"], "metrics_b": ["revenue"]},
        "created_at id amount",
    ),
    ("table", {"metrics": ["revenue"], "conditional_formatting": [{"column": "Total, net"}]}, "amount"),
    ("pivot_table_v2", {"groupbyRows": ["status"], "groupbyColumns": ["id"]}, "status id"),
    (
        "table",
        {"query_mode": "raw", "all_columns": ["id"], "order_by_cols": ['["tax", false]'], "groupby": ["note"]},
        "id tax",
    ),
    ("table", {"query_mode": "aggregate", "all_columns": ["note"], "percent_metrics": ["revenue"]}, "amount"),
    ("bubble_v2", {"entity": "id", "series": "status", "x": "revenue", "y": simple("tax")}, "id status amount tax"),
    ("sankey_v2", {"source": "status", "target": "id", "temporal_columns_lookup": {"created_at": True}}, "status id"),
    (
        "deck_scatter",
        {"spatial": {"latCol": "tax", "lonCol": "id"}, "point_radius_fixed": {"type": "metric", "value": "revenue"}},
        "tax id amount",
    ),
    ("my_plugin", {"groupby": ["status"], "own_key": "tax"}, "status ?"),
]


def test_each_form_of_a_charts_settings_gives_its_columns(store, superset):
    orders = superset.dataset("orders", calculated={"gross": "amount + tax"}, metrics=METRICS)
    for number, (viz_type, form, _) in enumerate(CHARTS):
        superset.chart(f"chart {number}", orders, viz_type, **form)
    found = Found(store, source(superset.url))

    expected = [sorted_words(" ".join(f"orders.{name}" for name in columns.split())) for *_, columns in CHARTS]
    assert [found.reads(f"chart {number}") for number in range(len(CHARTS))] == expected


VIRTUAL = [
    ("SELECT * FROM orders WHERE tax > 0;", "orders.status orders.tax"),
    ("SELECT note AS status, tax FROM orders", "orders.note orders.tax"),
    (
        "SELECT name AS status FROM orders o JOIN customers c ON c.id = customer_id",
        "customers.name customers.id orders.customer_id",
    ),
    ("SELECT * FROM orders UNION ALL SELECT * FROM refunds", "orders.status orders.? refunds.?"),
    (
        "SELECT * FROM orders WHERE id IN {{ filter_values('note') | where_in }} AND created_at > '{{ from_dttm }}'",
        "orders.status orders.id orders.created_at",
    ),
    (
        "SELECT * FROM orders WHERE true {% if a %} AND tax > 0 {% else %} AND id > 0 {% endif %} {# note #}",
        "orders.status orders.tax orders.id",
    ),
    ("SELECT id AS status FROM {% if a %} orders {% else %} customers {% endif %}", "orders.id customers.id"),
    (
        "SELECT id AS status FROM {% if a %} orders {% endif %} {% if not a %} customers {% endif %}",
        "orders.id customers.id",
    ),
    ("{% set t = 'orders' %} SELECT * FROM {{ t }}", "orders.status"),
    ("SELECT * FROM {{ given }}", "orders.status"),
    ("SELECT {{ url_param('c') }} AS status FROM orders", "orders.?"),
    ("SELECT * FROM orders_{{ url_param('t') }}", "GAP"),
    ("SELECT country AS status FROM {{ dataset(1) }}", "customers.country customers.name"),
    ("SELECT my.secret_lookup(id) AS status FROM orders", "orders.id GAP"),
    ("SELECT * FROM orders {% if a %}", "GAP"),
    ("SELECT id AS status FROM orders {{ more }}", "orders.id orders.?"),
    ("SELECT id AS status FROM orders WHERE tax > 0 {{ more }}", "orders.id orders.tax orders.? GAP"),
    ("SELECT * FROM {{ dataset(99) }}", "GAP"),
]


def test_a_virtual_dataset_needs_what_its_sql_names_and_what_the_chart_takes_from_its_star(store, superset):
    superset.dataset("customers", ["country"], calculated={"initial": "left(name, 1)"})
    for text, _ in VIRTUAL:
        dataset = superset.dataset("v", ["status"], sql=text, template_params='{"given": "orders"}')
        superset.chart(text, dataset, groupby=["status"])
    found = Found(store, source(superset.url))

    assert [(text, found.reads(text)) for text, _ in VIRTUAL] == [(text, sorted_words(uses)) for text, uses in VIRTUAL]
    assert {gap.systems for reader in found.readers.values() for gap in reader.gaps} == {(WAREHOUSE,)}


def test_a_dashboard_has_its_charts_their_layers_its_filters_and_the_rules_of_row_security(store, superset):
    orders, customers, refunds = map(superset.dataset, SHOP)
    superset.items["rowlevelsecurity"][1] = {"id": 1, "clause": "reason <> 'x'", "tables": [{"id": refunds}]}
    native = {"targets": [{"datasetId": customers, "column": {"name": "created_at"}}], "adhoc_filters": [where("name")]}
    board = superset.dashboard("Sales", native_filter_configuration=[native, {"type": "DIVIDER"}])
    layer = superset.chart("Sales", refunds, metric="count")
    layers = [{"sourceType": "line", "value": layer, "name": "note"}]
    superset.chart("By status", orders, on=[board], groupby=["status"], annotation_layers=layers)
    found = Found(store, source(superset.url + "/superset/dashboard/1/?tab=2"))

    uses = "orders.status orders.created_at customers.created_at customers.name refunds.reason"
    assert found.reads("Sales") == sorted_words(uses)
    assert [(each.name, each.type, each.owners, each.url) for each in found.readers.values()] == [
        ("Sales", "DASHBOARD", ["ada@example.com"], f"{superset.url}/superset/dashboard/1/"),
        ("Sales (chart 1)", "CHART", ["Bo Analyst"], f"{superset.url}/explore/?slice_id=1"),
    ]


def test_impact_unused_and_pii_know_the_dashboards(store, superset):
    board = superset.dashboard("People")
    superset.chart("Addresses", superset.dataset("customers"), on=[board], groupby=["email"])
    superset.chart("How many", superset.dataset("orders"), on=[board], metric="count")
    scan(store, source(superset.url))

    def hurt(table, **column):
        return [(each["name"], each["certainty"]) for each in ask(store, "impact", name=table, **column)["consumers"]]

    assert hurt("customers", column="email") == hurt("orders") == [("People", "certain")]
    assert hurt("customers", column="name") == hurt("orders", column="tax") == []
    unused = ask(store, "unused")
    assert [each["name"] for each in unused["untouched"]] == ["shop.public.refunds"]
    assert "dashboards and charts in Superset" in json.dumps(unused["looked_for"])
    assert "People" in json.dumps(ask(store, "pii"))


@pytest.mark.parametrize(
    ("uri", "more", "name"),
    [
        ("postgresql://u:XXX@DB:5432/shop", {"catalog": "other", "schema": None}, "postgres://db:5432 other.public.t"),
        ("mysql+pymysql://u@db/app", {"schema": "sales"}, "mysql://db:3306 sales.t"),
        ("snowflake://u@my-org/dw?role=bi", {"schema": "mart"}, "snowflake://my-org DW.MART.T"),
        ("bigquery://acme", {"schema": "mart"}, "bigquery acme.mart.t"),
        ("trino://u@db:8080/hive", {"schema": "web", "catalog": "iceberg"}, "trino://db:8080 iceberg.web.t"),
        ("duckdb:////data/dw.duckdb", {"schema": "dw.mart"}, "duckdb:///data/dw.duckdb dw.mart.t"),
        ("duckdb:////data/dw.duckdb", {"schema": "mart", "catalog": "dw"}, "duckdb:///data/dw.duckdb dw.mart.t"),
        ("sqlite:////data/app.db", {"schema": "main"}, "sqlite:///data/app.db t"),
    ],
)
def test_tables_get_the_names_that_runs_give(store, superset, uri, more, name):
    superset.chart("c", superset.dataset("t", ["x"], database=superset.database("d", uri), **more), groupby=["x"])
    assert Found(store, source(superset.url)).readers["c"].reads == {DatasetId(*name.split()): {"x"}}


def test_a_database_that_the_store_knows_at_another_address_is_a_gap_until_it_is_mapped(store, superset):
    replica = superset.database("Replica", "postgresql://bi@replica/shop")
    superset.chart("c", superset.dataset("orders", database=replica), groupby=["status"])
    for _ in range(2):
        outcome = scan(store, source(superset.url))
        assert '--connection "Replica=URL"' in outcome.notes[0]
        assert [gap["task"] for gap in ask(store, "impact", name=f"{WAREHOUSE}/shop.public.orders")["gaps"]] == ["c"]

    assert scan(store, source(superset.url, ["replica=postgresql://db/shop"])).notes == []
    impact = ask(store, "impact", name="orders", column="status")
    assert ([each["name"] for each in impact["consumers"]], impact["gaps"]) == (["c"], [])


def test_a_user_who_is_no_admin_gives_a_part_and_withdraws_nothing(store, superset):
    superset.chart("mine", superset.dataset("orders"), groupby=["status"])
    hidden = superset.chart("theirs", superset.dataset("refunds"), on=[superset.dashboard("All")], metric="count")
    superset.chart("on a hidden dataset", superset.dataset("customers"), metric="count")
    scan(store, source(superset.url))
    superset.is_admin = False
    del superset.items["chart"][hidden], superset.items["dataset"][3]
    outcome = scan(store, source(superset.url))

    assert "lacks the role Admin" in outcome.problems[0]
    assert [each.partition(" could not")[0] for each in outcome.problems[1:]] == ["All", "on a hidden dataset"]
    assert (outcome.changed, outcome.withdrawn, outcome.looked_for) == (0, [], [])


def test_a_chart_whose_dataset_is_gone_puts_no_table_in_doubt(store, superset):
    superset.chart("orphan", 7, groupby=["status"])
    found = Found(store, source(superset.url))
    assert (found.reads("orphan"), found.notes) == (
        "",
        "These charts read nothing, since their dataset is gone: orphan.",
    )


def test_pages_that_shift_are_read_again_and_requests_grow_with_the_dashboards(store, superset):
    orders = superset.dataset("orders")
    for number in range(250):
        superset.chart(f"c{number}", orders, on=[superset.dashboard(f"d{number}")], groupby=["status"])
    charts = superset.items["chart"]
    superset.faults["/chart/$"] = [None, lambda: charts.update({1: charts.pop(1)})]
    found = Found(store, source(superset.url))

    assert [found.reads(name) for name in found.readers] == ["orders.status"] * 250
    assert len(superset.requests) < 250 + 25
