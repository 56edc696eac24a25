"""Frequent queries and lists of values take shorter ways to the database, which must change nothing."""

import pytest
from sqlalchemy import bindparam, func, select

from contrail.store import Store, StoreUnavailableError
from contrail.store.database import db as database
from contrail.store.database import tables as t
from contrail.store.database.db import among
from tests.support.events import load, run

USES = 2 * database._USES_BEFORE_PREPARING


@pytest.fixture
def sqlite_store(tmp_path):
    with Store(f"sqlite:///{tmp_path}/store.db") as opened:
        load(opened, run("job", 0, ["a", "b"], ["c"]))
        yield opened


def test_rows_keep_their_values_types_and_names(sqlite_store):
    name = t.names.c
    query = (
        select(name.name, name.is_merged, func.length(name.name).label("size"))
        .where(among(name.name), name.name.not_in(["b", "z"]), name.name != bindparam("but"))
        .order_by(name.name)
    )
    with sqlite_store.read() as db:
        for _ in range(USES):
            (row,) = db.lookup(query, {"a", "b", "c"}, but="a")
            assert (row.name, row.size, row[:1]) == ("c", 1, ("c",))
            assert row.is_merged is False
            assert db.first(query, keys=["c", "a"], but="c").name == "a"
            assert db.first(query, keys=["b"], but="c") is None
    assert query in database._prepared


def test_a_failure_still_says_that_the_store_is_unavailable(sqlite_store):
    query = select(t.separations)
    with sqlite_store.write() as db:
        for _ in range(USES):
            db.rows(query)
        db.connection.exec_driver_sql(f"DROP TABLE {t.separations.name}")
    with pytest.raises(StoreUnavailableError, match="no such table"), sqlite_store.read() as db:
        db.rows(query)


def test_any_text_and_bytes_come_back_as_they_were(store):
    texts = ["", "NULL", " a, b ", "{x}", 'a"b', "a\\", "\\x00", "it's 100%(s)s", "\u00e9\n\t\U0001f600"]
    written = [(-key, text, text, text.encode() or None) for key, text in enumerate(texts)]
    with store.write() as db:
        db.insert(t.consumers, written)
        found = db.lookup(select(t.consumers).where(among(t.consumers.c.name)), texts)
    assert set(map(tuple, found)) == set(written)
