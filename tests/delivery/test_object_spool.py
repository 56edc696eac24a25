import json

import pytest

from contrail.delivery.object_spool import ObjectFolder
from contrail.delivery.spool import Spool
from contrail.support.errors import ContrailError

NAME = "1700000000000000000-0123456789ab.v1.jsonl"
EVENT = b'{"n": 1}'


def assert_delivers_what_waits(url):
    """The folder holds `NAME`, and another spool's file of that name further down."""
    spool, delivered = Spool(ObjectFolder(url)), []
    spool.put({"n": 2})
    spool.drain(delivered.extend)
    assert list(map(json.loads, delivered)) == [{"n": 1}, {"n": 2}]
    assert (spool.folder.sizes(), spool.overflowed()) == ({}, False)
    assert spool.folder.read(f"other/{NAME}") == EVENT


@pytest.mark.parametrize("prefix", ["", "a b/spool/"])
def test_format_1_is_delivered_from_s3(minio, bucket, prefix):
    for name in (NAME, f"other/{NAME}"):
        minio.client().put_object(Bucket=bucket, Key=prefix + name, Body=EVENT)
    assert_delivers_what_waits(f"s3://{bucket}/{prefix}")


def test_format_1_is_delivered_from_azure(azurite, monkeypatch):
    container = azurite.create_container()
    for name in (NAME, f"other/{NAME}"):
        azurite.client().get_container_client(container).upload_blob(f"spool/{name}", EVENT)
    monkeypatch.setenv("AZURE_STORAGE_ACCOUNT_NAME", azurite.account)
    monkeypatch.setenv("AZURE_STORAGE_ACCOUNT_KEY", azurite.key)
    monkeypatch.setenv("AZURE_STORAGE_ENDPOINT", azurite.endpoint)
    assert_delivers_what_waits(f"az://{container}/spool")


def test_format_1_is_delivered_from_google(minio, monkeypatch):
    """MinIO stands in, since obstore speaks Google's XML API, which is S3's and which the emulator lacks."""
    bucket = "google"  # obstore would escape a hyphen
    minio.client().create_bucket(Bucket=bucket)
    everything = {"Effect": "Allow", "Principal": "*", "Action": "s3:*", "Resource": f"arn:aws:s3:::{bucket}*"}
    minio.client().put_bucket_policy(
        Bucket=bucket, Policy=json.dumps({"Version": "2012-10-17", "Statement": [everything]})
    )
    for name in (NAME, f"other/{NAME}"):
        minio.client().put_object(Bucket=bucket, Key=f"spool/{name}", Body=EVENT)
    account = {"gcs_base_url": minio.endpoint, "disable_oauth": True}
    account |= dict.fromkeys(["client_email", "private_key", "private_key_id"], "")
    monkeypatch.setenv("GOOGLE_SERVICE_ACCOUNT_KEY", json.dumps(account))
    monkeypatch.setenv("GOOGLE_SKIP_SIGNATURE", "true")
    assert_delivers_what_waits(f"gs://{bucket}/spool")


def test_format_1_is_delivered_from_a_shared_folder(tmp_path):
    (tmp_path / "other").mkdir()
    for name in (NAME, f"other/{NAME}"):
        (tmp_path / name).write_bytes(EVENT)
    assert_delivers_what_waits(f"file://{tmp_path}")


@pytest.mark.parametrize(("url", "message"), [("s3://aws@lake/a", "Remove `aws@`"), ("s3://a:SECRET@b", "no password")])
def test_url_that_cannot_be_used_is_explained(url, message):
    with pytest.raises(ContrailError, match=message) as caught:
        ObjectFolder(url).sizes()
    assert "SECRET" not in str(caught.value)
