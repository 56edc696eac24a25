from datetime import timedelta

import pytest

from contrail.storage.paths import BasePath
from contrail.xcom.config import XComConfig
from contrail.xcom.errors import XComError

STOCK = "AIRFLOW__COMMON_IO__XCOM_OBJECTSTORAGE_"


def test_settings_are_read_from_airflow_cfg(tmp_path, monkeypatch):
    (tmp_path / "airflow.cfg").write_text(
        "[common.io]\nxcom_objectstorage_path = s3://aws@bucket/x/\nxcom_objectstorage_threshold = -1\n"
        "xcom_objectstorage_compression = GZIP\n"
        "[contrail]\nxcom_earlier_paths = /old,\n  gs://older\nxcom_expiry = audit=never, etl_* = 2W, *=90d\n"
    )
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path))
    config = XComConfig.load()
    assert (config.path, config.threshold, config.compression) == (BasePath("s3", "bucket/x", "aws"), 4096, "gzip")
    assert list(map(str, config.paths)) == ["s3://bucket/x", "file:///old", "gs://older"]
    assert list(map(config.lifetime, ["audit", "etl_a", "other"])) == [None, timedelta(14), timedelta(90)]
    monkeypatch.setenv(f"{STOCK}THRESHOLD", "0")
    assert XComConfig.load().threshold == 0


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("S3A://bucket", BasePath("s3", "bucket")),
        ("gcs://conn@bucket//a/./b//", BasePath("gs", "bucket/a/b", "conn")),
        ("abfss://container/a@b", BasePath("abfs", "container/a@b")),
        ("local:///var/my xcoms", BasePath("file", "/var/my xcoms")),
    ],
)
def test_spellings_of_a_path(text, expected):
    assert BasePath.parse(text) == expected


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        (f"{STOCK}PATH", "bucket/xcom", "xcom_objectstorage_path must be a URL"),
        (f"{STOCK}PATH", "file://tmp/xcom", "three slashes"),
        (f"{STOCK}PATH", "s3://bucket/xcom  # shared", "ends in a comment"),
        (f"{STOCK}PATH", "s3:///xcom", "must name a bucket"),
        (f"{STOCK}PATH", "s3://key:SECRET@bucket", "no password"),
        (f"{STOCK}PATH", "s3://key:SECRET/more@bucket", "no password"),
        (f"{STOCK}THRESHOLD", "1 MB", "whole number of bytes, not '1 MB'"),
        (f"{STOCK}COMPRESSION", "rar", "must be one of auto, none, zstd"),
        ("AIRFLOW__CONTRAIL__XCOM_EXPIRY", "30d", "rules such as"),
        ("AIRFLOW__CONTRAIL__XCOM_EXPIRY", "*=30", "'30' is not an age"),
    ],
)
def test_bad_setting_is_named(monkeypatch, name, text, message):
    monkeypatch.setenv(name, text)
    with pytest.raises(XComError, match=message) as caught:
        XComConfig.load()
    assert "SECRET" not in str(caught.value)
