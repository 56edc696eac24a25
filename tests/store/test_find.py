import pytest

from contrail.model.names import uri
from contrail.store.database import tables as t
from contrail.store.derive import search
from contrail.store.read import find
from tests.support.events import dataset, load, run, schema, task

DUCK = "duckdb:///data/shop.duckdb"


@pytest.fixture
def shop(store):
    tables = [dataset(f"shop.{name}", DUCK) for name in ("mart.daily_revenue", "dim.orders", "raw.all_orders")]
    files = [dataset("/data/Report.csv", "file"), dataset("/data/report.csv", "file")]
    load(
        store,
        task("sales", "load", 0, [dataset("orders", "sqlite:///data/shop.db", schema=schema("customerEmail"))], tables),
    )
    load(store, task("hr", "report", 0, [], files))
    return store


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("daily_revenue", "shop.mart.daily_revenue"),
        ("revenue", "shop.mart.daily_revenue"),
        ("DIM.ORDERS", "shop.dim.orders"),
        (f"{DUCK}/shop.dim.orders", "shop.dim.orders"),
        ("sqlite:///data/shop.db/orders", "orders"),
        ("shop.db/orders", "orders"),
        ("Report.csv", "/data/Report.csv"),
        ("file:///data/report.csv", "/data/report.csv"),
        ("/data/report.csv", "/data/report.csv"),
    ],
)
def test_a_uri_or_an_ending_finds_its_dataset(shop, text, name):
    with shop.read() as db:
        assert find.dataset(db, text).name == name


def test_where_several_fit_they_are_listed(shop):
    with shop.read() as db, pytest.raises(find.AmbiguousNameError) as caught:
        find.dataset(db, "orders")
    assert caught.value.candidates == [f"{DUCK}/shop.dim.orders", "sqlite:///data/shop.db/orders"]


def test_wildcards_and_bytes_that_no_name_holds_find_nothing(shop):
    with shop.read() as db:
        for text in ["", "%", "_rders", "a\0", "\udcff", "x" * 250_000, "/" * 10_000]:
            with pytest.raises(find.NotFoundError):
                find.dataset_or_job(db, text)


def test_a_reader_of_one_dag_finds_nothing_of_another(shop):
    with shop.read(dags=["hr"]) as db:
        assert find.dataset_or_job(db, "hr.report") == find.job(db, "hr.report")
        assert find.dataset(db, "Report.csv").name == "/data/Report.csv"
        for text in ("sales.load", "orders"):
            with pytest.raises(find.NotFoundError):
                find.dataset_or_job(db, text)


def test_search_matches_the_start_of_any_word(shop):
    def matches(kind, text, key):
        with shop.read() as db:
            query = key.table.select().where(key.in_(search.starting(kind, text)))
            return {row.name for row in db.rows(query)}

    assert (
        matches("dataset", "Daily_rev", t.names.c.id)
        == matches("dataset", "rev", t.names.c.id)
        == {"shop.mart.daily_revenue"}
    )
    assert matches("column", "email", t.columns.c.name_key) == {"customerEmail"}
    assert matches("job", "lo", t.jobs.c.id) == {"sales.load"}


@pytest.mark.parametrize(
    "name", ["a/b:c%20#?&=+", "line\nbreak\r", "顧客.заказы.😀", "' OR 1=1 --\\", " ", "é" * 8192], ids=range(6)
)
def test_any_name_can_be_stored_and_found(store, name):
    load(store, run(name, 0, [dataset(name, name, schema=schema(name))], namespace=name))
    with store.read() as db:
        assert find.dataset_named(db, name, name).name == find.dataset(db, uri(name, name)).name == name
        assert find.job_named(db, name, name).name == find.job(db, f"{name}/{name}").name == name
