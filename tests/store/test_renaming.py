"""An upgrade that merges names. The older release is played by this one, with fewer systems in its table."""

import contextlib
import shutil

import pytest
from sqlalchemy import select

from contrail.model import names, paths, systems, times
from contrail.model.run_marks import Unmarked
from contrail.store import Store, migrations, renaming
from contrail.store.database import ids
from contrail.store.database import tables as t
from contrail.store.derive import retention
from contrail.store.parse import naming
from contrail.store.read import find, usage
from contrail.store.read import labels as read_labels
from contrail.store.stated import labels, receivers
from contrail.store.stated.labels import Label
from tests.support.events import ask, change, dataset, load, rows, run

BARE, PORT = "trino://db", "trino://db:8080"
WASBS, ABFSS = "wasbs://box@acme", "abfss://box@acme.dfs.core.windows.net"
OLDER = {
    "trino": systems.System("trino"),
    "mariadb": systems.System("mariadb", port=3306),
    "wasbs": systems.System("wasbs", "bucket", address="container@host"),
}


@contextlib.contextmanager
def older_names():
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(systems, "_BY_SCHEME", systems._BY_SCHEME | OLDER)
            patch.setattr(names, "_SCHEMES_OF_FILES", names._SCHEMES_OF_FILES | {"wasbs"})
            forget_names()
            yield
    finally:
        forget_names()


def forget_names():
    names._split_namespace.cache_clear()
    naming._naming.cache_clear()


def upgrade(store):
    with store.write() as db:
        renaming.apply(db)


def write(store, *datasets):
    load(store, *(run(f"writes {each}", 0, [], [dataset(each[1], each[0])]) for each in datasets))


def found(store, name):
    return ask(store, "identify", name=name)["uri"]


def tagged(store):
    return [each["uri"] for each in ask(store, "pii")["findings"] if each["certainty"] == "certain"]


def test_the_catalog_s_facts_add_up_and_the_same_file_still_loads(store):
    catalog = f"""
    datasets:
      - {{name: '{BARE}/t', description: Stated., owners: ann, tags: pii}}
      - {{name: '{PORT}/t', description: Captured., owners: bob}}
      - {{name: '{PORT}/u', aliases: '{BARE}/u'}}
    consumers:
      - {{name: Board, reads: '{BARE}/t'}}
    """
    with older_names():
        write(store, (BARE, "t"), (PORT, "t"), (BARE, "u"), (PORT, "u"))
        change(store, "apply", text=catalog)
    upgrade(store)

    with store.read() as db:
        stated = read_labels.of_datasets(db, [ids.name_id(PORT, "t")])
    assert sorted(label.value for label in stated) == ["Captured.\n\nStated.", "ann", "bob", "pii"]
    assert [each["name"] for each in ask(store, "lineage", name=f"{PORT}/t", down=True)["jobs"]] == ["Board"]
    assert len(change(store, "apply", text=catalog)["warnings"]) == 2
    assert tagged(store) == [f"{PORT}/t"]


@pytest.mark.parametrize(("hidden", "shown"), [(BARE, PORT), (PORT, BARE)])
def test_a_hidden_duplicate_stays_hidden_and_hides_nothing_else(store, hidden, shown, caplog):
    with older_names():
        write(store, (BARE, "t"), (PORT, "t"), (BARE, "alone"))
        change(store, "hide", name=f"{hidden}/t")
        change(store, "hide", name=f"{BARE}/alone")
    upgrade(store)
    upgrade(store)  # as the next release that changes names will

    assert {each["uri"] for each in ask(store, "hidden")["hidden"]} == {f"{hidden}/t", f"{PORT}/alone"}
    assert len(ask(store, "lineage", name=f"{shown}/t")["jobs"]) == 1
    assert f"'{BARE}/t' stays apart" in caplog.text


def test_a_folder_that_was_hidden_under_one_of_two_names_is_shown_and_the_log_says_so(store, caplog):
    with older_names():
        write(store, (WASBS, "k"), (ABFSS, "k"))
        change(store, "hide", name=f"{WASBS}/k")
    upgrade(store)
    assert len(ask(store, "lineage", name=f"{WASBS}/k")["jobs"]) == 2
    assert "`contrail hide` hides it" in caplog.text


def test_two_spellings_that_were_aliases_of_different_datasets_join_them(store):
    with older_names():
        write(store, ("s3://b", "one"), ("s3://b", "two"))
        change(store, "alias", alias=f"{BARE}/t", dataset="s3://b/one")
        change(store, "alias", alias=f"{PORT}/t", dataset="s3://b/two")
    upgrade(store)
    assert {found(store, name) for name in (f"{BARE}/t", "s3://b/one", "s3://b/two")} == {"s3://b/two"}


def test_a_split_follows_its_name(store):
    linked = {"identifiers": [{"namespace": "mariadb://db", "name": "t", "type": "TABLE"}]}
    with older_names():
        write(store, (WASBS, "ev/dt=2026-01-01/part-0.csv"), (WASBS, "ev/dt=2026-01-02"), ("mysql://db", "t"))
        load(store, run("links", 0, [], [dataset("t", "s3://b", symlinks=linked)]))
        for name in (f"{WASBS}/ev/dt=2026-01-01", "mariadb://db:3306/t"):
            change(store, "split", name=name)
            change(store, "tag", name=name, tag="pii")
    upgrade(store)

    wanted = [f"{ABFSS}/ev/dt=2026-01-01", "mysql://db:3306/t"]
    assert ask(store, "aliases")["split"] == sorted(tagged(store)) == wanted
    assert found(store, f"{WASBS}/ev/dt=2026-01-02") == f"{ABFSS}/ev"
    assert found(store, "s3://b/t") == "s3://b/t"


@pytest.mark.parametrize(("old", "new"), [(WASBS, ABFSS), ("s3://b", "s3://b")])
def test_a_folder_that_is_named_like_a_part_file_keeps_its_tag(store, old, new):
    with older_names():
        write(store, (old, "out/part-0.csv/part-1.csv"))
        change(store, "tag", name="part-0.csv", tag="pii")
    upgrade(store)
    assert tagged(store) == [f"{new}/out/part-0.csv"]


def test_a_pruned_run_that_read_both_spellings_counts_once(store):
    with older_names():
        load(store, *(run("j", day, [dataset("t", BARE), dataset("t", PORT)]) for day in range(6)))
        with store.write() as db:
            retention.prune(db, times.now())
    assert rows(store, t.pruned)
    upgrade(store)
    with store.read() as db:
        assert [each.runs for each in usage.of_datasets(db, [find.dataset(db, f"{BARE}/t").id], "read")] == [6]


def test_the_files_of_many_runs_become_one_dataset_with_all_that_was_stated(store, monkeypatch):
    lake = "s3://lake"
    with monkeypatch.context() as patch:
        patch.setattr(paths, "without_marks", lambda segment, *_: Unmarked(segment, []))
        forget_names()
        write(store, *((lake, f"{name}_00000{n}.csv") for name in ("batch", "dump") for n in (1, 2)), (lake, "all"))
        change(store, "tag", name="batch_000001.csv", tag="pii")
        change(store, "alias", alias=f"{lake}/latest.csv", dataset="batch_000002.csv")
        change(store, "apply", text="alerts: [{to: 'json://127.0.0.1:1', datasets: [batch_000001.csv]}]")
        for n in (1, 2):
            change(store, "hide", name=f"dump_00000{n}.csv")
    forget_names()
    upgrade(store)

    assert rows(store, t.datasets, "name", "hidden") == {("batch_*.csv", False), ("dump_*.csv", True), ("all", False)}
    assert tagged(store) == [f"{lake}/batch_*.csv"]
    assert found(store, "latest.csv") == found(store, "batch_000002.csv") == f"{lake}/batch_*.csv"
    with store.read() as db:
        ((receiver,),) = receivers.by_origin(db).values()
    assert receiver.datasets == ((lake, "batch_*.csv"),)


def test_a_namespace_keeps_its_owner(store):
    with older_names():
        write(store, (BARE, "t"))
    with store.write() as db:
        labels.add(db, [Label(ids.namespace_id(BARE), "owner", "ann")])
    upgrade(store)
    with store.read() as db:
        assert [label.value for label in read_labels.of_jobs_or_namespaces(db, [ids.namespace_id(PORT)])] == ["ann"]
        assert set(db.values(select(t.namespaces.c.name))) == {"etl", PORT}


def test_names_change_once_and_only_when_the_tables_are_the_latest(tmp_path, monkeypatch):
    shutil.copytree(migrations.__path__[0], tmp_path / "migrations")
    (tmp_path / "migrations/versions/9000_later.py").write_text(f"""
from alembic import op
from contrail.store.migrations import names_have_changed
revision, down_revision = "9000", "{migrations.REVISIONS[-1]}"
def upgrade():
    names_have_changed()
    op.execute("CREATE TABLE later AS SELECT 7 AS id")
""")
    seen = []
    monkeypatch.setattr(migrations, "__file__", str(tmp_path / "migrations/__init__.py"))
    monkeypatch.setattr(renaming, "apply", lambda db: seen.extend(db.connection.exec_driver_sql("SELECT * FROM later")))
    Store(f"sqlite:///{tmp_path}/store.db").close()
    assert seen == [(7,)]
