"""What the dashboards and explores of a LookML project use."""

import json

import pytest

from contrail.model.facets import WITHHELD
from contrail.model.lineage import DatasetId
from contrail.scan.facts import Dataset
from contrail.scan.sources.looker.source import Options, source
from contrail.support.errors import ContrailError
from tests.support.bi_tools import SHOP, WAREHOUSE, Found, know_shop, only_on_sqlite, sorted_words
from tests.support.events import ask
from tests.support.scans import scan, source_of
from tests.support.server import contrail_command

PROJECT = {
    "manifest.lkml": 'project_name: "shop"\nconstant: schema { value: "public" }',
    "models/sales.model.lkml": """
        connection: "warehouse"
        include: "/views/**/*.view"
        include: "../*.dashboard"
        explore: orders {
          join: buyer { from: customers  sql_on: ${orders.customer_id} = ${buyer.id} ;; }
          join: refunds { sql_on: refunds.order_id = ${orders.id} ;; }
        }
    """,
    "views/orders.view.lkml": """
        view: orders {
          sql_table_name: @{schema}.orders ;;
          dimension: id { primary_key: yes }
          dimension: customer_id { hidden: yes  sql: ${TABLE}.customer_id ;; }
          dimension: state { sql: lower(status) ;; }
          dimension: amount { type: number  sql: ${TABLE}."amount" ;; }
          dimension: size { case: { when: { sql: ${amount} > 9 ;; label: "big" } else: "small" } }
          dimension: linked { sql: 1 ;; link: { url: "https://example.com/{{ state._value }}" } }
          dimension_group: created { type: time  timeframes: [date, day_of_week]  sql: ${TABLE}.created_at ;; }
          dimension_group: waiting { type: duration  sql_start: ${buyer.joined_raw} ;; sql_end: ${created_raw} ;; }
          parameter: which { type: unquoted  allowed_value: { value: "tax" } allowed_value: { value: "amount" } }
          parameter: least { type: number }
          dimension: chosen { sql: ${TABLE}.{% parameter which %} + {% parameter least %} ;; }
          dimension: either { sql: {% if state._in_query %} ${TABLE}.tax {% else %} ${id} {% endif %} ;; }
          measure: count { type: count  drill_fields: [state] }
          measure: paid { type: sum  sql: ${amount} ;; filters: [state: "paid"] }
          measure: old { type: count  filters: { field: created_date  value: "today" } }
        }
    """,
    "views/people/customers.view.lkml": """
        view: customers {
          sql_table_name: shop.public.customers ;;
          dimension: id { primary_key: yes }
          dimension: country { description: "Où" }
          dimension_group: joined { type: time  sql: ${TABLE}.created_at ;; }
        }
        view: refunds { dimension: reason {} }
    """,
}
JOIN = "orders.customer_id customers.id"

pytestmark = only_on_sqlite


@pytest.fixture
def write(store, tmp_path):
    know_shop(store)

    def write(files, encoding="utf-8", newline="\n"):
        for name, text in (PROJECT | files).items():
            path = tmp_path / "lookml" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding, newline=newline)
        return tmp_path / "lookml"

    return write


def looker(folder, **options):
    return source(folder, Options(**options))


def dashboards(*elements):
    found = [{"dashboard": f"d{n}", "elements": [{"explore": "orders"} | each]} for n, each in enumerate(elements)]
    return {"all.dashboard.lookml": json.dumps(found)}


ELEMENTS = [
    ({"fields": ["orders.count"]}, "orders.-"),
    ({"fields": ["orders.size", "orders.created_day_of_week"]}, "orders.amount orders.created_at"),
    ({"measures": ["orders.paid"]}, "orders.amount orders.status"),
    ({"fields": ["orders.old", "orders.linked"]}, "orders.created_at orders.status"),
    ({"fields": ["buyer.country"]}, f"customers.country {JOIN}"),
    ({"fields": ["buyer.country", "orders.count"]}, f"customers.country orders.id {JOIN}"),
    ({"fields": ["orders.days_waiting"]}, f"customers.created_at orders.created_at {JOIN}"),
    ({"fields": ["refunds.reason"]}, "refunds.reason refunds.order_id orders.id"),
    ({"fields": ["orders.chosen"]}, "orders.tax orders.amount"),
    ({"fields": ["orders.either"]}, "orders.tax orders.id"),
    ({"filters": {"orders.state": "x"}, "listen": {"When": "orders.created_date"}}, "orders.status orders.created_at"),
    ({"sorts": ["orders.amount desc 0", "my_calculation"], "pivots": ["orders.id"]}, "orders.amount orders.id"),
    (
        {"dynamic_fields": '[{"based_on": "orders.amount"}, {"expression": "${orders.id} * 1.5"}]'},
        "orders.amount orders.id",
    ),
    (
        {"explore": None, "merged_queries": [{"model": "sales", "explore": "orders", "fields": ["orders.id"]}]},
        "orders.id",
    ),
    ({"fields": ["orders.removed"]}, "orders.?"),
    ({"fields": ["nobody.id"]}, "orders.- GAP"),
    ({"model": "elsewhere"}, "GAP"),
]


def test_a_dashboard_uses_its_fields_and_only_the_joins_that_they_call_for(store, write):
    found = Found(store, looker(write(dashboards(*(element for element, _ in ELEMENTS)))))
    assert [found.reads(f"d{n}") for n in range(len(ELEMENTS))] == [sorted_words(uses) for _, uses in ELEMENTS]


EXPLORES = [
    (
        "view: v { sql_table_name: refunds ;; } persist_with: g "
        "datagroup: g { sql_trigger: SELECT max(id) FROM orders ;; }",
        "refunds.- orders.id",
    ),
    (
        "view: v { extends: [refunds] sql_table_name: refunds ;; dimension: reason { sql: ${TABLE}.order_id ;; } }",
        "refunds.order_id",
    ),
    (
        "view: b { extension: required sql_table_name: orders ;; dimension: x { sql: tax ;; } } view: v { "
        "extends: [b] dimension: x { sql: ${EXTENDED} + id ;; } }",
        "orders.tax orders.id",
    ),
    (
        "view: +v { sql_table_name: customers ;; dimension: name {} } view: v { derived_table: { sql: SELECT "
        "id FROM orders ;; } dimension: id {} }",
        "customers.id customers.name",
    ),
    (
        "view: v { derived_table: { sql: SELECT *, tax AS t FROM ${orders.SQL_TABLE_NAME} o WHERE {% "
        "condition f %} o.status {% endcondition %} ;; } dimension: t {} dimension: id {} }",
        "orders.tax orders.status orders.id",
    ),
    (
        "view: v { derived_table: { explore_source: orders { column: c { field: buyer.country } column: "
        'amount {} filters: [orders.state: "x"] } } dimension: c {} }',
        f"customers.country orders.amount orders.status {JOIN}",
    ),
    (
        "view: v { derived_table: { sql: SELECT 1 AS one ;; sql_trigger_value: SELECT max(id) FROM orders ;; } }",
        "orders.id",
    ),
    (
        "view: v { derived_table: { create_process: { sql_step: CREATE TABLE ${SQL_TABLE_NAME} AS SELECT id "
        "FROM orders ;; } } }",
        "orders.id orders.?",
    ),
    (
        "view: v { sql_table_name: {% if a._in_query %} orders {% else %} customers {% endif %} ;; dimension: id {} }",
        "orders.id customers.id",
    ),
    ("view: v { sql_table_name: {{ _user_attributes['schema'] }}.orders ;; }", "GAP"),
    ("view: v { extends: [imported] dimension: id {} }", "GAP"),
    ("view: v { extends: [v] derived_table: { sql: SELECT * FROM ${v.SQL_TABLE_NAME} ;; } }", "GAP"),
    (
        "view: v { sql_table_name: orders ;; dimension: a { sql: ${b} + tax ;; } dimension: b { sql: ${a} ;; } }",
        "orders.tax",
    ),
    (
        "explore: +v { from: orders fields: [amount] sql_always_where: ${v.id} > 0 ;; always_filter: { "
        'filters: [state: "x"] } access_filter: { field: v.customer_id user_attribute: u } }',
        "orders.amount orders.id orders.status orders.customer_id",
    ),
    (
        "explore: +v { view_name: customers fields: [ALL_FIELDS*, -customers.secret*] } view: +customers { "
        "set: secret { fields: [country, id] } }",
        "customers.created_at",
    ),
    ("explore: +v { extends: [orders] view_name: orders fields: [buyer.country] }", f"customers.country {JOIN}"),
    (
        "explore: +v { view_name: orders fields: [customers.country] join: customers { foreign_key: customer_id } }",
        f"customers.country {JOIN}",
    ),
    (
        "explore: +v { view_name: orders fields: [item.x] join: item { sql: LEFT JOIN UNNEST(${orders.state})"
        " AS item ;; } } view: item { dimension: x {} }",
        "orders.status",
    ),
    (
        "explore: +v { view_name: orders fields: [c.name] join: c { sql: JOIN customers c ON c.id = "
        "orders.customer_id ;; } } view: c { dimension: name {} }",
        f"customers.name {JOIN}",
    ),
]


def test_an_explore_uses_all_that_it_offers(store, write):
    start = 'include: "/models/sales.model"\nexplore: v {}\n'
    found = Found(store, looker(write({f"m{n}.model.lkml": start + text for n, (text, _) in enumerate(EXPLORES)})))
    assert [(n, found.reads(f"m{n}.v")) for n in range(len(EXPLORES))] == [
        (n, sorted_words(uses)) for n, (_, uses) in enumerate(EXPLORES)
    ]


def test_refinements_apply_in_the_order_of_the_includes_and_imported_projects_are_read(store, write):
    files = {
        "m.model.lkml": 'connection: "w" include: "//hub/v.view" include: "z.lkml" include: "a" include: "//gone/*"',
        "imported_projects/hub/v.view.lkml": "view: v { sql_table_name: @{table} ;; dimension: x {} } explore: v {}",
        "imported_projects/hub/manifest.lkml": 'constant: table { value: "orders" }',
        "z.lkml": "view: +v { dimension: x { sql: note ;; } }",
        "a.lkml": "view: +v { dimension: x { sql: tax ;; } }",
    }
    found = Found(store, looker(write(files)))
    assert found.reads("m.v") == "orders.tax"
    assert "fit no file in the folder: //gone/*" in found.notes


BOARD = """
- dashboard: base
  extension: required
  filters:
  - {name: Country, type: field_filter, model: sales, explore: orders, field: buyer.country}
  elements:
  - {name: one, explore: orders, fields: [orders.state]}
- dashboard: revenue
  title: Revenue für @{schema}
  extends: base
  elements:
  - {name: one, fields: [orders.amount]}
  - {name: text, type: text}
"""


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-16", "\r\n"), ("cp1252", "\r")])
def test_the_command_gives_a_dashboard_with_its_owner_and_link(store, store_url, write, encoding, newline):
    folder = write({"revenue.dashboard.lookml": BOARD}, encoding, newline)
    arguments = ["scan", "looker", str(folder), "--url", "https://acme.looker.com/browse", "--owner", "bi"]
    assert "Found 2 readers in looker:shop" in contrail_command(store_url, *arguments)[1]

    def hurt(column):
        found = ask(store, "impact", name="orders", column=column)["consumers"]
        return {each["name"]: (each["owners"], each["url"]) for each in found}

    explore = {"sales.orders": (["bi"], "https://acme.looker.com/explore/sales/orders")}
    board = {"Revenue für public": (["bi"], "https://acme.looker.com/dashboards/sales::revenue")}
    assert (hurt("amount"), hurt("customer_id")) == (explore | board, explore | board)
    assert (hurt("status"), hurt("note")) == (explore, {})
    assert "dashboards/sales::revenue" in contrail_command(store_url, "impact", "orders", "--column", "amount")[1]
    first = ask(store, "impact", name="orders")["consumers"][0]
    assert ask(store, "subject", id=first["id"])["url"] == first["url"]


def test_a_table_that_the_store_knows_twice_is_a_gap_until_the_connection_is_mapped(store, write):
    know_shop(store, "postgres://staging:5432", tables={"orders": SHOP["orders"]})
    folder = write({})
    found = Found(store, looker(folder))
    reader = found.readers["sales.orders"]
    assert sorted(table.name for table in reader.reads) == ["shop.public.customers", "shop.public.refunds"]
    assert [gap.systems for gap in reader.gaps] == [(WAREHOUSE, "postgres://staging:5432")]
    assert 'several such tables. Say where it leads with --connection "warehouse=URL"' in found.notes

    found = Found(store, looker(folder, connections=["warehouse=postgresql://me:SECRET@db/shop", "typo=mysql://a"]))
    assert {table.namespace for table in found.readers["sales.orders"].reads} == {WAREHOUSE}
    assert found.notes == "Nothing that was read uses the connection typo."


def test_a_connection_whose_tables_lie_in_two_databases_is_not_guessed(store, write):
    know_shop(store, "mysql://crm:3306", "crm", {"leads": ["id"]})
    found = Found(store, looker(write({"m.model.lkml": 'include: "models/*" explore: leads {} view: leads {}'})))
    assert (found.reads("m.leads"), found.reads("sales.orders")) == ("GAP", "GAP")


def test_a_table_without_the_schema_that_lookml_names_is_another_table(store, write):
    scan(store, source_of(Dataset(DatasetId("sqlite:///app.db", "leads"))))
    model = 'connection: "lake" explore: leads {} view: leads { sql_table_name: crm.leads ;; }'
    assert Found(store, looker(write({"m.model.lkml": model}))).reads("m.leads") == "GAP"


def test_tables_that_the_store_learns_of_later_are_not_surely_unread(store, write):
    scan(store, looker(write({"m.model.lkml": 'connection: "lake" explore: leads {} view: leads {}'})))
    know_shop(store, "mysql://crm:3306", "crm", {"leads": ["id"]})
    assert [gap["task"] for gap in ask(store, "impact", name="leads")["gaps"]] == ["m.leads"]


@pytest.mark.parametrize("name", ["`my-project.shop.Visits`", "my-project.shop.Visits", "shop.Visits"])
def test_sql_is_read_in_the_dialect_of_the_database_that_has_the_tables(store, write, name):
    know_shop(store, "bigquery", "my-project.shop", {"Visits": ["A", "B", "day"]})
    view = f"view: v {{ sql_table_name: {name} ;; dimension: x {{ sql: DATE_DIFF(${{TABLE}}.a, b, day) ;; }} }}"
    found = Found(store, looker(write({"m.model.lkml": f'connection: "bq" explore: v {{}} {view}'})))
    assert found.reads("m.v") == "Visits.A Visits.B"


@pytest.mark.parametrize(
    ("name", "text", "cause", "kept"),
    [
        ("views/x.view.lkml", "view: +refunds {\n oops }", "is not valid LookML on line", 1),
        ("views/x.view.lkml", "view: +orders { sql_table_name: x }", "the ;; after some SQL is missing", 0),
        ("views/x.view.lkml", "view: other {" * 5000, "nested too deeply", 2),
        ("views/x.view.lkml", "view: other { sql_table_name: a; b ;;\n; }", "is not valid LookML on line 2", 2),
        ("views/x.view.lkml", "view: other {" * 40, "is not valid LookML", 2),
        ("views/x.view.lkml", "\0", "NUL bytes", 0),
        ("x.dashboard.lookml", "- dashboard: [", "not valid YAML", 2),
        ("x.dashboard.lookml", "[" * 200 + "]" * 200, "nested more than 100", 2),
        ("models/sales.model.lkml", "explore orders", "is not valid LookML", 0),
    ],
    ids=range(9),
)
def test_a_file_that_cannot_be_read_is_named_and_nothing_is_withdrawn(store, write, name, text, cause, kept):
    board = dashboards({"model": "sales", "fields": ["orders.id"]})
    scan(store, looker(write(board)))
    outcome = scan(store, looker(write(board | {name: text})))
    assert name in outcome.problems[0] and cause in outcome.problems[0]
    assert (outcome.found["readers"], outcome.changed, outcome.withdrawn) == (kept, 0, [])


def test_a_folder_without_a_model_is_refused(store, tmp_path):
    with pytest.raises(ContrailError, match="holds no model"):
        scan(store, looker(tmp_path))
    with pytest.raises(ContrailError, match="is not a folder"):
        looker(tmp_path / "missing")


@pytest.mark.parametrize("address", ["host=crm dbname=crm", "host={{ _user_attributes['h'] }} dbname=crm", "a_link"])
def test_a_table_on_another_server_is_named_or_a_gap(store, write, address):
    sql = f"select x from dblink('{address}', 'select x from leads') as far(x int)"
    model = f'connection: "w" explore: far {{}} view: far {{ derived_table: {{ sql: {sql} ;; }} dimension: x {{}} }}'
    found = Found(store, looker(write({"m.model.lkml": model}), connections=["w=postgresql://db/shop"]))
    reader = found.readers["m.far"]
    is_named = address.startswith("host=crm")
    assert [table.name for table in reader.reads] == ["crm.public.leads"] * is_named
    assert any("another server" in gap.reason for gap in reader.gaps) != is_named


def test_a_table_whose_columns_are_known_in_part_may_have_any_other(store, write):
    know_shop(store, tables={"orders": ["id", WITHHELD]})
    sql = "select id, sum(tax) as amount from orders group by id having amount > 1 order by amount + 1"
    model = f'connection: "w" explore: o {{}} view: o {{ derived_table: {{ sql: {sql} ;; }} dimension: id {{}} }}'
    found = Found(store, looker(write({"m.model.lkml": model})))
    assert found.reads("m.o") == "orders.amount orders.id orders.tax"
