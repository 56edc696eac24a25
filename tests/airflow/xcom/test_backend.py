"""The backend class with Airflow's own serializers, connections and stock backend. Runs on every Airflow version."""

import datetime as dt
import importlib
import json
import subprocess
import sys
from decimal import Decimal
from types import SimpleNamespace

import fsspec
import pandas as pd
import pytest

from contrail.xcom.errors import DamagedValue, MissingObject, UnstorableValue, XComError
from tests.xcom import models
from tests.xcom.support import assert_same, files_in, make_xcoms, push

IDS = {"key": "return_value", "dag_id": "dag", "run_id": "run", "task_id": "task", "map_index": -1}
SETTING = "AIRFLOW__COMMON_IO__XCOM_OBJECTSTORAGE_"


@pytest.fixture
def compat():
    return importlib.import_module("contrail.airflow.compat.xcom")


@pytest.fixture
def backend(tmp_path, monkeypatch):
    monkeypatch.setenv(f"{SETTING}PATH", f"file://{tmp_path}")
    monkeypatch.setenv(f"{SETTING}THRESHOLD", "0")
    return importlib.import_module("contrail.airflow").XComBackend


def pull(backend, row):
    return backend.deserialize_value(SimpleNamespace(value=row))


def round_trip(backend, value):
    return pull(backend, backend.serialize_value(value, **IDS))


@pytest.fixture
def stock():
    """Pushes a value through the stock backend, under the settings of that moment."""
    module = importlib.import_module("airflow.providers.common.io.xcom.backend")

    def push(value):
        for cached in (module._get_base_path, module._get_compression, module._get_threshold):
            cached.cache_clear()
        return module.XComObjectStorageBackend.serialize_value(value, **IDS)

    return push


@pytest.mark.parametrize("threshold", ["0", "-1"])
def test_stock_backends_values_stay_readable_from_an_earlier_path(backend, stock, tmp_path, monkeypatch, threshold):
    monkeypatch.setenv(f"{SETTING}THRESHOLD", threshold)
    values = [1, 2.5, "я", '{"a": 1}', [None, True], {"b": {"a": []}}, (1, "a"), {1}, frozenset({2}), Decimal("1.5")]
    values += [dt.date(2024, 2, 29), dt.timedelta(seconds=90), pd.DataFrame({"n": [1, 2], "x": [0.5, None]})]
    moment = dt.datetime(2024, 1, 1, 12, tzinfo=dt.timezone.utc)
    *rows, row_of_moment = map(stock, [*values, moment])
    assert len(files_in(tmp_path)) == (len(values) + 1 if threshold == "0" else 0)
    monkeypatch.setenv("AIRFLOW__CONTRAIL__XCOM_EARLIER_PATHS", f"file://{tmp_path}")
    monkeypatch.setenv(f"{SETTING}PATH", f"file://{tmp_path}-new")
    assert_same([pull(backend, row) for row in rows], values)
    assert pull(backend, row_of_moment) == moment


@pytest.mark.parametrize("compression", ["", "gzip", "bz2", "xz", "lzma", "zip", "zstd"])
def test_what_the_stock_backend_writes_is_read_checked_and_purged(backend, stock, tmp_path, monkeypatch, compression):
    monkeypatch.setenv(f"{SETTING}COMPRESSION", compression)
    value = {"set": {1}, "price": Decimal("1.5"), "numbers": list(range(100))}
    row = stock(value)
    assert_same(pull(backend, row), value)
    (file,) = files_in(tmp_path)
    file.write_bytes(file.read_bytes()[:-10])
    with pytest.raises(DamagedValue, match=file.name):
        pull(backend, row)
    backend.purge(SimpleNamespace(value=row))
    with pytest.raises(MissingObject, match=file.name):
        pull(backend, row)


def test_what_the_default_backend_wrote_is_read(backend, compat):
    url = "s3://exports/a/b/c/123e4567-e89b-42d3-a456-426614174000.json"
    for value in ({"a": [{1}, dt.date(2024, 1, 1)]}, (1, 2), url, '{"a": 1}', 1e22):
        assert_same(pull(backend, compat.BaseXCom.serialize_value(value)), value)


def test_stock_reference_below_an_unlisted_path_is_not_returned_as_the_value(backend):
    url = "s3://old/dag/scheduled__2024-01-01T00:00:00+00:00/task/123e4567-e89b-42d3-a456-426614174000"
    with pytest.raises(XComError, match="xcom_earlier_paths"):
        pull(backend, url)


def test_default_backend_fails_on_a_reference_instead_of_returning_it(backend, compat):
    with pytest.raises(ImportError, match=r"contrail\.XCom"):
        compat.BaseXCom.deserialize_value(SimpleNamespace(value=backend.serialize_value([1], **IDS)))


def test_airflows_own_classes_come_back(backend, compat):
    path = compat.object_storage_path("file:///data/a.csv")
    module, name = ("airflow.datasets", "Dataset") if compat.IS_AIRFLOW_2 else ("airflow.sdk", "Asset")
    asset = getattr(importlib.import_module(module), name)("s3://bucket/key", extra={"a": 1})
    got_path, got_asset = round_trip(backend, [path, asset])
    assert (type(got_path), str(got_path)) == (type(path), str(path))
    assert (got_asset, got_asset.extra) == (asset, {"a": 1})


def test_class_that_a_registered_serializer_handles_goes_through_it(backend, compat, monkeypatch):
    name = "tests.xcom.models.Opaque"
    serializer = SimpleNamespace(serialize=lambda _: ("data", name, 1, True), deserialize=lambda _, version, data: data)
    monkeypatch.setitem(compat.serde()._serializers, name, serializer)
    with pytest.raises(UnstorableValue):
        round_trip(backend, models.Opaque())
    monkeypatch.setitem(compat.serde()._deserializers, name, serializer)
    monkeypatch.setattr(compat.serde(), "_extra_allowed", {name})
    assert round_trip(backend, [models.Opaque()]) == ["data"]


def test_airflows_allow_list_decides_which_classes_load(backend):
    with pytest.raises(UnstorableValue, match="allowed_deserialization_classes"):
        round_trip(backend, models.Box(1))
    value = [Decimal(1), pd.Series([1])]
    assert_same(round_trip(backend, value), value)


@pytest.mark.parametrize("key", ["skipmixin_key", "_link_MyLink", "trigger_run_id", "shown_count"])
def test_what_airflow_reads_itself_is_never_offloaded(backend, compat, monkeypatch, key):
    monkeypatch.setenv("AIRFLOW__CONTRAIL__XCOM_INLINE_KEYS", "shown_*")
    value = {"skipped": [f"task_{number}" for number in range(1000)]}
    assert compat.from_row(backend.serialize_value(value, **IDS | {"key": key})) == value


def test_branch_that_is_named_by_an_enum_is_plain_for_the_scheduler(backend, compat):
    row = backend.serialize_value({"followed": [models.Status.OK, models.Name("b")]}, **IDS | {"key": "skipmixin_key"})
    assert_same(compat.from_row(row), {"followed": ["ok", "b"]})


@pytest.mark.parametrize(
    ("stated", "keys"),
    [("sqlite at http://here", 0), ("postgresql at http://here", 1), ("sqlite at http://elsewhere", 2), (None, 2)],
)
def test_dict_gets_only_the_notes_that_the_database_needs(compat, monkeypatch, stated, keys):
    monkeypatch.setenv("AIRFLOW__API__BASE_URL", "http://here/")
    monkeypatch.setattr(compat, "has_database", lambda: False)
    monkeypatch.setattr(compat, "variables", lambda: {"contrail_xcom_database": stated})
    installed = importlib.import_module("contrail.airflow.xcom.installed").InstalledAirflow()
    row = push(make_xcoms(airflow=installed), {"mean": 0.9452706955539223, "id": 1})
    assert len(row) == 2 + (0 if compat.IS_AIRFLOW_2 else keys)


def test_task_of_a_team_never_sets_the_deployments_id(compat, monkeypatch):
    monkeypatch.setenv("AIRFLOW__CORE__MULTI_TEAM", "True")
    written = []
    variables = SimpleNamespace(get={}.get, set=lambda *arguments, **_: written.append(arguments))
    monkeypatch.setattr(compat, "has_database", lambda: False)
    monkeypatch.setattr(compat, "variables", lambda: variables)
    installed = importlib.import_module("contrail.airflow.xcom.installed").InstalledAirflow()
    assert (installed.owner(), written) == (None, [])


def test_hooks_of_airflow_3_4(backend, tmp_path):
    coordinate = SimpleNamespace(dag_id="dag", run_id="run", task_id="loop", region_index=None)
    rows = [backend.store_value(coordinate, "return_value", (iteration,)) for iteration in range(2)]
    assert list(map(backend.load_value, rows)) == [(0,), (1,)]
    assert len(files_in(tmp_path / "dag" / "run" / "loop")) == 2


@pytest.fixture
def requests(backend, compat, monkeypatch):
    """What a task asks of its supervisor, which holds the results of 600 map indexes."""
    if compat.IS_AIRFLOW_2:
        pytest.skip("Airflow 2 has no supervisor")
    from airflow.sdk.execution_time import comms, task_runner, xcom

    rows, asked = [backend.serialize_value((index,) if index else None, **IDS) for index in range(600)], []

    def send(msg):
        asked.append(msg)
        return comms.XComSequenceSliceResult(root=rows[msg.start : msg.stop])

    monkeypatch.setattr(task_runner, "SUPERVISOR_COMMS", SimpleNamespace(send=send), raising=False)
    monkeypatch.setattr(xcom, "XCom", backend)
    return asked


def test_mapped_results_are_pulled_in_a_few_requests(backend, requests):
    from airflow.sdk.execution_time.lazy_sequence import LazyXComSequence

    expected = [None, *((index,) for index in range(1, 600))]
    source = SimpleNamespace(key="return_value", operator=SimpleNamespace(dag_id="dag", task_id="task"))
    results = LazyXComSequence(xcom_arg=source, ti=SimpleNamespace(run_id="run"))
    results._len = 600
    assert list(results) == expected
    assert backend.get_all(key="return_value", dag_id="dag", run_id="run", task_id="task") == expected
    assert len(requests) == 4
    assert round_trip(backend, {"all": results}) == {"all": expected}


def test_subclass_sees_each_mapped_result(backend, requests):
    class Counting(backend):
        @staticmethod
        def deserialize_value(result):
            return len(backend.deserialize_value(result) or ())

    assert sum(Counting.get_all(key="return_value", dag_id="dag", run_id="run", task_id="task")) == 599


def test_purge_that_fails_does_not_fail_the_task(backend, tmp_path, monkeypatch):
    row = backend.serialize_value(1, **IDS)
    monkeypatch.setenv(f"{SETTING}PATH", f"file://{tmp_path}/moved")
    backend.purge(SimpleNamespace(value=row))
    assert len(files_in(tmp_path)) == 1


@pytest.mark.parametrize("scheme", ["s3", "gs", "abfs"])
def test_missing_connection_is_an_error(backend, bucket, monkeypatch, scheme):
    monkeypatch.setenv(f"{SETTING}PATH", f"{scheme}://nobody@{bucket}/x")
    with pytest.raises(XComError, match="connection 'nobody' is missing"):
        backend.serialize_value(1, **IDS)


def test_connection_with_more_settings_goes_through_amazons_hook(backend, minio, monkeypatch):
    pytest.importorskip("airflow.providers.amazon")
    extra = {"endpoint_url": minio.endpoint, "config_kwargs": {"s3": {"addressing_style": "path"}}}
    connection = {"conn_type": "aws", "login": minio.key, "password": minio.secret, "extra": extra}
    monkeypatch.setenv("AIRFLOW_CONN_TUNED", json.dumps(connection))
    monkeypatch.setenv(f"{SETTING}PATH", f"s3://tuned@{minio.create_bucket()}/x")
    assert round_trip(backend, {1: (2,)}) == {1: (2,)}


def test_default_credentials_reach_azure(backend, azurite, monkeypatch):
    pytest.importorskip("adlfs")
    monkeypatch.setenv("AZURE_STORAGE_CONNECTION_STRING", azurite.connection_string)
    monkeypatch.setenv(f"{SETTING}PATH", f"abfs://{azurite.create_container()}/x")
    assert round_trip(backend, {1: (2,)}) == {1: (2,)}


def test_default_credentials_reach_google(backend, gcs, monkeypatch):
    pytest.importorskip("gcsfs")
    monkeypatch.setitem(fsspec.config.conf, "gs", gcs.storage_options)
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", gcs.endpoint)
    monkeypatch.setenv(f"{SETTING}PATH", f"gs://{gcs.create_bucket()}/x")
    assert round_trip(backend, {1: (2,)}) == {1: (2,)}


def test_importing_the_backend_loads_no_heavy_library():
    script = (
        "import sys; import contrail.airflow.compat.xcom; before = set(sys.modules);"
        "from contrail.airflow import XComBackend; print(*set(sys.modules) - before)"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "contrail.xcom.values" in loaded
    assert not loaded & {"numpy", "pandas", "pyarrow", "polars", "obstore", "cryptography", "boto3", "sqlalchemy"}


def test_the_deployments_id_never_reads_as_a_number(compat, monkeypatch):
    installed, stored = importlib.import_module("contrail.airflow.xcom.installed"), {}
    variables = SimpleNamespace(get=stored.get, set=lambda key, value, description: stored.update({key: value}))
    monkeypatch.setattr(compat, "variables", lambda: variables)
    monkeypatch.setattr(installed.deployment.secrets, "token_hex", lambda _: "4e6918863567")
    assert installed.InstalledAirflow().owner().startswith(stored[installed.DEPLOYMENT_VARIABLE])
    with pytest.raises(json.JSONDecodeError):
        json.loads(stored[installed.DEPLOYMENT_VARIABLE])
