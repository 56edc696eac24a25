import io
import tempfile

import pandas as pd
import pytest
from minio import Minio, S3Error
from minio.commonconfig import ComposeSource, CopySource, SnowballObject
from minio.deleteobjects import DeleteObject

from tests.support.recording import record

CSV = b"id,amount\n1,2\n"


@pytest.fixture
def client(minio, bucket):
    minio.client().put_object(Bucket=bucket, Key="in.csv", Body=CSV)
    return Minio(minio.endpoint.removeprefix("http://"), minio.key, minio.secret, secure=False)


def test_objects_have_the_names_that_boto3_gives(client, bucket):
    with record() as seen:
        client.put_object(bucket, "put.csv", client.get_object(bucket, "in.csv"), len(CSV))
        client.put_object(bucket, "big", io.BytesIO(b"x" * (11 << 20)), -1, part_size=5 << 20)
        client.copy_object(bucket, "copy.csv", CopySource(bucket, "in.csv"))
        client.compose_object(bucket, "joined", [ComposeSource(bucket, "big"), ComposeSource(bucket, "in.csv")])
        client.remove_object(bucket, "big")
        client.put_object(bucket, "scratch", io.BytesIO(CSV), len(CSV))
        assert not list(client.remove_objects(bucket, [DeleteObject("scratch")]))
        list(client.list_objects(bucket))
        with pytest.raises(S3Error):
            client.get_object(bucket, "missing")
    assert seen.flow == "s3:in.csv > s3:copy.csv s3:joined s3:put.csv"
    assert {name.namespace for name in seen.observation.outputs} == {f"s3://{bucket}"}


def test_columns_pass_through_downloads_and_uploads(client, bucket):
    with record() as seen, tempfile.TemporaryDirectory() as scratch:
        client.fget_object(bucket_name=bucket, object_name="in.csv", file_path=f"{scratch}/a.csv")
        pd.read_csv(f"{scratch}/a.csv")[["id"]].to_parquet(f"{scratch}/b.parquet")
        client.fput_object(bucket, "out.parquet", f"{scratch}/b.parquet")
    assert (seen.flow, seen.columns) == ("s3:in.csv > s3:out.parquet", {"s3:in.csv.id > s3:out.parquet.id"})


def test_an_archive_that_the_server_unpacks_is_a_gap_in_its_bucket(client, bucket):
    with record() as seen:
        client.upload_snowball_objects(bucket, [SnowballObject("a.csv", data=io.BytesIO(CSV), length=len(CSV))])
    assert (seen.outputs, [gap.systems for gap in seen.observation.gaps]) == ({}, [(f"s3://{bucket}",)])
