"""A store whose datasets were spelled both with and without their default port.

A release may take two spellings for one dataset, or keep them apart. Either way, what was stated under a spelling is
found under it, and a new run joins the dataset that the old ones wrote.
"""

import pytest

from contrail.store import Store
from contrail.store.database import tables as t
from contrail.store.read.find import NotFoundError
from tests.released import stories
from tests.support.events import ask, change, rows

CASES = [
    (f"{scheme}_{port}_{spelling}", spelling, namespace)
    for scheme, port in stories.PORTS
    for spelling, namespace in stories.spellings(scheme, port).items()
]


def uri_of(store, name):
    return ask(store, "identify", name=name)["uri"]


def assert_nothing_is_lost(store):
    tagged = {
        (tag, finding["uri"], finding["column"])
        for tag in ("table-bare", "table-port", "column-bare", "column-port")
        for finding in ask(store, "pii", tag=tag)["findings"]
    }
    for job, spelling, namespace in CASES:
        table = uri_of(store, f"{namespace}/TAGGED")
        assert (f"column-{spelling}", table, spelling) in tagged
        assert (f"table-{spelling}", table) in {each[:2] for each in tagged}
        assert uri_of(store, f"s3://copies/{job}") == uri_of(store, f"{namespace}/ALIASED_{spelling.upper()}")
        with pytest.raises(NotFoundError):
            ask(store, "lineage", name=f"{namespace}/HIDDEN_{spelling.upper()}")
        assert uri_of(store, f"{namespace}/HIDDEN_{spelling.upper()}")
        assert job in [each["name"] for each in ask(store, "lineage", name=table, up=True)["jobs"]]
    for scheme in ("trino", "presto"):
        assert uri_of(store, f"{scheme}://db/JOINED") == uri_of(store, f"{scheme}://db:8080/JOINED")
    assert uri_of(store, "mysql://db/JOINED") != uri_of(store, "mysql://db:3306/JOINED")
    assert uri_of(store, "clickhouse://db/JOINED") != uri_of(store, "clickhouse://db:8123/JOINED")


def datasets(store):
    return rows(store, t.names, "id", "dataset_id")


def test_what_was_stated_under_either_spelling_survives_a_new_run_and_a_rebuild(restore):
    with Store(restore("ports")) as store:
        assert_nothing_is_lost(store)
        before = datasets(store)

        events = stories.ports_day(stories.LAST_DAY + 1)
        assert store.ingest(events).added == len(events)
        assert datasets(store) == before

        change(store, "rebuild")
        assert_nothing_is_lost(store)
        assert datasets(store) == before
