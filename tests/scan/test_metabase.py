"""What Metabase's cards and dashboards use, on a stand-in."""

import pytest

from contrail.model.lineage import DatasetId
from contrail.scan.sources.metabase.source import source
from tests.support.bi_tools import SHOP, WAREHOUSE, Found, Metabase, know_shop, only_on_sqlite, sorted_words
from tests.support.events import ask
from tests.support.scanned_databases import all_text
from tests.support.scans import scan

pytestmark = only_on_sqlite


@pytest.fixture
def metabase(store, monkeypatch):
    know_shop(store)
    monkeypatch.setenv("METABASE_API_KEY", Metabase.API_KEY)
    with Metabase().serving() as server:
        yield server


class Legacy:
    """Writes queries as releases before 57 do."""

    def __init__(self, metabase):
        self.ids = metabase.ids

    def clause(self, name, *arguments):
        return [name, *arguments]

    def field(self, name, **options):
        return ["field", self.ids.get(name, name), kebab(options) or None]

    def query(self, source, *stages):
        inner = {"source-table": self.ids.get(source) or f"card__{source}"}
        for number, stage in enumerate(stages):
            inner = (inner if number == 0 else {"source-query": inner}) | kebab(stage)
        return {"database": 1, "type": "query", "query": inner}

    def where(self, condition):
        return {"filter": condition}

    def computed(self, name, expression):
        return {"expressions": {name: expression}}

    def join(self, table, alias, condition, fields):
        return {"source-table": self.ids[table], "alias": alias, "condition": condition, "fields": fields}

    def native(self, sql, **tags):
        return {"database": 1, "type": "native", "native": {"query": sql, "template-tags": tags}}


class Staged(Legacy):
    def clause(self, name, *arguments):
        return [name, {"lib/uuid": "u"}, *arguments]

    def field(self, name, **options):
        return ["field", {"lib/uuid": "u", **kebab(options)}, self.ids.get(name, name)]

    def query(self, source, *stages):
        first, *others = [{"lib/type": "mbql.stage/mbql", **kebab(stage)} for stage in stages or [{}]]
        first |= {"source-table": self.ids[source]} if source in self.ids else {"source-card": source}
        return {"lib/type": "mbql/query", "database": 1, "stages": [first, *others]}

    def where(self, condition):
        return {"filters": [condition]}

    def computed(self, name, expression):
        return {"expressions": [[expression[0], {"lib/expression-name": name}, *expression[2:]]]}

    def join(self, table, alias, condition, fields):
        return {"stages": self.query(table)["stages"], "alias": alias, "conditions": [condition], "fields": fields}

    def native(self, sql, **tags):
        listed = [{"name": name, **tag} for name, tag in tags.items()]
        stage = {"lib/type": "mbql.stage/native", "native": sql, "template-tags": listed}
        return {"lib/type": "mbql/query", "database": 1, "stages": [stage]}


def kebab(options):
    return {key.replace("_", "-"): value for key, value in options.items()}


@pytest.fixture(params=[Legacy, Staged])
def q(request, metabase):
    return request.param(metabase)


def check(store, metabase, *cases):
    for number, (query, _) in enumerate(cases):
        metabase.card(f"case {number}", query)
    found = Found(store, source(metabase.url))
    assert [found.reads(f"case {n}") for n in range(len(cases))] == [sorted_words(uses) for _, uses in cases]
    assert all(gap.systems == (WAREHOUSE,) for reader in found.readers.values() for gap in reader.gaps)


def total(q, field):
    return {"aggregation": [q.clause("sum", field)]}


def test_the_query_builders_clauses(store, metabase, q):
    count = {"aggregation": [q.clause("count")]}
    amount, status, tax = (q.field(f"orders.{name}") for name in ("amount", "status", "tax"))
    on = q.clause("=", q.field("orders.customer_id"), q.field("customers.id", join_alias="C"))
    joined = {"joins": [q.join("customers", "C", on, "all")]}
    keys = "orders.customer_id customers.id"
    country = q.field("customers.country", source_field=metabase.ids["orders.customer_id"])
    check(
        store,
        metabase,
        (q.query("orders", count), "orders.-"),
        (q.query("refunds"), "refunds.order_id refunds.reason refunds.?"),
        (q.query("orders", {"fields": [amount], "order_by": [q.clause("asc", tax)]}), "orders.amount orders.tax"),
        (q.query("orders", total(q, amount) | q.where(q.clause("=", status, "note"))), "orders.amount orders.status"),
        (q.query("orders", count | {"breakout": [country]}), f"customers.country {keys}"),
        (q.query("orders", joined | total(q, amount)), f"orders.amount {keys}"),
        (q.query("orders", joined, total(q, q.field("created_at"))), f"orders.created_at {keys}"),
        (q.query("orders", joined, total(q, q.field("C__created_at"))), f"customers.created_at {keys}"),
        (q.query("orders", joined, total(q, q.field("name"))), f"customers.name {keys}"),
        (q.query("orders", q.computed("note", q.clause("+", tax, 1)), total(q, q.field("note"))), "orders.tax"),
        (q.query("orders", total(q, amount), q.where(q.clause(">", q.field("sum"), 1))), "orders.amount"),
        (q.query("orders", total(q, q.field(9999))), "orders.- GAP"),
        (q.query("orders") | {"database": 13371337}, ""),
        ({"database": 1, "stages": "another form"}, "GAP"),
    )


def test_cards_that_are_built_on_cards_metrics_and_segments(store, metabase, q):
    paid = q.where(q.clause("=", q.field("orders.status"), "paid"))
    model = metabase.card("model", q.query("orders", paid), type="model", archived=True)
    in_sql = metabase.card("sql", q.native("SELECT note AS n, * FROM orders"), type="model")
    metric = metabase.card("metric", q.query("orders", total(q, q.field("orders.tax"))), type="metric")
    segment = metabase.add("segment", definition=q.query("orders", paid).get("query") or q.query("orders", paid))
    measure = metabase.add("measure", definition=q.query("orders", total(q, q.field("orders.id"))))
    old = metabase.add("legacy-metric", definition={"source-table": 1, "aggregation": [["sum", ["field-id", 3]]]})
    circle = metabase.card("circle", q.query(4))
    check(
        store,
        metabase,
        (q.query(model, total(q, q.field("amount"))), "orders.status orders.amount"),
        (q.query(in_sql, total(q, q.field("n")) | {"breakout": [q.field("tax")]}), "orders.note orders.tax"),
        (
            q.query("orders", {"aggregation": [q.clause("metric", metric), q.clause("measure", measure)]}),
            "orders.tax orders.id",
        ),
        (q.query("orders", {"aggregation": [q.clause("metric", old)]}), "orders.amount"),
        (
            q.query("orders", {"aggregation": [q.clause("count")]} | q.where(q.clause("segment", segment))),
            "orders.status",
        ),
        (
            q.native("SELECT tax FROM {{#1-model}} m", **{"#1-model": {"type": "card", "card-id": model}}),
            "orders.status orders.tax",
        ),
        (q.native("WITH m AS {{ #2 }} SELECT n, id FROM m"), "orders.note orders.id"),
        (q.query(circle), ""),
        (q.query(999), "GAP"),
    )


def test_native_queries(store, metabase, q):
    metabase.add("native-query-snippet", name="taxed", content="tax > {{least}} AND {{snippet: paid}}")
    metabase.add("native-query-snippet", name="paid", content="status = 'paid'")
    metabase.add("native-query-snippet", name="itself", content="{{snippet: itself}}")
    when = {"type": "dimension", "dimension": q.field("orders.created_at")}
    taxed = {"snippet: old name": {"type": "snippet", "snippet-id": 1}}
    check(
        store,
        metabase,
        (
            q.native("SELECT id /* it's */ FROM orders WHERE {{when}} AND '' = '' [[AND tax = {{t}}]]", when=when),
            "orders.id orders.created_at orders.tax",
        ),
        (q.native("SELECT id FROM orders WHERE {{snippet: old name}}", **taxed), "orders.id orders.tax orders.status"),
        (
            q.native("SELECT note[tax[1]] FROM orders\n-- {{snippet: itself}}\nWHERE status <> '[[{{x}}' LIMIT {{n}}"),
            "orders.note orders.tax orders.status",
        ),
        (q.native("SELECT id FROM orders WHERE tax = [[ {{t}} -- ]] amount\n"), "orders.id orders.tax orders.amount"),
        (
            q.native("SELECT reason FROM {{t}}", t={"type": "table", "table-id": metabase.ids["refunds"]}),
            "refunds.reason",
        ),
        (q.native("SELECT id FROM orders WHERE {{snippet: itself}}"), "orders.id orders.? GAP"),
        (q.native("SELECT FROM WHERE ("), "GAP"),
    )


def test_a_dashboard_has_its_series_and_filters_and_nothing_that_is_archived(store, metabase, q):
    first = metabase.card("first", q.query("orders", total(q, q.field("orders.amount"))))
    second = metabase.card("second", q.query("orders", total(q, q.field("orders.tax"))))
    archived = metabase.card("archived", q.query("refunds"), archived=True)
    names = metabase.card("names", q.query("customers"), type="model")
    targets = [q.field("orders.status"), q.field("note")]
    mappings = [{"card_id": first, "target": ["dimension", each, {"stage-number": 0}]} for each in targets]
    tile = {"card_id": first, "series": [{"id": second}], "parameter_mappings": mappings}
    values = {"values_source_type": "card", "values_source_config": {"card_id": names, "value_field": q.field("name")}}
    metabase.dashboard("Sales", tile, archived, {"card_id": None}, parameters=[values])
    metabase.dashboard("Old", archived=True)
    found = Found(store, source(f"{metabase.url}/dashboard/1-sales"))

    assert found.reads("Sales") == sorted_words("orders.amount orders.tax orders.status orders.note customers.name")
    assert [(each.name, each.type, each.owners, each.url) for each in found.readers.values()] == [
        ("Sales", "DASHBOARD", ["user55@example.com"], f"{metabase.url}/dashboard/1"),
        ("names", "MODEL", ["user2@example.com"], f"{metabase.url}/model/4"),
    ]


def test_a_key_that_is_shown_by_its_label_and_a_member_of_json(store, metabase):
    q, fields = Legacy(metabase), metabase.items["field"]
    fields[q.ids["orders.customer_id"]]["dimensions"] = [{"human_readable_field_id": q.ids["customers.name"]}]
    member = metabase.add("field", name="note → by", table_id=q.ids["orders"], nfc_path=["note", "by"])
    query = q.query("orders", {"breakout": [q.field("orders.customer_id"), q.field(member)]})
    check(store, metabase, (query, "orders.customer_id customers.id customers.name orders.note"))


@pytest.mark.parametrize(
    ("engine", "details", "name"),
    [
        ("mysql", {"host": "db", "port": "3307", "dbname": "app"}, "mysql://db:3307 app.t"),
        ("snowflake", {"account": "xy1.eu-central-1", "db": "dw"}, "snowflake://xy1.eu-central-1.aws DW.S.T"),
        ("bigquery-cloud-sdk", {"project-id-from-credentials": "acme"}, "bigquery acme.s.t"),
        (
            "redshift",
            {"host": "a.b.eu-west-1.redshift.amazonaws.com", "db": "dw"},
            "redshift://a.eu-west-1:5439 dw.s.t",
        ),
        ("sqlserver", {"host": "db", "db": "DW"}, "mssql://db:1433 dw.s.t"),
        ("starburst", {"host": "db", "port": 8080, "catalog": "hive"}, "trino://db:8080 hive.s.t"),
        ("clickhouse", {"host": "db", "port": 8123, "dbname": "other"}, "clickhouse://db:8123 s.t"),
    ],
)
def test_tables_get_the_names_that_runs_give(store, metabase, engine, details, name):
    database = metabase.add("database", name="d", engine=engine, details=details)
    metabase.table(database, None if engine == "mysql" else "s", "t", ["x"])
    q = Legacy(metabase)
    metabase.card("c", q.query("t", {"fields": [q.field("t.x")]}) | {"database": database})
    assert Found(store, source(metabase.url)).readers["c"].reads == {DatasetId(*name.split()): {"x"}}


def test_a_bare_name_may_be_on_the_users_search_path(store, metabase):
    know_shop(store, prefix="shop.mart", tables={"sales": ["x"], "twice": ["x"], "orders": ["x"]})
    know_shop(store, prefix="shop.old", tables={"twice": ["x"]})
    for table in ("sales", "twice", "orders"):
        metabase.card(table, Legacy(metabase).native(f"SELECT 1 FROM {table}"))
    found = Found(store, source(metabase.url))

    names = {name: [table.name for table in reader.reads] for name, reader in found.readers.items()}
    assert names == {"sales": ["shop.mart.sales"], "twice": [], "orders": ["shop.public.orders"]}
    assert found.reads("twice") == "GAP"


def test_a_dashboard_with_a_card_that_the_user_may_not_see_keeps_what_an_admin_found(store, metabase):
    q = Legacy(metabase)
    cards = [metabase.card(table, q.query(table)) for table in SHOP]
    metabase.dashboard("Both", *cards[:2])
    scan(store, source(metabase.url))
    metabase.is_admin = False
    metabase.forbidden.add(("card", cards[1]))
    outcome = scan(store, source(metabase.url))

    assert ["no admin" in outcome.problems[0], outcome.problems[1:]] == [
        True,
        ["Both could not be read: Metabase answered HTTP 403 to /api/card/2."],
    ]
    assert (outcome.changed, outcome.withdrawn) == (0, [])
    assert [each["name"] for each in ask(store, "impact", name="customers", column="email")["consumers"]] == ["Both"]
    assert "SECRET" not in all_text(store)


def test_a_chain_of_models_that_each_use_the_last_twice_costs_one_request_for_each_dashboard(store, metabase):
    q = Legacy(metabase)
    last = metabase.card("0", q.native("SELECT id FROM orders"))
    for number in range(60):
        last = metabase.card("m", q.native(f"SELECT id FROM {{{{#{last}}}}} a JOIN {{{{#{last}}}}} b USING (id)"))
        metabase.dashboard(f"d{number}", last)
    assert Found(store, source(metabase.url)).reads("d59") == "orders.id"
    assert len(metabase.requests) < 60 + 10
