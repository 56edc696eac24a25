"""The commands list, search and path."""

import json

import pytest

from contrail.store import Store
from tests.support import shop
from tests.support.events import load, run
from tests.support.server import contrail_command


@pytest.fixture(scope="module")
def printed(tmp_path_factory):
    with Store(f"sqlite:///{tmp_path_factory.mktemp('lists')}/store.db") as store:
        shop.fill(store)
        load(store, run("odd", 1, [], ["[red]two\nlines\x1b[2J"]))

    def lines(*arguments):
        code, text = contrail_command(store.url, *arguments)
        assert code == 0, text
        return json.loads(text) if "--json" in arguments else [" ".join(line.split()) for line in text.splitlines()]

    return lines


def test_list(printed):
    assert printed("list", "datasets", "--tag", "pii") == [
        "shop.customers postgres://db:5432 columns tagged pii",
        "1 dataset",
    ]
    assert printed("list", "jobs", "--state", "failed", "--kind", "task", "--owner", "data-engineering") == [
        "ingest.extract_orders etl task failed; unseen; owned by data-engineering",
        "1 job",
    ]
    assert printed("list", "datasets", "--count-by", "system") == ["postgres 6", "s3 3", "9 datasets"]
    assert printed("list", "jobs", "--limit", "2")[-1] == "2 of 10 jobs. For more, use --offset 2 or a higher --limit."
    assert printed("list", "labels") == ["Tags: pii", "Owners: analytics, data-engineering, finance"]
    assert printed("list", "jobs", "--offset", "900") == ["--offset 900 is past the end of 10 jobs"]
    reply = printed("list", "datasets", "--namespace", "s3a://lake", "--limit", "1", "--offset", "1", "--json")
    assert ([each["name"] for each in reply["datasets"]], reply["total"]) == (["raw/customers"], 3)


def test_names_stay_text(printed):
    shown = "[red]two\\nlines\\x1b[2J"
    assert printed("list", "datasets", "--text", "lines")[0].startswith(shown)
    assert printed("search", "two")[1].startswith(shown)
    assert shown in printed("path", "lines\x1b[2J", "dim.orders")[0]


def test_search(printed):
    assert printed("search", "orders", "--limit", "1")[:3] == [
        "Datasets: 3",
        "dim.orders postgres://db:5432",
        "and 2 more, from --offset 1",
    ]
    assert printed("search", "finance") == ["Jobs: 1", "Sales Overview catalog owner: finance"]
    assert printed("search", "no", "such")[0].startswith("No name")


def test_path(printed):
    assert printed("path", "dim.orders.amount", "daily_revenue", "--to-column", "revenue") == [
        "dim.orders.amount postgres://db:5432",
        "| warehouse.build_revenue aggregation observed",
        "mart.daily_revenue.revenue postgres://db:5432",
        "",
        "dim.orders.amount reaches mart.daily_revenue.revenue.",
    ]
    backwards = printed("path", "daily_revenue", "shop.orders")
    assert "Data flows the other way. Swap the two names to see how." in backwards
