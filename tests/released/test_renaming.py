"""Exactly what the upgrade does to the names in the frozen stores."""

import subprocess
import sys

import pytest
from sqlalchemy import select, text

from contrail.model.names import uri
from contrail.store import Store, rebuild
from contrail.store.database import engines
from contrail.store.database import tables as t
from contrail.store.read import find, usage
from tests.support.events import ask, change

MERGED = {
    "trino://db": "trino://db:8080",
    "presto://db": "presto://db:8080",
    "clickhouse://db": "clickhouse://db:8123",
    "clickhouse://other": "clickhouse://other:8123",
    "clickhouse://other:9000": "clickhouse://other:8123",
    "hive://db:10000": "hive://db:9083",
    "mariadb://db:3306": "mysql://db:3306",
    "mongodb://db": "mongodb://db:27017",
    "db2://db": "db2://db:50000",
    "vertica://db": "vertica://db:5433",
    "databricks://db:443": "databricks://db",
}
IN_LOWER_CASE = ("trino:", "presto:", "hive:", "databricks:", "mssql:")


def respelled(namespace, name):
    return MERGED.get(namespace, namespace), name.lower() if namespace.startswith(IN_LOWER_CASE) else name


def unopened(url, query):
    """Rows of a store, read without upgrading it."""
    engine = engines.create_engine(url)
    with engine.connect() as connection:
        found = sorted(map(tuple, connection.execute(query)))
    engine.dispose()
    return found


def facts(url):
    """The names, what users stated about them, and the edges, by the namespace and name of their dataset."""

    def by_name(table, key, *columns):
        query = select(t.names.c.namespace, t.names.c.name, *columns)
        return unopened(url, query.join_from(t.names, table, key == t.names.c.id))

    return {
        "names": unopened(url, select(t.names.c.namespace, t.names.c.name)),
        "hidden": by_name(t.hidden, t.hidden.c.subject_id),
        "labels": by_name(t.labels, t.labels.c.subject_id, t.labels.c.value, t.labels.c.column_name),
        "links": by_name(t.links, t.links.c.name_id, t.links.c.job_id, t.links.c.role),
    }


def log_of(url):
    return unopened(url, select(t.events.c.at, t.events.c.digest, t.events.c.body))


KEPT_APART = {
    # A user had split these off.
    "clickhouse://db/JOINED",
    "mysql://db/JOINED",
    # Only one of two spellings was hidden. These are the shown ones.
    *(f"{scheme}://db/HIDDEN_PORT" for scheme in ("clickhouse", "db2", "mongodb", "vertica")),
    "hive://db:10000/HIDDEN_BARE",
    # These are the hidden ones.
    *(f"{scheme}://db/HIDDEN_BARE" for scheme in ("clickhouse", "db2", "mongodb", "vertica")),
    *(f"{scheme}://db/HIDDEN_BARE" for scheme in ("databricks", "presto", "trino")),
    "clickhouse://other/HIDDEN_BARE",
    "clickhouse://other:9000/HIDDEN_PORT",
    "databricks://db:443/HIDDEN_PORT",
    "hive://db:10000/HIDDEN_PORT",
    "presto://db:8080/HIDDEN_PORT",
    "trino://db:8080/HIDDEN_PORT",
}


def assert_upgraded(url, before):
    after = facts(url)
    for kind, rows in before.items():
        wanted = {row if uri(*row[:2]) in KEPT_APART else (*respelled(*row[:2]), *row[2:]) for row in rows}
        assert set(after[kind]) == wanted, kind


def test_only_the_listed_spellings_are_merged_and_all_facts_follow_them(restore):
    url = restore("ports")
    before, log = facts(url), log_of(url)
    assert all(before.values())

    with Store(url) as store:
        assert_upgraded(url, before)
        assert log_of(url) == log
        for name in before["names"]:
            assert ask(store, "identify", name=uri(*name))
        assert all(each["alias"].startswith("s3://copies/") for each in ask(store, "aliases")["aliases"])

        with store.read() as db:
            source = find.dataset(db, "trino://db/SOURCE")
            readers = usage.of_datasets(db, [source.id], "read")
            assert [each.runs for each in readers] == [1, 1]

        change(store, "unalias", name="vertica://db/HIDDEN_BARE")
        assert ask(store, "identify", name="vertica://db/HIDDEN_BARE")["namespace"] == "vertica://db:5433"


def test_a_store_in_which_no_name_changes_keeps_its_names(restore):
    url = restore("shop")
    names = unopened(url, select(t.names))
    Store(url).close()
    assert unopened(url, select(t.names)) == names


def test_an_upgrade_that_fails_leaves_the_store_as_it_was(restore, monkeypatch):
    url = restore("ports")
    before = facts(url)
    real_rebuild = rebuild.rebuild

    def failing(db):
        real_rebuild(db)
        raise MemoryError

    with monkeypatch.context() as patch:
        patch.setattr(rebuild, "rebuild", failing)
        with pytest.raises(MemoryError):
            Store(url)
    assert unopened(url, text("SELECT * FROM contrail_version")) == [("0001",)]
    assert facts(url) == before

    Store(url).close()
    assert_upgraded(url, before)


def test_of_two_processes_that_open_it_at_once_one_upgrades_it(restore):
    url = restore("ports")
    before = facts(url)
    # Each waits where it has found the store outdated.
    program = """
import sys
from contrail.store import Store, migrations

def is_current(db, ask=migrations.is_current):
    print(ask(db), flush=True)
    return bool(input())

migrations.is_current = is_current
Store(sys.argv[1]).close()
"""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    children = [subprocess.Popen([sys.executable, "-c", program, url], text=True, **pipes) for _ in range(2)]
    assert [child.stdout.readline() for child in children] == ["False\n"] * 2
    for child in children:
        print(file=child.stdin, flush=True)
    said = [child.communicate()[1] for child in children]

    assert [child.returncode for child in children] == [0, 0], said
    assert "".join(said).count("Upgrading the store") == 1
    assert_upgraded(url, before)
