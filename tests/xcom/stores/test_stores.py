"""The same behaviour on a disk, MinIO (through both clients), Azurite and the GCS emulator."""

import multiprocessing
import re
import uuid
from datetime import datetime, timedelta, timezone

import numpy as np
import pytest

from contrail.storage import s3
from contrail.storage.boto_client import BotoStore
from contrail.storage.connections import Connection
from contrail.storage.errors import StorageError
from contrail.storage.obstore_client import ObstoreStore
from contrail.xcom.collect import collect
from contrail.xcom.errors import DamagedValue, MissingObject, UnstorableValue, XComError
from contrail.xcom.locations import Origin
from tests.xcom.support import FakeAirflow, FakeTable, assert_same, make_xcoms, push, url_of

LARGE = np.random.default_rng(0).random(2_500_000)  # three parts


@pytest.fixture(params=["file", "s3", "s3 through boto3", "abfs", "gs"])
def xcoms(request, tmp_path, monkeypatch):
    fixture = request.getfixturevalue
    if request.param == "abfs":
        options = {"connection_string": fixture("azurite").connection_string}
        return make_xcoms(f"abfs://{fixture('azurite').create_container()}/x", FakeAirflow(storage_options=options))
    if request.param == "gs":
        options = fixture("gcs").storage_options
        return make_xcoms(f"gs://{fixture('gcs').create_bucket()}/x", FakeAirflow(storage_options=options))
    if request.param == "s3 through boto3":
        monkeypatch.setattr(s3, "can_run_here", lambda: False)
    return make_xcoms(tmp_path / "x" if request.param == "file" else f"s3://{fixture('bucket')}/x")


def store_of(xcoms):
    return xcoms.store(xcoms.config.path)


def test_values_are_written_listed_read_and_purged(xcoms):
    assert list(store_of(xcoms).entries()) == []
    origin = Origin("dag", "manual__2024-01-01T00:00:00+00:00 /я?", "task")
    values = [{"a": (1,)}, LARGE, "last"]
    rows = [push(xcoms, value, origin) for value in values]
    assert_same(xcoms.pull_many(rows), values)
    entries = list(store_of(xcoms).entries())
    listed = {(xcoms.config.path.url(entry.name), entry.size) for entry in entries}
    assert listed == {(url_of(row), row["__data__"]["stored_bytes"]) for row in rows}
    assert all(abs(datetime.now(timezone.utc) - entry.modified) < timedelta(minutes=2) for entry in entries)
    for row in [*rows, rows[0]]:
        xcoms.purge(row)
    assert list(store_of(xcoms).entries()) == []


@pytest.mark.parametrize("value", ["small", LARGE[:1_100_000]], ids=["small", "large"])
def test_flipped_cut_and_deleted_objects_are_named(xcoms, value):
    rows = [push(xcoms, 1), push(xcoms, value)]
    store, name = store_of(xcoms), xcoms.locate(rows[1]).name
    content = store.read(name)
    for damaged in (content[:-20] + bytes([content[-20] ^ 1]) + content[-19:], content[:-1], b""):
        store.write(name, damaged)
        with pytest.raises(DamagedValue, match=re.escape(name)):
            xcoms.pull_many(rows)
    store.delete(name)
    with pytest.raises(MissingObject, match=re.escape(name)):
        xcoms.pull_many(rows)


def test_push_that_fails_midway_leaves_nothing(xcoms):
    with pytest.raises(UnstorableValue):
        push(xcoms, [LARGE, object()])
    assert list(store_of(xcoms).entries()) == []


def test_stock_object_is_read_whatever_its_run_id_holds(xcoms):
    name = f"dag/run~1 +00:00 я/task/{uuid.uuid4()}"
    store_of(xcoms).write(name, b"[1]")
    assert [entry.name for entry in store_of(xcoms).entries()] == [name]
    assert xcoms.pull(xcoms.config.path.url(name).replace("://", "://conn@")) == [1]


def test_gc_stays_inside_its_own_prefix(xcoms):
    neighbour = make_xcoms(f"{xcoms.config.path}-other", xcoms.airflow)
    theirs, table = push(neighbour, "theirs"), FakeTable()
    live, _ = table.add(push(xcoms, "live")), push(xcoms, "orphan")
    (report,) = collect(xcoms, table, delete=True, min_age=timedelta())
    assert (report.deleted, xcoms.pull(live), neighbour.pull(theirs)) == (1, "live", "theirs")


def with_connection(minio, bucket, **changes):
    fields = {"login": minio.key, "password": minio.secret, "extra": {"endpoint_url": minio.endpoint}, **changes}
    return make_xcoms(f"s3://aws@{bucket}/x", FakeAirflow(connections={"aws": Connection("aws", **fields)}))


def test_named_connection_is_used_and_never_mixed_with_the_environment(minio, bucket, monkeypatch):
    with pytest.raises(StorageError, match=f"Cannot write s3://{bucket}/x/dag") as caught:
        push(with_connection(minio, bucket, password="WRONG_SECRET"), 1)
    assert "WRONG_SECRET" not in str(caught.value)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "another")
    monkeypatch.setenv("AWS_SESSION_TOKEN", "another")
    monkeypatch.setenv("AWS_CA_BUNDLE", "/no/use/without/tls.pem")
    xcoms = with_connection(minio, bucket)
    stored = push(xcoms, 1)
    assert (xcoms.pull(stored), type(store_of(xcoms))) == (1, ObstoreStore)
    assert url_of(stored).startswith(f"s3://{bucket}/x/")


def test_missing_connection_never_falls_back_to_the_default_credentials(bucket):
    with pytest.raises(XComError, match="connection 'aws' is missing"):
        push(make_xcoms(f"s3://aws@{bucket}/x"), 1)


def test_default_credentials_are_found_in_a_profile(minio, tmp_path, monkeypatch):
    keys = f"aws_access_key_id={minio.key}\naws_secret_access_key={minio.secret}"
    (tmp_path / "config").write_text(f"[default]\n{keys}\nendpoint_url={minio.endpoint}\n")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "none"))
    xcoms = make_xcoms(f"s3://{minio.create_bucket()}")
    assert (xcoms.pull(push(xcoms, 1)), type(store_of(xcoms))) == (1, ObstoreStore)


def test_missing_bucket_is_an_error_for_a_push_and_for_a_listing(bucket):
    xcoms = make_xcoms(f"s3://{bucket}-missing/x")
    with pytest.raises(StorageError, match="Cannot write"):
        push(xcoms, 1)
    with pytest.raises(StorageError, match="Cannot list"):
        list(store_of(xcoms).entries())


@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_child_can_pull_and_push(bucket):
    xcoms = make_xcoms(f"s3://{bucket}/x")
    stored, context = push(xcoms, 20), multiprocessing.get_context("fork")
    answers = context.Queue()

    def double():
        answers.put((push(xcoms, 2 * xcoms.pull(stored)), type(store_of(xcoms))))

    child = context.Process(target=double, daemon=True)
    child.start()
    doubled, client = answers.get(timeout=60)
    child.join()
    assert (xcoms.pull(doubled), client) == (40, BotoStore)
