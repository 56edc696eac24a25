"""A query that runs often takes another way to SQLite, and must give the same."""

import pytest
from sqlalchemy import bindparam, func, select

from contrail.store import Store, StoreUnavailableError
from contrail.store.database import db as database
from contrail.store.database import tables as t
from contrail.store.database.db import among
from tests.support.events import load, run

USES = 2 * database._USES_BEFORE_PREPARING


@pytest.fixture
def store(tmp_path):
    with Store(f"sqlite:///{tmp_path}/store.db") as opened:
        load(opened, run("job", 0, ["a", "b"], ["c"]))
        yield opened


def test_rows_keep_their_values_types_and_names(store):
    name = t.names.c
    query = (
        select(name.name, name.is_merged, func.length(name.name).label("size"))
        .where(among(name.name), name.name.not_in(["b", "z"]), name.name != bindparam("but"))
        .order_by(name.name)
    )
    with store.read() as db:
        for _ in range(USES):
            (row,) = db.lookup(query, {"a", "b", "c"}, but="a")
            assert (row.name, row.size, row[:1]) == ("c", 1, ("c",))
            assert row.is_merged is False
            assert db.first(query, keys=["c", "a"], but="c").name == "a"
            assert db.first(query, keys=["b"], but="c") is None
    assert query in database._prepared


def test_a_failure_still_says_that_the_store_is_unavailable(store):
    query = select(t.separations)
    with store.write() as db:
        for _ in range(USES):
            db.rows(query)
        db.connection.exec_driver_sql(f"DROP TABLE {t.separations.name}")
    with pytest.raises(StoreUnavailableError, match="no such table"), store.read() as db:
        db.rows(query)
