"""Search by any name, and by tags, owners and descriptions."""

import pytest

from contrail.store.read import search
from tests.support import shop
from tests.support.columns import derived
from tests.support.events import WAREHOUSE, ask, change, column_lineage, dataset, load, run, schema

KINDS = ("datasets", "columns", "jobs")


def found(store, text, **options):
    reply = ask(store, "search", text=text, **{"limit": 100} | options)
    return [
        (".".join(filter(None, [hit["name"], hit.get("column")])), hit["matched"])
        for kind in KINDS
        for hit in reply[kind]
    ]


def exact(store, text):
    return [name for name, matched in found(store, text) if matched == "exact"]


def test_every_name_that_a_command_accepts_is_found(store):
    shop.fill(store)
    load(store, run("local", 1, [], [dataset("/data/in/sales.csv", "file")]))
    change(store, "alias", alias="postgres://replica:5432/legacy.bestellungen", dataset="dim.orders")
    names = {
        "postgresql://me@DB/dim.orders": "dim.orders",
        "DIM.Orders": "dim.orders",
        "legacy.bestellungen": "dim.orders",
        "s3a://lake/raw/orders/dt=2026-01-01/part-7.parquet": "raw/orders",
        "raw/orders/": "raw/orders",
        "/data/in/sales.csv": "/data/in/sales.csv",
        "file:///data/in/sales.csv": "/data/in/sales.csv",
        "dim.orders.amount": "dim.orders.amount",
        f"{WAREHOUSE}/dim.orders.AMOUNT": "dim.orders.amount",
        "bestellungen.amount": "dim.orders.amount",
        "warehouse.load_orders": "warehouse.load_orders",
        "etl/warehouse": "warehouse",
        " Sales Overview ": "Sales Overview",
    }
    assert {text: exact(store, text) for text in names} == {text: [name] for text, name in names.items()}
    assert found(store, "ily_revenue") == [("mart.daily_revenue", "name")]


def test_a_column_that_only_lineage_names_is_found(store):
    load(store, run("j", 1, ["a"], [dataset("b", columnLineage=column_lineage(total=[("a", "net")]))]))
    assert (exact(store, "a.net"), exact(store, "b.total"), found(store, "b.other")) == (["a.net"], ["b.total"], [])


def test_a_table_without_a_schema_comes_before_a_file_that_ends_like_it(store):
    load(store, run("j", 1, [], [derived("processed/orders", namespace="s3://a", amount="")]))
    load(store, run("k", 1, ["a"], [dataset("orders", columnLineage=column_lineage(amount=[("a", "net")]))]))
    assert exact(store, "orders.amount") == ["orders.amount"]


def test_an_exact_name_comes_first_among_any_number(store, monkeypatch):
    monkeypatch.setattr(search, "MOST_CANDIDATES", 10)
    others = [derived(f"s{n}.orders", amount="") for n in range(30)]
    load(store, run("j", 1, [], [*others, derived("processed/orders", namespace="s3://a", amount="")]))
    load(store, run("k", 1, [], [derived("orders", amount="")]))
    assert found(store, "orders")[0] == ("orders", "exact")
    assert found(store, "orders.amount")[0] == ("orders.amount", "exact")


def test_totals_tell_how_many_more_there_are_and_pages_reach_them(store, monkeypatch):
    load(store, run("j", 1, [], [f"s.event_{n:02}" for n in range(40)] + ["web.event_zz"]))
    reply = ask(store, "search", text="event")
    assert (len(reply["datasets"]), reply["totals"]["datasets"], reply["truncated"]) == (8, 41, False)
    pages = [hit for offset in range(0, 48, 8) for hit in found(store, "event", limit=8, offset=offset)]
    assert pages == found(store, "event")

    monkeypatch.setattr(search, "MOST_CANDIDATES", 10)
    assert ask(store, "search", text="event")["truncated"]
    assert found(store, "event web") == found(store, "postgres web") == [("web.event_zz", "name")]
    assert not ask(store, "search", text="event web")["truncated"]


def test_tags_owners_and_descriptions(store):
    shop.fill(store)
    tags = {"tags": [{"key": "tier", "value": "Gold"}]}
    described = {"fields": [{"name": "net", "description": "x " * 200 + "Größe without VAT" + " y" * 200}]}
    load(store, run("j", 1, [], [dataset("ledger", tags=tags, schema=described)]))
    for _ in range(2):
        assert found(store, "PII") == [("shop.customers.email", "tag")]
        assert found(store, "gold") == found(store, "tier=gold") == [("ledger", "tag")]
        assert found(store, "row each") == [("shop.customers", "description")]
        assert found(store, "receipt") == [("shop.customers.email", "description")]
        assert found(store, "größe vat") == [("ledger.net", "description")]
        owned = ["raw/customers", "raw/orders", "ingest", "ingest.extract_customers", "ingest.extract_orders"]
        assert found(store, "data-eng") == [(name, "owner") for name in owned]
        change(store, "rebuild")
    excerpt = ask(store, "search", text="vat")["columns"][0]["matched_text"]
    assert "without VAT" in excerpt and len(excerpt) < 200


def test_what_was_taken_back_is_not_found(store):
    load(store, run("j", 1, [], [dataset("t", schema={"fields": [{"name": "c", "description": "formerly"}]})]))
    change(store, "tag", name="t", tag="🔥")
    assert found(store, "🔥") + found(store, "formerly") == [("t", "tag"), ("t.c", "description")]
    change(store, "untag", name="t", tag="🔥")
    load(store, run("j", 2, [], [dataset("t", schema=schema("c"))]))
    assert found(store, "🔥") + found(store, "formerly") == []


@pytest.mark.parametrize("text", ["", ".", "/", "a.", ".a", "://", "%", "_", "\\", "\0", "a " * 2000, "a." * 2000])
def test_any_text_gets_a_reply(store, text):
    load(store, run("j", 1, [], ["xy"]))
    assert found(store, text) == []
