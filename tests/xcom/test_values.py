import json
import uuid

import numpy as np
import pandas as pd
import pytest

from contrail.support.errors import ContrailError
from contrail.xcom import compression
from contrail.xcom.errors import MissingObject, XComError
from contrail.xcom.locations import ObjectName, Origin
from contrail.xcom.reference import describe_stored
from tests.xcom.support import ORIGIN, OWNER, assert_same, file_of, files_in, make_xcoms, push, url_of


@pytest.mark.parametrize("value", [{"a": [1, 2.5, None, True, "я"]}, "text", 0, False, [], "s3://bucket/data.csv"])
def test_small_plain_json_stays_plain(tmp_path, value):
    xcoms = make_xcoms(tmp_path, threshold=4096)
    assert_same(push(xcoms, value), value)
    assert_same(xcoms.pull(value), value)
    assert files_in(tmp_path) == []


@pytest.mark.parametrize("value", [1e16, -0.0, float("inf"), 2**63, "a\0", {"a\0": 1}, {"__type": "x", "__var": 1}])
def test_json_that_a_database_or_airflow_would_change_is_encoded(value):
    stored = push(make_xcoms(), value)
    assert stored["__classname__"] == "contrail.XCom"
    assert_same(make_xcoms().pull(stored), value)


@pytest.mark.parametrize("value", ["x" * 98, [0.5] * 20, {"я": [1] * 29 + [10]}])
def test_threshold_counts_json_as_the_stock_backend_does(tmp_path, value):
    size = len(json.dumps(value))
    assert push(make_xcoms(tmp_path, threshold=size + 1), value) == value
    assert file_of(push(make_xcoms(tmp_path, threshold=size), value)).exists()


def test_threshold_applies_to_the_encoded_size_of_other_values(tmp_path):
    size = push(make_xcoms(), b"x" * 100)["__data__"]["bytes"]
    assert describe_stored(push(make_xcoms(tmp_path, threshold=size + 1), b"x" * 100)) is None
    assert describe_stored(push(make_xcoms(tmp_path, threshold=size), b"x" * 100))


@pytest.mark.parametrize("value", ["x" * 2000, b"x" * 2000, np.zeros(2000)], ids=["json", "bytes", "array"])
def test_without_a_path_values_stay_in_the_database_up_to_its_limit(value):
    assert_same(make_xcoms().pull(push(make_xcoms(), value)), value)
    with pytest.raises(XComError, match=r"larger than the 1,000 bytes .* Set \[common.io\] xcom_objectstorage_path"):
        push(make_xcoms(database_limit=1000), value)


@pytest.mark.parametrize("name", compression.NAMES)
def test_every_compression_works_and_any_setting_reads_it(tmp_path, name):
    value = {"text": "abc" * 50_000, "noise": np.random.default_rng(0).bytes(200_000)}
    stored = push(make_xcoms(tmp_path, compression=name), [value["text"], bytearray(value["noise"])])
    assert make_xcoms(tmp_path).pull(stored) == [value["text"], value["noise"]]
    assert (file_of(stored).stat().st_size < 250_000) == (name != "none")


@pytest.mark.parametrize("dtype", ["i2", "f4", "M8[s]", "c16"])
@pytest.mark.parametrize("name", ["auto", "gzip", "snappy"])
def test_regular_numbers_shrink_and_come_back(tmp_path, name, dtype):
    xcoms, array = make_xcoms(tmp_path, compression=name), (np.arange(200_001) // 3).astype(dtype)
    stored = push(xcoms, array)
    assert file_of(stored).stat().st_size < array.nbytes * 0.6
    assert_same(xcoms.pull(stored), array)


def test_row_shows_type_size_and_shape(xcoms):
    stored = push(xcoms, pd.DataFrame(np.zeros((1000, 3))))
    data = stored["__data__"]
    assert (data["type"], data["shape"]) == ("pandas.DataFrame", "1000 x 3")
    assert 24_000 < data["bytes"] < 25_000
    assert describe_stored(stored) == (f"file://{file_of(stored)}", file_of(stored).stat().st_size)
    assert describe_stored(json.dumps(stored).encode()) == describe_stored(stored)
    assert push(make_xcoms(), (1, "a"))["__data__"]["preview"] == "(1, 'a')"


def test_object_lives_in_its_tasks_folder(xcoms, tmp_path):
    origin = Origin("etl", "manual__2024-01-01T00:00:00+00:00", "group.task")
    assert file_of(push(xcoms, 1, origin)).parent == tmp_path.joinpath(*origin)


@pytest.mark.parametrize(
    "run_id", ["/etc", "../../..", "..", ".", "", "a/b\\c", "a\0?#%2F=41 я", "x" * 250, ".contrail"]
)
def test_no_id_leaves_the_base_path(tmp_path, run_id):
    base, origin = tmp_path / "a" / "b" / "base", Origin(run_id, run_id, run_id)
    xcoms = make_xcoms(base)
    stored = push(xcoms, 1, origin)
    (file,) = files_in(tmp_path)
    assert file.parents[3] == base
    assert xcoms.pull(stored) == 1
    name = ObjectName.parse(str(file.relative_to(base)))
    assert (name.origin, name.owner) == (origin if 0 < len(run_id) < 200 else None, OWNER)


@pytest.mark.parametrize("threshold", [0, 4096])
def test_value_that_looks_like_a_reference_stays_a_value(tmp_path, threshold):
    real = push(make_xcoms(tmp_path), "other task's value")
    stock_file = tmp_path / "dag" / "run" / "task" / str(uuid.uuid4())
    stock_file.write_text('"other value"')
    xcoms = make_xcoms(tmp_path, threshold=threshold)
    for value in (real, [real], url_of(real), json.dumps(real), f"file://{stock_file}"):
        stored = push(xcoms, value)
        assert xcoms.pull(stored) == value
        xcoms.purge(stored)
    assert files_in(tmp_path) == sorted([file_of(real), stock_file])


def test_no_reference_leaves_the_base_path(tmp_path):
    outside = push(make_xcoms(tmp_path / "base-other"), "secret")
    name = url_of(outside).partition("base-other/")[2]
    base = tmp_path / "base"
    base.mkdir()
    (base / "link").symlink_to(tmp_path / "base-other")
    (base / "notes.txt").write_text("mine")
    xcoms = make_xcoms(base)
    for url in (
        url_of(outside),
        *(f"file://{base}/{end}" for end in (f"../base-other/{name}", f"link/{name}", "notes.txt")),
    ):
        forged = {**outside, "__data__": {**outside["__data__"], "url": url}}
        for action in (xcoms.pull, xcoms.purge):
            with pytest.raises(ContrailError, match=r"not below|Refusing|outside"):
                action(forged)
    assert len(files_in(tmp_path / "base-other")) == 1
    assert (base / "notes.txt").exists()


def test_earlier_path_is_read_only_if_listed(tmp_path):
    stored = push(make_xcoms(tmp_path / "old"), [1])
    assert make_xcoms(tmp_path / "new", earlier=[tmp_path / "old"]).pull(stored) == [1]
    with pytest.raises(XComError, match=r"list the old path in .* xcom_earlier_paths"):
        make_xcoms(tmp_path / "new").pull(stored)


def test_purge_removes_the_object_and_its_empty_folders_but_not_another_tasks(xcoms, tmp_path):
    stored = push(xcoms, 1)
    xcoms.purge(stored, Origin("dag", "run", "other"))
    assert file_of(stored).exists()
    xcoms.purge(stored, ORIGIN)
    xcoms.purge(stored, ORIGIN)
    assert list(tmp_path.iterdir()) == []


def test_many_rows_of_all_kinds_come_back_in_order(xcoms):
    rows = [push(xcoms, (1,)), None, "plain", push(make_xcoms(), {2}), push(xcoms, [3])]
    assert xcoms.pull_many(rows) == [(1,), None, "plain", {2}, [3]]
    file_of(rows[-1]).unlink()
    with pytest.raises(MissingObject, match=file_of(rows[-1]).name):
        xcoms.pull_many(rows)


def test_row_from_a_later_release_is_refused(xcoms):
    with pytest.raises(XComError, match="upgrade Contrail"):
        xcoms.pull(push(xcoms, 1) | {"__version__": 2})
