"""XComs and the spool reach S3 with whatever settings boto3 does."""

import json
import subprocess
import sys
import time
from datetime import datetime, timedelta, timezone

import boto3
import pytest

from contrail.delivery.object_spool import ObjectFolder
from contrail.delivery.spool import Spool
from contrail.storage import open_store
from contrail.storage.connections import Connection
from contrail.storage.errors import StorageError
from contrail.storage.obstore_client import ObstoreStore
from contrail.storage.paths import BasePath
from tests.support.fixtures.minio import Minio, minio_process
from tests.support.programs import free_port, require_program
from tests.support.relay import relay
from tests.xcom.support import FakeAirflow, make_xcoms, push


@pytest.fixture
def profile(minio, tmp_path, monkeypatch):
    """Writes the profile `etl`, which is in force. The profile `base` holds keys."""
    keys = f"aws_access_key_id = {minio.key}\naws_secret_access_key = {minio.secret}"
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "none"))

    def write(*lines, endpoint=minio.endpoint, has_keys=True):
        own = [keys if has_keys else "", "region = us-east-1", f"endpoint_url = {endpoint}", *lines]
        (tmp_path / "config").write_text("\n".join(["[profile base]", keys, "[profile etl]", *own, ""]))
        monkeypatch.setenv("AWS_PROFILE", "etl")

    return write


def assert_both_work(bucket):
    xcoms = make_xcoms(f"s3://{bucket}/xcom")
    assert xcoms.pull(push(xcoms, (1,))) == (1,)
    spool, delivered = Spool(ObjectFolder(f"s3://{bucket}/spool")), []
    spool.put({"n": 1})
    spool.drain(delivered.extend)
    assert (delivered, spool.backlog().files) == ([b'{"n": 1}'], 0)


def test_keys_and_endpoint_of_a_named_profile(minio, profile):
    bucket = minio.create_bucket()
    profile()
    assert_both_work(bucket)


def test_assumed_role(minio, profile, monkeypatch):
    bucket = minio.create_bucket()
    profile("role_arn = arn:aws:iam::123456789012:role/etl", "source_profile = base", has_keys=False)
    with relay(minio.endpoint) as link:
        monkeypatch.setenv("AWS_ENDPOINT_URL", link.url)
        assert_both_work(bucket)
    writes = [request for request in link.sent if request.startswith(b"PUT")]
    assert len(writes) == 2
    assert not any(minio.key.encode() in request for request in writes)


def test_credentials_of_a_process_are_renewed_as_soon_as_boto3_would(minio, profile, tmp_path):
    def issue(secret):
        expires = (datetime.now(timezone.utc) + timedelta(minutes=1)).isoformat()
        issued = {"Version": 1, "AccessKeyId": minio.key, "SecretAccessKey": secret, "Expiration": expires}
        (tmp_path / "issued").write_text(json.dumps(issued))

    bucket = minio.create_bucket()
    profile(f"credential_process = cat {tmp_path / 'issued'}", has_keys=False)
    issue(minio.secret)
    assert_both_work(bucket)
    store = open_store(BasePath.parse(f"s3://{bucket}"))
    store.write("a", b"")
    assert type(store) is ObstoreStore
    issue("another")
    time.sleep(0.2)  # obstore asks at most ten times a second
    with pytest.raises(StorageError, match="SignatureDoesNotMatch"):
        store.write("a", b"")


def test_proxy_and_addressing_style(minio, profile, monkeypatch):
    bucket, port = minio.create_bucket(), free_port()
    profile(endpoint=f"http://localhost:{port}")  # where nothing listens
    with relay(minio.endpoint) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        assert_both_work(bucket)
        profile("s3 =", "  addressing_style = virtual", endpoint=f"http://localhost:{port}")
        proxy.sent.clear()
        with pytest.raises(StorageError, match="NoSuchBucket"):  # this MinIO takes no bucket from a host's name
            open_store(BasePath.parse(f"s3://{bucket}/spool")).write("a", b"")
    assert proxy.sent[0].startswith(f"PUT http://{bucket}.localhost:{port}/spool/a ".encode())


def test_addressing_style_holds_without_a_proxy_too(minio, profile):
    profile("s3 =", "  addressing_style = virtual")
    assert type(open_store(BasePath.parse("s3://bucket"))) is not ObstoreStore


def test_private_certificate(profile, tmp_path, monkeypatch):
    server, certificate = Minio(f"https://127.0.0.1:{free_port()}"), tmp_path / "public.crt"
    command = [require_program("openssl", apt="openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes"]
    command += ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*command, "-keyout", tmp_path / "private.key", "-out", certificate], check=True)
    with minio_process(server, tmp_path, "--certs-dir", tmp_path):
        profile(f"ca_bundle = {certificate}", endpoint=server.endpoint)
        boto3.Session().client("s3").create_bucket(Bucket="lake")
        assert_both_work("lake")
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        assert_both_work("lake")

        monkeypatch.delenv("AWS_PROFILE")
        monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "none"))
        for name in ("AWS_CA_BUNDLE", "REQUESTS_CA_BUNDLE"):
            monkeypatch.delenv(name, raising=False)
        with pytest.raises(StorageError, match=r"(?i)certificate") as caught:
            push(make_xcoms("s3://lake/xcom"), 1)
        assert type(caught.value) is StorageError  # and not an outage, which is waited out
        monkeypatch.setenv("AWS_CA_BUNDLE", str(certificate))
        assert_both_work("lake")


def test_connections_endpoint_comes_before_the_environments(minio, bucket, monkeypatch):
    connection = Connection("aws", minio.key, minio.secret, {"endpoint_url": minio.endpoint})
    with relay(minio.endpoint) as other:
        monkeypatch.setenv("AWS_ENDPOINT_URL_S3", other.url)
        push(make_xcoms(f"s3://aws@{bucket}/x", FakeAirflow(connections={"aws": connection})), 1)
    assert other.sent == []


def test_plainly_stated_settings_need_no_boto3(bucket, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    script = (
        "import sys; from contrail.delivery.object_spool import ObjectFolder;"
        f"ObjectFolder('s3://{bucket}/spool').write('a', b''); print(*sys.modules)"
    )
    assert "botocore" not in subprocess.check_output([sys.executable, "-c", script], text=True).split()
